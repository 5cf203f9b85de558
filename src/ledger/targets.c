#include "eoio/ledger/targets.h"

#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/ledger/addresses.h"
#include "eoio/ledger/config.h"
#include "eoio/store/marks.h"
#include "eoio/store/payloads.h"
#include "eoio/store/queue.h"

#include <inttypes.h>
#include <stdlib.h>

bool targets_is_member(struct store *store)
{
    json_t *config = config_in_force(store);
    json_decref(config);
    return config && !mark_number(store, MARK_REMOVED);
}

/* What a joining target takes over from the main one. */
struct start {
    struct lane *lanes;
    size_t lane_count;
    struct entries entries;
    int64_t held;
    int64_t restore_hold;
    int64_t former_hold;
};

static bool gather_entry(void *context, const struct entry *entry)
{
    struct entries *entries = context;
    if (entry->parked || entry->out_of_order)
        return true;
    /* What speaks against the file itself holds for every target. */
    bool unfit = entry->reason == DEAD_INCOMPLETE || entry->reason == DEAD_CONFLICT;
    bool dead = entry->state == ENTRY_DEAD && unfit;
    entries->items = memory_grow(entries->items, entries->count, sizeof *entries->items);
    entries->items[entries->count++] = (struct entry){
        .payload = entry->payload,
        .file = text_copy(entry->file),
        .lane = text_copy(entry->lane),
        .position = entry->position,
        .size = entry->size,
        .sha256 = entry->sha256,
        .state = entry->state == ENTRY_DROPPED ? ENTRY_DROPPED : ENTRY_QUEUED,
        .reason = dead ? entry->reason : DEAD_NONE,
        .error = dead ? text_copy(entry->error) : NULL,
        .vanished = entry->vanished,
        .held_back = entry->held_back,
    };
    return true;
}

static struct start start_of(struct store *store)
{
    struct texts names = lanes_all(store);
    struct start start = {memory_new(names.count, sizeof *start.lanes), names.count,
                          .held = mark_number(store, MARK_HELD),
                          .restore_hold = mark_number(store, MARK_RESTORE_HOLD),
                          .former_hold = mark_number(store, MARK_FORMER_HOLD)};
    lanes_expect(store, (const char *const *)names.items, names.count);
    for (size_t i = 0; i < names.count; i++)
        lanes_load(store, names.items[i], &start.lanes[i]);
    texts_free(&names);
    queue_each(store, NULL, gather_entry, &start.entries);
    return start;
}

bool targets_has_passed(struct store *store, const char *name, const struct position *position)
{
    struct lane lane;
    lanes_load(store, name, &lane);
    free(lane.name);
    return lane.started && position_compare(position, &lane.next) < 0;
}

static void join_lane(struct ledger *ledger, struct lane lane)
{
    struct lane own;
    lanes_load(ledger->store, lane.name, &own);
    if (own.started && (!lane.started || position_compare(&lane.next, &own.next) < 0)) {
        lane.started = true;
        lane.next = own.next;
    }
    lane.awaits_twin = false;
    lanes_save(ledger->store, &lane);
    if (lane.started) {
        json_t *record = record_new("target_added");
        record_put_place(record, lane.name, &lane.next);
        ledger_record(ledger, record, &(struct decider){0});
    }
    free(own.name);
}

static void join_entry(struct ledger *ledger, struct entry *entry)
{
    entry->received = entry->changed = ledger->now;
    ledger_receive(ledger, entry);
    if (entry->state == ENTRY_DROPPED) {
        ledger_discard(ledger, entry, &(struct decider){NULL, "discarded for the main target"});
    } else if (entry->reason) {
        ledger_kill(ledger, entry, entry->reason, entry->error);
    }
}

static bool join(struct ledger *ledger, const struct settings *view, struct error *err)
{
    struct store *store = ledger->store;
    ledger_select(ledger, view->main);
    struct start start = start_of(store);
    json_t *config = config_in_force(store);
    ledger_select(ledger, view);
    int64_t id = 0;
    struct payload_writer *writer = payload_writer_new(store);
    bool ok = addresses_may_take(ledger, view->main, err) &&
              payload_writer_reserve(writer, start.entries.count + 1, &id, err);
    payload_writer_free(writer);
    if (ok) {
        config_begin_target(ledger, config);
        addresses_note(ledger);
        mark_set_number(store, MARK_JOINED, id++);
        mark_set_number(store, MARK_REMOVED, 0);
        mark_set_number(store, MARK_HELD, start.held);
        mark_set_number(store, MARK_RESTORE_HOLD, start.restore_hold);
        mark_set_number(store, MARK_FORMER_HOLD, start.former_hold);
        ledger_record(ledger, record_new("target_added"), &(struct decider){0});
        lanes_copy_skips(store);
    }
    for (size_t i = 0; i < start.lane_count; i++) {
        if (ok)
            join_lane(ledger, start.lanes[i]);
        free(start.lanes[i].name);
    }
    for (size_t i = 0; ok && i < start.entries.count; i++) {
        struct entry *entry = &start.entries.items[i];
        entry->id = id++;
        if (!targets_has_passed(store, entry->lane, &entry->position))
            join_entry(ledger, entry);
    }
    json_decref(config);
    free(start.lanes);
    entries_free(&start.entries);
    return ok;
}

bool targets_add_new(struct ledger *ledger, struct error *err)
{
    const struct settings *job = ledger->job;
    if (!job->next || !targets_is_member(ledger->store))
        return true;
    bool ok = true;
    for (const struct settings *view = job->next; ok && view; view = view->next) {
        ledger_select(ledger, view);
        ok = targets_is_member(ledger->store) || join(ledger, view, err);
    }
    ledger_select(ledger, job);
    return ok;
}

static void let_go(struct ledger *ledger, const struct decider *decider)
{
    mark_set_number(ledger->store, MARK_REMOVED, ledger->now);
    ledger_record(ledger, record_new("target_removed"), decider);
}

char *targets_words_for_gone(const struct settings *job, const char *name, int64_t left)
{
    char *word = text_shell_word(job->path);
    char *words =
        text_format("[target.%s] is gone, but still waits for %" PRId64 " %s. Put it back, "
                    "or give them up with: eoio forget %s --target %s --reason \"...\"",
                    name, left, left == 1 ? "file" : "files", word, name);
    free(word);
    return words;
}

bool targets_remove_gone(struct ledger *ledger, struct error *err)
{
    const struct settings *job = ledger->job;
    struct store *store = ledger->store;
    struct texts names = store_further_targets(store);
    for (size_t i = 0; i < names.count && !err->kind; i++) {
        const char *name = names.items[i];
        if (settings_of_target(job, name))
            continue;
        store_select_target(store, name);
        int64_t left = queue_depth(store).entries;
        char *words = targets_words_for_gone(job, name, left);
        if (left)
            error_set(err, ERROR_USAGE, "%s: %s", job->path, words);
        else if (targets_is_member(store))
            let_go(ledger, &(struct decider){0});
        free(words);
    }
    texts_free(&names);
    ledger_select(ledger, job);
    return !err->kind;
}

static bool gather_id(void *context, const struct entry *entry)
{
    buffer_add(context, &entry->id, sizeof entry->id);
    return true;
}

/* One that may have arrived uses up its number, should the target come back. */
static void give_up(struct ledger *ledger, int64_t id, const struct decider *decider)
{
    struct entry entry;
    if (!queue_find(ledger->store, id, &entry))
        return;
    if (entry.state != ENTRY_DROPPED)
        ledger_discard(ledger, &entry, decider);
    if (entry.state <= ENTRY_PREPARED || entry.maybe_sent) {
        struct lane lane;
        lanes_load(ledger->store, entry.lane, &lane);
        lane_pass(ledger->rules, &lane, &entry.position);
        lanes_save(ledger->store, &lane);
        free(lane.name);
    }
    ledger_drop(ledger, &entry, FATE_DISCARDED);
    entry_free(&entry);
}

bool targets_forget(struct ledger *ledger, const char *name, const struct decider *decider,
                    int64_t *discarded, struct error *err)
{
    const struct settings *job = ledger->job;
    struct store *store = ledger->store;
    if (settings_of_target(job, name))
        return error_set(err, ERROR_USAGE, "%s is still in %s. Take it out there first", name,
                         job->path);
    if (store_is_running(store))
        return error_set(err, ERROR_BUSY,
                         "a run of this job may still deliver to %s. Stop it first", name);
    struct settings gone = *job;
    gone.main = job;
    gone.target.name = pattern_fold(name);
    gone.ack = (struct fs_settings){0};
    ledger_select(ledger, &gone);
    if (targets_is_member(store)) {
        struct buffer ids = {0};
        queue_each(store, NULL, gather_id, &ids);
        *discarded = (int64_t)(ids.size / sizeof(int64_t));
        for (int64_t i = 0; i < *discarded; i++)
            give_up(ledger, ((const int64_t *)(void *)ids.data)[i], decider);
        buffer_free(&ids);
        let_go(ledger, decider);
    } else {
        error_set(err, ERROR_NOT_FOUND, "the store of this job has no target %s", name);
    }
    ledger_select(ledger, job);
    free(gone.target.name);
    return !err->kind;
}

bool targets_is_held_by_restore(struct store *store)
{
    int64_t held = mark_number(store, MARK_HELD);
    return held && held == mark_number(store, MARK_RESTORE_HOLD);
}
