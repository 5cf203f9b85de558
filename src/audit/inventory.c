#include "eoio/audit/inventory.h"

#include "eoio/core/record.h"
#include "eoio/store/archive.h"
#include "eoio/store/lanes.h"
#include "eoio/store/unsorted.h"

#include <inttypes.h>
#include <stdlib.h>

struct inventory {
    const struct replay *replay;
    const char *target; /* NULL for the main one. */
    const struct order_check *order;
    struct order_counts found;
    struct error *err;
};

static json_t *record_of(const struct inventory *inventory, const char *event,
                         const struct entry *entry)
{
    json_t *record = record_of_entry(event, entry);
    json_put_text(record, "target_name", inventory->target);
    return record;
}

static bool check_entry(void *context, const struct entry *entry)
{
    struct inventory *inventory = context;
    json_t *record = record_of(inventory, "received", entry);
    bool known = entry->unsorted
                     ? replay_has_unsorted(inventory->replay, record)
                     : order_check_has_entry(inventory->order, record, &inventory->found);
    inventory->found.waiting += entry->unsorted;
    json_decref(record);
    return known || error_set(inventory->err, ERROR_INVALID,
                              "the store has %s as entry %" PRId64
                              ", and the log leaves no such file unsettled",
                              entry->file, entry->id);
}

static bool check_archived(void *context, const struct archived *file)
{
    const struct inventory *inventory = context;
    json_t *record = record_of(inventory, "delivered",
                               &(struct entry){.id = file->entry,
                                               .file = file->file,
                                               .lane = file->lane,
                                               .position = file->position,
                                               .size = file->size,
                                               .sha256 = file->sha256});
    json_put_time(record, "time", file->delivered);
    bool known = order_check_has_archived(inventory->order, record);
    json_decref(record);
    return known ||
           error_set(inventory->err, ERROR_INVALID,
                     "the archive has %s as entry %" PRId64 ", and the log has no such delivery",
                     file->file, file->entry);
}

static void check_lanes(struct inventory *inventory, struct store *store)
{
    struct texts names = lanes_all(store);
    bool ok = true;
    lanes_expect(store, (const char *const *)names.items, names.count);
    for (size_t i = 0; ok && i < names.count; i++) {
        struct lane lane;
        lanes_load(store, names.items[i], &lane);
        char *name = text_utf8(lane.name);
        ok = !lane.started ||
             order_check_has_lane(inventory->order, name, &lane.next, &inventory->found) ||
             error_set(inventory->err, ERROR_INVALID,
                       "the store has the lane%s%s at another number than the log",
                       *name ? " " : "", name);
        free(name);
        free(lane.name);
    }
    texts_free(&names);
}

/* Their dead letters are among the entries. */
static void check_unsorted(struct inventory *inventory, struct store *store)
{
    struct unsorteds files = unsorted_due(store, TIME_NEVER, &(struct texts){0}, INT32_MAX);
    for (size_t i = 0; i < files.count && !inventory->err->kind; i++) {
        const struct unsorted *file = &files.items[i];
        check_entry(inventory, &(struct entry){.id = file->id,
                                               .file = file->file,
                                               .lane = file->lane,
                                               .sha256 = file->sha256,
                                               .unsorted = true});
    }
    unsorteds_free(&files);
}

static bool check_target(struct store *store, const struct replay *replay, const char *target,
                         struct error *err)
{
    struct inventory inventory = {replay, target, replay_order(replay, target), .err = err};
    struct order_counts due = order_check_counts(inventory.order);
    store_select_target(store, target);
    /* As a target leaves, its lanes pass what may have arrived. The log hears of it on a return. */
    if (order_check_has_left(inventory.order))
        due.lanes = 0;
    else
        check_lanes(&inventory, store);
    if (!err->kind)
        queue_each(store, NULL, check_entry, &inventory);
    if (!err->kind)
        archive_each(store, &(struct archive_filter){0}, check_archived, &inventory);
    if (!err->kind && !target) {
        due.waiting += (int64_t)replay_unsorted_count(replay);
        check_unsorted(&inventory, store);
    }
    if (!err->kind && inventory.found.lanes < due.lanes)
        error_set(err, ERROR_INVALID, "the store has forgotten where a lane of the log stands");
    if (!err->kind && inventory.found.waiting < due.waiting)
        error_set(err, ERROR_INVALID,
                  "the store lacks %" PRId64 " of the files that still wait by the log",
                  due.waiting - inventory.found.waiting);
    return !err->kind || (target && error_wrap(err, "target %s", target));
}

bool inventory_check(struct store *store, const struct replay *replay, const char *only,
                     struct error *err)
{
    struct texts further = store_further_targets(store);
    bool ok = (only && !text_equal(only, "main")) || check_target(store, replay, NULL, err);
    for (size_t i = 0; ok && i < further.count; i++)
        if (!only || text_equal(only, further.items[i]))
            ok = check_target(store, replay, further.items[i], err);
    store_select_target(store, NULL);
    texts_free(&further);
    return ok;
}
