#include "eoio/flow/census.h"

#include "eoio/base/memory.h"

#include <stdio.h>
#include <stdlib.h>

struct known {
    struct sighting sighting;
    bool seen;
    bool changed;
};

static struct known *add_known(struct census *census, struct sighting sighting)
{
    struct known *known = memory_new(1, sizeof *known);
    known->sighting = sighting;
    table_put(&census->known, sighting.name, known);
    census->sights = memory_grow(census->sights, census->sight_count, sizeof(struct known *));
    census->sights[census->sight_count++] = known;
    return known;
}

static void remember(void *context, struct sighting *sighting)
{
    add_known(context, *sighting);
    *sighting = (struct sighting){0};
}

bool census_open(struct census *census, struct ledger *ledger, struct error *err)
{
    *census = (struct census){
        .ledger = ledger,
        .now = ledger->world->now(ledger->world),
        .settles_at = TIME_NEVER,
    };
    store_view(ledger->store);
    sightings_each(ledger->store, remember, census);
    return store_end(ledger->store, err);
}

const struct sighting *census_recall(const struct census *census, const char *name)
{
    const struct known *known = table_get(&census->known, name);
    return known ? &known->sighting : NULL;
}

static bool is_alike(const struct sighting *old, const struct staged *file, enum sighting_kind kind,
                     const char *detail)
{
    return old->kind == kind && text_equal(old->detail, detail) &&
           text_equal(old->lane, file->lane);
}

const struct sighting *census_leave(struct census *census, const struct staged *file,
                                    enum sighting_kind kind, const char *detail)
{
    int64_t now = census->ledger->world->now(census->ledger->world);
    struct known *known = table_get(&census->known, file->name);
    bool fresh = !known || known->sighting.kind >= SIGHTING_TAKEN;
    if (!known)
        known = add_known(census, (struct sighting){.name = text_copy(file->name)});
    struct sighting *sighting = &known->sighting;
    if (fresh)
        sighting->first_seen = now;
    bool moved = fresh || sighting->size != file->size || sighting->modified != file->modified ||
                 sighting->changed > now;
    if (moved)
        sighting->changed = now;
    known->seen = true;
    known->changed |= moved || !is_alike(sighting, file, kind, detail);
    sighting->kind = kind;
    sighting->size = file->size;
    sighting->modified = file->modified;
    text_replace(&sighting->detail, detail);
    text_replace(&sighting->lane, file->lane);
    if (file->lane) {
        int64_t cycle = sighting->position.cycle;
        sighting->position = staged_position(file);
        sighting->position.cycle = cycle;
    }
    return sighting;
}

void census_keep(struct census *census, const char *name)
{
    struct known *known = table_get(&census->known, name);
    if (known)
        known->seen = true;
}

void census_stored(struct census *census, const struct staged *file, enum sighting_kind kind,
                   const char *detail)
{
    struct known *known = table_get(&census->known, file->name);
    bool again = known && kind == SIGHTING_STUCK && known->sighting.kind >= SIGHTING_TAKEN &&
                 known->sighting.size == file->size && known->sighting.modified == file->modified;
    int64_t since = again ? known->sighting.changed : census->ledger->now;
    struct sighting sighting = {file->name, kind,  file->size,     file->modified,
                                since,      since, (char *)detail, .lane = NULL};
    sightings_save(census->ledger->store, &sighting);
    if (known) {
        known->seen = true;
        known->changed = false;
        text_replace(&known->sighting.lane, NULL);
    }
}

static void place(struct ledger *ledger, struct known *known)
{
    struct lane lane;
    int64_t cycle = known->sighting.position.cycle;
    lanes_load(ledger->store, known->sighting.lane, &lane);
    lane_place(ledger->rules, &lane, &known->sighting.position);
    known->changed |= known->sighting.position.cycle != cycle;
    free(lane.name);
}

void census_save(struct census *census)
{
    for (size_t i = 0; i < census->sight_count; i++) {
        struct known *known = census->sights[i];
        if (known->seen && known->sighting.lane)
            place(census->ledger, known);
        if (!known->seen)
            sightings_remove(census->ledger->store, known->sighting.name);
        else if (known->changed)
            sightings_save(census->ledger->store, &known->sighting);
    }
}

struct position staged_position(const struct staged *file)
{
    struct position position = {.seq = file->seq};
    snprintf(position.period, sizeof position.period, "%s", file->period);
    return position;
}

void staged_free(struct staged *file)
{
    free(file->name);
    free(file->original);
    free(file->marker);
    *file = (struct staged){0};
}

void stageds_add(struct stageds *files, struct staged *file)
{
    files->items = memory_grow(files->items, files->count, sizeof *files->items);
    files->items[files->count++] = *file;
    *file = (struct staged){0};
}

void stageds_free(struct stageds *files)
{
    for (size_t i = 0; i < files->count; i++)
        staged_free(&files->items[i]);
    free(files->items);
}

void census_free(struct census *census)
{
    for (size_t i = 0; i < census->sight_count; i++) {
        sighting_free(&census->sights[i]->sighting);
        free(census->sights[i]);
    }
    free(census->sights);
    table_free(&census->known, NULL);
    table_free(&census->words, free);
    stageds_free(&census->ready);
    stageds_free(&census->spent);
    texts_free(&census->orphans);
}
