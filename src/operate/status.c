#include "eoio/operate/status.h"

#include "eoio/base/memory.h"
#include "eoio/core/moment.h"
#include "eoio/core/schedule.h"
#include "eoio/ledger/refusal.h"
#include "eoio/ledger/targets.h"
#include "eoio/operate/feed_status.h"
#include "eoio/operate/holder_status.h"
#include "eoio/operate/lane_status.h"
#include "eoio/operate/poll_status.h"
#include "eoio/operate/premise.h"
#include "eoio/store/archive.h"
#include "eoio/store/journal.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"

#include <stdlib.h>
#include <string.h>

static const int64_t day = 86400000;

static const struct {
    const char *key;
    const char *event;
} totals[] = {
    {"received_total", "received"},
    {"delivered_total", "delivered"},
    {"duplicates_total", "duplicate"},
    {"retries_total", "retry"},
    {"dead_total", "dead"},
};

/* Of findings, from the first to be told. */
enum rank {
    RANK_UNPOLLED,
    RANK_URGENT,
    RANK_WAITING,
    RANK_ROUTINE,
    RANK_NOTE,
    RANK_COUNT,
};

struct reading {
    json_t *status;
    const struct selection *selection;
    struct store *store;
    int64_t now;
    const struct status_cut *cut;

    enum standing standing;
    int64_t findings;
    size_t ranked[RANK_COUNT]; /* How many of them have each rank. */
    json_t *troubles;          /* See lane_status_note(). */
};

const char *status_standing_name(enum standing standing)
{
    static const char *const names[] = {
        [STANDING_CLEAR] = "clear",
        [STANDING_WAITS] = "waiting",
        [STANDING_NEEDS_PERSON] = "attention",
    };
    return names[standing];
}

enum standing status_standing(const json_t *figures)
{
    enum standing standing = STANDING_NEEDS_PERSON;
    while (standing > STANDING_CLEAR &&
           !text_equal(json_get_text(figures, "standing"), status_standing_name(standing)))
        standing--;
    return standing;
}

int64_t status_time(const json_t *figures, const char *key)
{
    struct error none = {0};
    int64_t time = 0;
    if (json_get_text(figures, key))
        moment_parse(json_get_text(figures, key), 0, &time, &none);
    error_clear(&none);
    return time;
}

struct weighed {
    json_t *figures;
    int weight;
    int64_t since;
    size_t place;
};

static int compare_weighed(const void *left, const void *right)
{
    const struct weighed *a = left;
    const struct weighed *b = right;
    if (a->weight != b->weight)
        return b->weight - a->weight;
    if (a->since != b->since)
        return a->since < b->since ? -1 : 1;
    return a->place < b->place ? -1 : 1;
}

void status_sort_by(json_t *array, int (*weight)(const json_t *figures))
{
    size_t count = json_array_size(array);
    struct weighed *all = memory_new(count + 1, sizeof *all);
    for (size_t i = 0; i < count; i++) {
        json_t *figures = json_incref(json_array_get(array, i));
        all[i] = (struct weighed){figures, weight(figures), status_time(figures, "since"), i};
    }
    qsort(all, count, sizeof *all, compare_weighed);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(array, i, all[i].figures);
    free(all);
}

/* Nothing that is said of a job without polls is current, so it goes before its like. */
static int weight_of_job(const json_t *status)
{
    bool polled = text_equal(json_get_text(status, "polling"), "active");
    bool stopped = text_equal(json_get_text(status, "polling"), "stopped");
    if (stopped && status_standing(status) == STANDING_CLEAR)
        return 2 * STANDING_WAITS + 1;
    return 2 * (int)status_standing(status) + !polled;
}

void status_sort(json_t *statuses)
{
    status_sort_by(statuses, weight_of_job);
}

static void put_time_if_any(json_t *object, const char *key, int64_t time)
{
    if (time)
        json_put_time(object, key, time);
}

static json_t *put_child(json_t *parent, const char *key, json_t *child)
{
    json_object_set_new(parent, key, memory_must(child));
    return child;
}

static void add_number(json_t *object, const char *key, int64_t more)
{
    json_put_number(object, key, json_get_number(object, key) + more);
}

void status_put_trouble(json_t *figures, const struct finding *finding)
{
    json_put_text(figures, "trouble", finding->message);
    json_object_del(figures, "since");
    put_time_if_any(figures, "since", finding->since);
}

static json_t *describe_finding(const struct finding *finding)
{
    json_t *object = json_object();
    json_put_text(object, "kind", finding->kind);
    json_put_text(object, "target", finding->target);
    json_put_text(object, "lane", finding->lane);
    json_put_text(object, "message", finding->message);
    json_put_text(object, "advice", finding->advice);
    put_time_if_any(object, "since", finding->since);
    json_put_text(object, "standing", status_standing_name(finding->standing));
    json_put_flag(object, "needs_person", finding->standing == STANDING_NEEDS_PERSON);
    return object;
}

/* A gap or hold that all targets share names none of them. */
static bool concerns(const struct finding *finding, const char *target)
{
    return finding->target ? text_equal(finding->target, target)
                           : text_equal(finding->kind, "gap") || text_equal(finding->kind, "hold");
}

static void blame_targets(const json_t *targets, const struct finding *finding)
{
    for (size_t i = 0; i < json_array_size(targets); i++) {
        json_t *target = json_array_get(targets, i);
        if (concerns(finding, json_get_text(target, "target")) &&
            (finding->standing == STANDING_NEEDS_PERSON ||
             text_equal(json_get_text(target, "standing"), status_standing_name(STANDING_CLEAR))))
            json_put_text(target, "standing", status_standing_name(finding->standing));
    }
}

static enum rank rank_of(const struct finding *finding)
{
    if (text_equal(finding->kind, "unpolled"))
        return RANK_UNPOLLED;
    if (finding->standing == STANDING_WAITS)
        return finding->routine ? RANK_ROUTINE : RANK_WAITING;
    return finding->standing == STANDING_CLEAR ? RANK_NOTE : RANK_URGENT;
}

static void add_finding(void *context, const struct finding *finding)
{
    struct reading *reading = context;
    const struct settings *only = reading->selection->only;
    if (only && finding->target && !text_equal(finding->target, settings_target_name(only)))
        return;
    reading->findings++;
    if (finding->standing > reading->standing)
        reading->standing = finding->standing;
    blame_targets(json_object_get(reading->status, "targets"), finding);

    lane_status_note(reading->troubles, finding);

    enum rank rank = rank_of(finding);
    size_t ahead = reading->ranked[rank]++;
    for (enum rank worse = 0; worse < rank; worse++)
        ahead += reading->ranked[worse];
    if (!ahead && rank != RANK_NOTE)
        status_put_trouble(reading->status, finding);

    json_t *findings = json_object_get(reading->status, "findings");
    size_t most = reading->cut ? reading->cut->findings : SIZE_MAX;
    size_t place = reading->cut ? ahead : json_array_size(findings);
    if (place >= most)
        return;
    json_array_insert_new(findings, place, describe_finding(finding));
    if (json_array_size(findings) > most)
        json_array_remove(findings, most);
}

/* What a job and each of its targets have alike. */
static void put_empty_figures(json_t *object)
{
    json_put_text(object, "standing", status_standing_name(STANDING_CLEAR));
    json_put_flag(object, "held", false);
    json_put_flag(object, "refused", false);
    put_child(object, "queue", json_pack("{sisi}", "entries", 0, "bytes", 0));
    put_child(object, "dlq", json_pack("{si}", "entries", 0));
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        json_put_number(object, totals[i].key, 0);
    json_put_number(object, "duplicates_24h", 0);
}

static void put_hours(json_t *object, const struct schedule *schedule, int64_t now)
{
    if (!schedule)
        return;
    int64_t opens = schedule_opens(schedule, now);
    int64_t change = opens > now ? opens : schedule_closes(schedule, now);
    json_t *hours = put_child(object, "hours", json_object());
    json_put_text(hours, "schedule", schedule_text(schedule));
    json_put_flag(hours, "open", opens <= now);
    if (change != TIME_NEVER)
        json_put_time(hours, opens > now ? "opens" : "closes", change);
}

static void read_figures(json_t *object, const struct settings *view, struct store *store,
                         int64_t now)
{
    struct queue_depth depth = queue_depth(store);
    json_put_flag(object, "held", mark_number(store, MARK_HELD) != 0);
    json_put_flag(object, "refused", refusal_since(store) != 0);
    if (targets_is_held_by_restore(store))
        json_put_flag(object, "restored", true);
    json_put_number(json_object_get(object, "queue"), "entries", depth.entries - depth.dead);
    json_put_number(json_object_get(object, "queue"), "bytes", depth.bytes);
    json_put_number(json_object_get(object, "dlq"), "entries", depth.dead);
    put_time_if_any(object, "last_delivery", journal_latest(store, "delivered"));
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        json_put_number(object, totals[i].key, journal_total(store, totals[i].event));
    json_put_number(object, "duplicates_24h",
                    journal_count(store, "duplicate", now - day, TIME_NEVER));
    if (feed_status_archives(view, store)) {
        json_put_number(object, "resends", archive_resends(store));
        json_put_number(object, "resent_total", journal_total(store, "resent"));
    }
}

static void add_to_job(json_t *status, const json_t *target, bool first)
{
    static const char *const queues[] = {"queue", "dlq"};
    static const char *const counts[] = {"duplicates_24h", "resends", "resent_total"};
    for (size_t i = 0; i < COUNT_OF(queues); i++)
        add_number(json_object_get(status, queues[i]), "entries",
                   json_get_number(json_object_get(target, queues[i]), "entries"));
    /* The first of the totals counts files, of which every target gets each. */
    for (size_t i = first ? 0 : 1; i < COUNT_OF(totals); i++)
        add_number(status, totals[i].key, json_get_number(target, totals[i].key));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (json_object_get(target, counts[i]))
            add_number(status, counts[i], json_get_number(target, counts[i]));
    json_put_flag(status, "held",
                  json_get_flag(target, "held") && (first || json_get_flag(status, "held")));
    json_put_flag(status, "refused",
                  json_get_flag(target, "refused") || json_get_flag(status, "refused"));
    if (json_get_flag(target, "restored"))
        json_put_flag(status, "restored", true);
    const char *last = json_get_text(target, "last_delivery");
    const char *latest = json_get_text(status, "last_delivery");
    if (last && (!latest || strcmp(last, latest) > 0))
        json_put_text(status, "last_delivery", last);
}

static void read_target(const struct reading *reading, const struct settings *view)
{
    json_t *status = reading->status;
    json_t *targets = json_object_get(status, "targets");
    json_t *target = status;
    if (targets) {
        target = memory_must(json_object());
        json_array_append_new(targets, target);
        json_put_text(target, "target", settings_target_name(view));
        json_put_text(target, "place", view->target.label);
        put_empty_figures(target);
    }
    put_hours(target, view->target.hours, reading->now);
    if (!reading->store)
        return;
    read_figures(target, view, reading->store, reading->now);
    if (targets)
        add_to_job(status, target, json_array_size(targets) == 1);
}

static void put_versions(json_t *figures, const struct selection *selection, int64_t now)
{
    static const struct {
        const char *key;
        enum premise_kind kind;
    } all[] = {{"hold", PREMISE_HOLD}, {"refusal", PREMISE_REFUSAL}, {"resends", PREMISE_RESENDS}};
    json_t *versions = put_child(figures, "versions", json_object());
    for (size_t i = 0; i < COUNT_OF(all); i++)
        json_put_text(versions, all[i].key,
                      premise_version(&(struct premise){.kind = all[i].kind}, selection, now).text);
}

/* After the survey, whose findings the lanes tell of. */
static void read_lanes(const struct reading *reading)
{
    const struct selection *selection = reading->selection;
    json_t *status = reading->status;
    size_t at = 0;
    for (const struct settings *view = NULL; (view = selection_next(selection, view));) {
        json_t *target = json_array_get(json_object_get(status, "targets"), at++);
        int64_t count = lane_status_add(json_object_get(status, "lanes"), view, reading->store,
                                        reading->now, reading->cut, reading->troubles);
        if (!reading->cut)
            continue;
        add_number(status, "lane_count", count);
        if (target) {
            json_put_number(target, "lane_count", count);
            put_versions(target, &(struct selection){selection->job, view, reading->store},
                         reading->now);
        }
    }
    if (reading->cut)
        put_versions(status, selection, reading->now);
}

static json_t *name_queue(json_t *status, const char *key, const char *job, const char *suffix)
{
    json_t *queue = json_object_get(status, key);
    char *name = text_format("%s_%s", job, suffix);
    json_put_text(queue, "name", name);
    free(name);
    return queue;
}

static json_t *describe_new_job(const struct settings *job, bool is_cut)
{
    json_t *status = memory_must(json_object());
    json_put_text(status, "job", job->name);
    put_empty_figures(status);
    json_put_flag(status, "has_store", false);
    json_put_flag(status, "running", false);
    json_t *queue = name_queue(status, "queue", job->name, "Q");
    name_queue(status, "dlq", job->name, "DLQ");
    if (job->max_entries)
        json_put_number(queue, "max_entries", (int64_t)job->max_entries);
    if (job->max_bytes)
        json_put_number(queue, "max_bytes", (int64_t)job->max_bytes);
    if (job->next)
        put_child(status, "targets", json_array());
    put_child(status, "lanes", json_array());
    put_child(status, "findings", json_array());
    if (is_cut)
        json_put_number(status, "lane_count", 0);
    return status;
}

static void read_job(struct reading *reading)
{
    const struct settings *job = reading->selection->job;
    json_t *status = reading->status;
    store_select_target(reading->store, NULL);
    holder_status_put(status, job, reading->store);
    poll_status_put(status, job, reading->store, reading->now, add_finding, reading);
    if (job->next) {
        struct queue_depth stored = queue_stored(reading->store);
        json_put_number(json_object_get(status, "queue"), "bytes", stored.bytes);
        json_put_number(json_object_get(status, "queue"), "files", stored.entries);
    }
    feed_status_add(status, job, reading->store, reading->now,
                    reading->cut ? reading->cut->lanes : SIZE_MAX);
    survey_take(job, reading->store, reading->now, add_finding, reading);
    read_lanes(reading);
}

json_t *status_read(const struct selection *selection, int64_t now, const struct status_cut *cut,
                    enum standing *standing, struct error *err)
{
    struct store *store = selection->store;
    struct reading reading = {
        describe_new_job(selection->job, cut != NULL), selection, store, now, cut,
        .troubles = memory_must(json_object())};
    if (store) {
        json_put_flag(reading.status, "has_store", true);
        store_view(store);
    }
    for (const struct settings *view = NULL; (view = selection_next(selection, view));)
        read_target(&reading, view);
    if (store)
        read_job(&reading);
    else
        poll_status_put(reading.status, selection->job, NULL, now, add_finding, &reading);
    json_decref(reading.troubles);
    json_put_text(reading.status, "standing", status_standing_name(reading.standing));
    if (cut)
        json_put_number(reading.status, "finding_count", reading.findings);
    *standing = reading.standing;
    if (!store || store_end(store, err))
        return reading.status;
    json_decref(reading.status);
    return NULL;
}

json_t *status_of_failure(const char *job, const struct error *why)
{
    json_t *status = memory_must(json_object());
    json_put_text(status, "job", job);
    json_put_text(status, "standing", status_standing_name(STANDING_NEEDS_PERSON));
    json_put_text(status, "error", why->text);
    json_put_text(status, "trouble", why->text);
    return status;
}

json_t *status_of_job(const struct settings *job, const struct settings *only, int64_t now,
                      enum standing *standing)
{
    struct error err = {0};
    json_t *status = NULL;
    struct store *store = store_open(settings_location(job), job->name, &err);
    if (store || err.kind == ERROR_NOT_FOUND)
        status = status_read(&(struct selection){job, only, store}, now, NULL, standing, &err);
    if (!status) {
        *standing = STANDING_NEEDS_PERSON;
        status = status_of_failure(job->name, &err);
    }
    store_close(store);
    error_clear(&err);
    return status;
}
