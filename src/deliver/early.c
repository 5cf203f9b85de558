#include "eoio/deliver/early.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/deliver/leftovers.h"
#include "eoio/deliver/window.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"

#include <stdlib.h>

enum {
    NAP = 10,
    /* The download may be waiting for the connection that the upload holds. */
    PATIENCE = 10 * 1000,
};

struct early {
    const struct delivery *delivery;
    struct incoming file;
    int64_t generation;
    char *word;
    struct parcel parcel;
    atomic_bool ending; /* Its last bytes, which date it, may have gone. */
    struct table later; /* The lanes of which an upload has ended since. */

    /* The thread's own. */
    struct target *side;
    struct store *store;
    struct payload_reader reader;
    uint64_t news;
    bool read_whole; /* Pickup is through with it, one way or the other. */
    int64_t moved;   /* Ticks: when bytes last came. */
    struct task task;
};

static const struct world *world_of(const struct early *early)
{
    return early->delivery->ledger->world;
}

static bool give_up(struct error *err)
{
    return error_set(err, ERROR_STOPPED, "the early upload was given up");
}

static bool is_called_off(const struct early *early)
{
    return stop_requested() || atomic_load(&early->delivery->cancel);
}

static bool await_pickup(void *context, struct error *err)
{
    struct early *early = context;
    const struct world *world = world_of(early);
    if (early->read_whole || is_called_off(early) || world->ticks(world) - early->moved > PATIENCE)
        return give_up(err);
    error_clear(err);
    world->sleep(world, NAP);
    if (!store_has_news(early->store, &early->news))
        return true;
    store_view(early->store);
    early->read_whole = incoming_find(early->store).payload != early->file.payload;
    return store_end(early->store, err);
}

/* Inside a transaction. */
static bool find_entry(const struct early *early, struct store *store, struct entry *entry)
{
    return queue_find(store, early->parcel.id, entry) && entry->state == ENTRY_QUEUED &&
           entry->payload == early->file.payload && entry->size == early->file.size;
}

static bool await_entry(struct early *early, struct error *err)
{
    while (!early->read_whole)
        if (!await_pickup(early, err))
            return false;
    struct entry entry = {0};
    store_view(early->store);
    bool found = find_entry(early, early->store, &entry);
    early->reader.expected = entry.sha256;
    entry_free(&entry);
    early->ending = true;
    return store_end(early->store, err) && (found || give_up(err));
}

static bool follow(const struct source *source, uint64_t offset, void *into, size_t size,
                   struct error *err)
{
    struct early *early = source->context;
    const struct source *stored = &early->reader.source;
    early->moved = world_of(early)->ticks(world_of(early));
    return (!is_called_off(early) || give_up(err)) &&
           (offset + size < source->size || await_entry(early, err)) &&
           stored->read(stored, offset, into, size, err);
}

static void upload(void *argument)
{
    struct early *early = argument;
    windows_prepare(early->side, &(struct parcels){&(struct parcel *){&early->parcel}, 1});
}

bool early_is_due(const struct delivery *delivery)
{
    const struct target *target = delivery->target;
    return delivery->incoming.payload > delivery->last_early && !delivery->early &&
           target->staged && target->calls->split && target->run <= 1 &&
           incoming_serves(delivery->ledger->job) && !delivery->held && !delivery->refused &&
           !delivery->outage.tries && !stop_requested() && target_is_open(target, NULL);
}

/* As it will be if every target needs the file. */
static int64_t entry_id(const struct settings *view, int64_t payload)
{
    for (const struct settings *other = settings_main(view); other != view; other = other->next)
        payload++;
    return payload;
}

static void start(struct delivery *delivery, struct early *early)
{
    struct ledger *ledger = delivery->ledger;
    early->store = store_another(ledger->store);
    payload_reader_open(&early->reader, early->store, early->file.payload, early->file.size,
                        &(struct digest){0});
    early->reader.last = settings_target_count(ledger->job) == 1;
    early->reader.await = await_pickup;
    early->reader.await_context = early;
    early->side = delivery->target->calls->split(delivery->target, windows_leave_idle(delivery, 0));
    task_start(&early->task, delivery->bell, upload, early);
}

bool early_begin(struct delivery *delivery, struct error *err)
{
    const struct settings *job = delivery->ledger->job;
    windows_expect_large(delivery, delivery->incoming.size);
    struct early *early = delivery->early = memory_new(1, sizeof *early);
    *early = (struct early){delivery, delivery->incoming, delivery->generation,
                            .word = windows_new_word(delivery)};
    early->parcel = (struct parcel){.id = entry_id(job, early->file.payload),
                                    .trigger = job->target.marker,
                                    .window = early->word,
                                    .body = {early->file.size, follow, early}};
    delivery->last_early = early->file.payload;
    struct parcels parcels = {&(struct parcel *){&early->parcel}, 1};
    bool ok = leftovers_announce_alone(delivery, early->word, &parcels, err);
    if (ok && parcels.count)
        start(delivery, early);
    else
        early_free(delivery);
    return ok;
}

static void come_back(struct delivery *delivery, struct early *early)
{
    struct error *failure = &early->parcel.failure.error;
    if (!early->side)
        return;
    delivery->target->calls->rejoin(delivery->target, early->side, failure);
    early->side = NULL;
    payload_reader_close(&early->reader);
    store_close(early->store);
}

/* Modification times must not descend, so no copy of its lane may be younger and yet go first. */
static bool is_overtaken(const struct delivery *delivery, const char *lane)
{
    if (table_get(&delivery->early->later, lane))
        return true;
    for (size_t i = 0; i < delivery->turns.count; i++)
        if (delivery->turns.items[i]->stage == STAGE_PREPARING &&
            text_equal(delivery->turns.items[i]->lane, lane))
            return true;
    return false;
}

static bool hand_over(struct delivery *delivery, const struct early *early, struct error *err)
{
    struct ledger *ledger = delivery->ledger;
    const struct world *world = ledger->world;
    struct entry entry = {0};
    store_view(ledger->store);
    if (find_entry(early, ledger->store, &entry) && !is_overtaken(delivery, entry.lane) &&
        early->generation == delivery->generation) {
        struct work *work = works_begin(&delivery->works, &entry, world->now(world));
        text_replace(&work->window, early->word);
        work->early = true;
        /* A lane that has come to rest meanwhile gives the copy up at its next look. */
        scheduler_wake(&delivery->scheduler, entry.lane);
    }
    entry_free(&entry);
    return store_end(ledger->store, err);
}

bool early_collect(struct delivery *delivery, struct error *err)
{
    struct early *early = delivery->early;
    if (!early || !task_collect(&early->task))
        return true;
    come_back(delivery, early);
    bool ok = early->parcel.failure.error.kind || hand_over(delivery, early, err);
    early_free(delivery);
    delivery->untidy = true;
    return ok;
}

void early_note_upload(struct delivery *delivery, const char *lane)
{
    if (delivery->early && delivery->early->ending)
        table_put(&delivery->early->later, lane, delivery);
}

bool early_has(const struct delivery *delivery, int64_t entry)
{
    return delivery->early && delivery->early->parcel.id == entry;
}

void early_free(struct delivery *delivery)
{
    struct early *early = delivery->early;
    if (!early)
        return;
    task_join(&early->task);
    come_back(delivery, early);
    error_clear(&early->parcel.failure.error);
    table_free(&early->later, NULL);
    free(early->word);
    free(early);
    delivery->early = NULL;
}
