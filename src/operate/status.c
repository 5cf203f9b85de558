#include "eoio/operate/status.h"

#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/core/schedule.h"
#include "eoio/ledger/refusal.h"
#include "eoio/ledger/sequencer.h"
#include "eoio/operate/feed_status.h"
#include "eoio/operate/holder_status.h"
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

struct reading {
    json_t *status;
    const struct selection *selection;
    struct store *store;
    int64_t now;
    const struct status_cut *cut;

    enum standing standing;
    size_t urgent; /* That many of a cut's first findings need a person. */
    int64_t findings;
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

static const char *state_name(const struct reading *reading, const struct settings *view,
                              const struct outlook *outlook)
{
    enum lane_action action = outlook->step.action;
    bool needs_target = action == LANE_SEND || action == LANE_RESOLVE || action == LANE_WAIT_RETRY;
    if (needs_target && refusal_since(reading->store))
        return "refused";
    if (action == LANE_SEND && schedule_opens(view->target.hours, reading->now) > reading->now)
        return "closed";
    if (action == LANE_SEND && outlook->front.items->fault == FAULT_KEY)
        return "retry";
    switch (action) {
    case LANE_IDLE:
        return "idle";
    case LANE_RESOLVE:
        return "sending";
    case LANE_WAIT_GAP:
        return "gap";
    case LANE_WAIT_RETRY:
        return "retry";
    case LANE_WAIT_DEAD:
        return "dead";
    case LANE_WAIT_HOLD:
        return "hold";
    case LANE_WAIT_UPLOAD:
        return "upload";
    default:
        return "ready";
    }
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

static void add_lane(const struct reading *reading, const struct settings *view, const char *name)
{
    struct outlook outlook = {0};
    sequencer_look(&view->order, reading->store, name, reading->now, 1, &outlook);
    json_t *lane = json_object();
    json_put_text(lane, "target", selection_shown_name(view));
    json_put_text(lane, "lane", name);
    json_put_text(lane, "next", number_text(outlook.expected.seq).digits);
    json_put_text(lane, "period", *outlook.expected.period ? outlook.expected.period : NULL);
    json_put_number(lane, "cycle", outlook.expected.cycle);
    json_put_number(lane, "entries", queue_lane_depth(reading->store, name));
    json_put_flag(lane, "held", outlook.lane.held != 0);
    json_put_text(lane, "state", state_name(reading, view, &outlook));
    outlook_free(&outlook);
    json_array_append_new(json_object_get(reading->status, "lanes"), lane);
}

static void add_lanes(const struct reading *reading, const struct settings *view)
{
    struct texts names = lanes_all(reading->store);
    for (size_t i = 0; i < names.count; i++)
        add_lane(reading, view, names.items[i]);
    texts_free(&names);
}

/* Looking at a lane takes several queries, so the choice is made by name. Returns how many there
 * were to choose from. */
static int64_t add_some_lanes(const struct reading *reading, const struct settings *view)
{
    const struct status_cut *cut = reading->cut;
    struct texts ranks[] = {lanes_active(reading->store), lanes_all(reading->store)};
    struct table seen = {0};
    size_t count = 0;
    for (const struct texts *names = ranks; names < ranks + COUNT_OF(ranks); names++) {
        for (size_t i = 0; i < names->count; i++) {
            char *name = names->items[i];
            if (table_get(&seen, name) || (cut->lane_part && !strcasestr(name, cut->lane_part)))
                continue;
            table_put(&seen, name, name);
            if (count++ < cut->lanes)
                add_lane(reading, view, name);
        }
    }
    table_free(&seen, NULL);
    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        texts_free(&ranks[i]);
    return (int64_t)count;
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

    json_t *findings = json_object_get(reading->status, "findings");
    size_t most = reading->cut ? reading->cut->findings : SIZE_MAX;
    bool urgent = reading->cut && finding->standing == STANDING_NEEDS_PERSON;
    size_t place = urgent ? reading->urgent++ : json_array_size(findings);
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
    if (reading->cut)
        json_put_number(target, "lane_count", add_some_lanes(reading, view));
    else
        add_lanes(reading, view);
    if (targets)
        add_to_job(status, target, json_array_size(targets) == 1);
    if (targets && reading->cut)
        add_number(status, "lane_count", json_get_number(target, "lane_count"));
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
    if (is_cut) {
        json_put_number(status, "lane_count", 0);
        json_put_number(status, "finding_count", 0);
    }
    return status;
}

static void read_job(struct reading *reading)
{
    const struct settings *job = reading->selection->job;
    json_t *status = reading->status;
    store_select_target(reading->store, NULL);
    holder_status_put(status, job, reading->store);
    if (job->next) {
        struct queue_depth stored = queue_stored(reading->store);
        json_put_number(json_object_get(status, "queue"), "bytes", stored.bytes);
        json_put_number(json_object_get(status, "queue"), "files", stored.entries);
    }
    feed_status_add(status, job, reading->store, reading->now,
                    reading->cut ? reading->cut->lanes : SIZE_MAX);
    survey_take(job, reading->store, reading->now, add_finding, reading);
    json_put_text(status, "standing", status_standing_name(reading->standing));
    if (reading->cut)
        json_put_number(status, "finding_count", reading->findings);
}

json_t *status_read(const struct selection *selection, int64_t now, const struct status_cut *cut,
                    enum standing *standing, struct error *err)
{
    struct store *store = selection->store;
    struct reading reading = {describe_new_job(selection->job, cut != NULL),
                              selection,
                              store,
                              now,
                              cut,
                              .standing = STANDING_CLEAR};
    if (store) {
        json_put_flag(reading.status, "has_store", true);
        store_view(store);
    }
    for (const struct settings *view = NULL; (view = selection_next(selection, view));)
        read_target(&reading, view);
    if (store)
        read_job(&reading);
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
