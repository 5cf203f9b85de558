#include "eoio/store/sightings.h"

#include "eoio/store/handle.h"
#include "eoio/store/row.h"

#include <stdlib.h>

void sighting_free(struct sighting *sighting)
{
    free(sighting->name);
    free(sighting->detail);
    free(sighting->lane);
    *sighting = (struct sighting){0};
}

void sightings_save(struct store *store, const struct sighting *s)
{
    db_run(&store->keys, "REPLACE INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", "tniiiittt",
           s->name, s->kind, (int64_t)s->size, s->modified, s->first_seen, s->changed, s->detail,
           s->lane, position_key(&s->position).text);
}

void sightings_remove(struct store *store, const char *name)
{
    db_run(&store->keys, "DELETE FROM sightings WHERE name = ?", "t", name);
}

static bool next_sighting(struct db *db, sqlite3_stmt *query, struct sighting *sighting)
{
    struct row row = {db, query, 0};
    *sighting = (struct sighting){0};
    if (!db_row(db, query))
        return false;
    sighting->name = row_name(&row);
    sighting->kind = row_choice(&row, SIGHTING_STUCK);
    sighting->size = (uint64_t)row_number(&row);
    sighting->modified = row_number(&row);
    sighting->first_seen = row_number(&row);
    sighting->changed = row_number(&row);
    sighting->detail = row_text(&row);
    sighting->lane = row_text(&row);
    row_position(&row, &sighting->position);
    return true;
}

void sightings_each(struct store *store, void (*visit)(void *context, struct sighting *sighting),
                    void *context)
{
    sqlite3_stmt *query =
        db_query(&store->keys, "SELECT * FROM sightings ORDER BY first_seen, name", "");
    struct sighting sighting;
    while (next_sighting(&store->keys, query, &sighting)) {
        visit(context, &sighting);
        sighting_free(&sighting);
    }
}

bool sightings_lowest(struct store *store, const char *lane, const struct position *floor,
                      struct sighting *sighting)
{
    struct position_key key = {""};
    if (floor)
        key = position_key(floor);
    sqlite3_stmt *query = db_query(
        &store->keys, "SELECT * FROM sightings WHERE lane = ? AND position >= ? ORDER BY position",
        "tt", lane, key.text);
    bool found = next_sighting(&store->keys, query, sighting);
    db_done(query);
    return found;
}

void sightings_keep_name(struct store *store, const char *word, const char *name, int64_t now)
{
    db_run(&store->keys, "REPLACE INTO long_names VALUES (?, ?, ?)", "tti", word, name, now);
}

char *sightings_kept_name(struct store *store, const char *word)
{
    return db_text(&store->keys, "SELECT name FROM long_names WHERE word = ?", "t", word);
}

void sightings_expire_names(struct store *store, int64_t time)
{
    db_run(&store->keys, "DELETE FROM long_names WHERE time < ?", "i", time);
}
