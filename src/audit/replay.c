#include "eoio/audit/replay.h"

#include "eoio/audit/trail.h"
#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/core/record.h"

#include <stdlib.h>

struct target_check {
    struct order_check *order;
    size_t index; /* In the verdict's targets. */
};

struct replay {
    struct verdict *verdict;
    struct sieve archived;
    struct order_check *main;
    struct table targets; /* By name. */
    json_t *unsorted;     /* By id: the hash. */
};

struct replay *replay_new(struct verdict *verdict)
{
    struct replay *replay = memory_new(1, sizeof *replay);
    replay->verdict = verdict;
    replay->unsorted = memory_must(json_object());
    replay->main = order_check_new(verdict, &replay->archived, NULL);
    return replay;
}

static void free_further(void *value)
{
    struct target_check *target = value;
    if (target->order)
        order_check_free(target->order);
    free(target);
}

void replay_free(struct replay *replay)
{
    order_check_free(replay->main);
    table_free(&replay->targets, free_further);
    json_decref(replay->unsorted);
    sieve_free(&replay->archived);
    free(replay);
}

static struct target_check *target_named(struct replay *replay, const char *name)
{
    struct verdict *verdict = replay->verdict;
    struct target_check *target = table_get(&replay->targets, name);
    if (target)
        return target;
    target = memory_new(1, sizeof *target);
    if (!text_equal(name, "main"))
        target->order = order_check_new(verdict, &replay->archived, replay->main);
    target->index = verdict->target_count++;
    verdict->targets = memory_grow(verdict->targets, target->index, sizeof *verdict->targets);
    verdict->targets[target->index] = (struct target_counts){.name = text_copy(name)};
    table_put(&replay->targets, name, target);
    return target;
}

/* Returns its hash, for the caller to free, or NULL if no such file is stored. */
static char *take_unsorted(struct replay *replay, const json_t *record, const char *field)
{
    char *sha256 = text_copy(json_get_text(replay->unsorted, trail_id_key(record, field).digits));
    json_object_del(replay->unsorted, trail_id_key(record, field).digits);
    replay->verdict->waiting -= sha256 != NULL;
    return sha256;
}

static bool end_unsorted(struct replay *replay, const json_t *record, const char *field,
                         struct error *err)
{
    const char *claimed = json_get_text(record, "staged_sha256");
    char *stored = take_unsorted(replay, record, field);
    bool same = text_equal(stored, claimed ? claimed : json_get_text(record, "sha256"));
    if (!same)
        error_set(err, ERROR_INVALID, "%s",
                  stored ? "its staged file was stored with other bytes"
                         : "its staged file was never stored, or was settled already");
    free(stored);
    return same;
}

static bool follow_unsorted(struct replay *replay, const json_t *record, struct error *err)
{
    const char *event = json_get_text(record, "event");
    const char *sha256 = json_get_text(record, "sha256");
    if (text_equal(event, "delivered") || text_equal(event, "resent"))
        return error_set(err, ERROR_INVALID, "it had no place in a lane");
    replay->verdict->discarded += text_equal(event, "discarded");
    if (text_equal(event, "discarded") || text_equal(event, "replaced"))
        return end_unsorted(replay, record, "entry", err);
    if (!text_equal(event, "stored") && !record_is_checkpoint(record, "stored"))
        return true;
    char *former = take_unsorted(replay, record, "entry");
    bool again = former;
    free(former);
    json_put_text(replay->unsorted, trail_id_key(record, "entry").digits, sha256 ? sha256 : "");
    replay->verdict->waiting++;
    return !again || error_set(err, ERROR_INVALID, "its entry id is in use");
}

static bool follow_main(struct replay *replay, const json_t *record, struct error *err)
{
    const char *event = json_get_text(record, "event");
    bool sorted =
        json_object_get(record, "staged_entry") &&
        (text_equal(event, "received") ||
         (text_equal(event, "duplicate") && text_equal(json_get_text(record, "kind"), "resend")));
    bool ok = !sorted || end_unsorted(replay, record, "staged_entry", err);
    return order_check_record(replay->main, record, err) && ok;
}

static bool name_subject(const json_t *record, struct error *err)
{
    const char *file = json_get_text(record, "file");
    const char *lane = json_get_text(record, "lane");
    const char *target = json_get_text(record, "target_name");
    return error_wrap(err, "%s%s%s%s%s%s%s", json_get_text(record, "event"), file ? " " : "",
                      file ? file : "", lane ? " in lane " : "", lane ? lane : "",
                      target ? " for target " : "", target ? target : "");
}

bool replay_record(struct replay *replay, const json_t *record, struct error *err)
{
    struct verdict *verdict = replay->verdict;
    const char *name = record_target(record);
    const char *event = json_get_text(record, "event");
    verdict->takeovers += text_equal(event, "takeover") && text_equal(name, "main");
    verdict->restores += text_equal(event, "restored");
    if (record_is_checkpoint(record, "start")) {
        text_replace(&verdict->job, json_get_text(record, "job"));
        verdict->pruned_latest = json_get_number(record, "latest");
        verdict->pruned_faults = json_get_number(record, "faults");
        return true;
    }
    if (verdict->only && !text_equal(verdict->only, name)) {
        if (text_equal(name, "main") &&
            (text_equal(event, "config") || record_is_checkpoint(record, "target")))
            return order_check_record(replay->main, record, err) || name_subject(record, err);
        return true;
    }
    const struct target_check *target = target_named(replay, name);
    struct target_counts before = {NULL, verdict->received, verdict->delivered, verdict->resent,
                                   verdict->waiting};
    bool ok = json_get_flag(record, "unsorted") ? follow_unsorted(replay, record, err)
              : target->order                   ? order_check_record(target->order, record, err)
                                                : follow_main(replay, record, err);
    struct target_counts *counts = &verdict->targets[target->index];
    counts->received += verdict->received - before.received;
    counts->delivered += verdict->delivered - before.delivered;
    counts->resent += verdict->resent - before.resent;
    counts->waiting += verdict->waiting - before.waiting;
    return ok || name_subject(record, err);
}

const struct order_check *replay_order(const struct replay *replay, const char *target)
{
    const struct target_check *further = target ? table_get(&replay->targets, target) : NULL;
    return !target ? replay->main : further ? further->order : NULL;
}

bool replay_has_unsorted(const struct replay *replay, const json_t *record)
{
    return text_equal(json_get_text(replay->unsorted, trail_id_key(record, "entry").digits),
                      json_get_text(record, "sha256"));
}

size_t replay_unsorted_count(const struct replay *replay)
{
    return json_object_size(replay->unsorted);
}

void replay_save(const struct replay *replay, json_t *checkpoint)
{
    for (size_t i = 0; i < replay->verdict->target_count; i++) {
        const char *name = replay->verdict->targets[i].name;
        const struct target_check *target = table_get(&replay->targets, name);
        order_check_save(target->order ? target->order : replay->main, name, checkpoint);
    }
    json_t *files = replay->unsorted;
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at)) {
        json_t *line = record_checkpoint(checkpoint, "stored", "main");
        json_put_number(line, "entry", strtoll(json_object_iter_key(at), NULL, 10));
        json_object_set(line, "sha256", json_object_iter_value(at));
        json_put_flag(line, "unsorted", true);
        json_put_flag(line, "waits", true);
    }
}
