/* The log is read backwards from the file's turn, until all that stood in its way is known. */

#include "eoio/audit/wait.h"

#include "eoio/audit/search.h"
#include "eoio/audit/track.h"
#include "eoio/audit/trail.h"
#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/core/record.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_TOLD = 20 /* Records of which a long wait may have any number. */
};

/* Each has its own beginning and end. */
enum stop {
    STOP_LANE,
    STOP_TARGET,
    STOP_REFUSAL,
    STOP_OUTAGE,
    STOP_COUNT,
};

struct wait {
    const json_t *arrival;
    const json_t *end; /* NULL while it waits. */
    struct position position;
    char *lane_field; /* NULL without a lane. */
    json_t *before;
    json_t *waited;
    size_t told;

    json_t *last_move; /* Of its lane. */
    bool has_predecessor;
    bool lane_is_read; /* Back to a file that had gone before this one came. */
    bool told_belated;
    bool told_retry;
    struct table passed_by; /* Entries that never stood in its way. */
    bool known[STOP_COUNT];
    json_t *config;
};

static bool is(const json_t *record, const char *event)
{
    return text_equal(json_get_text(record, "event"), event);
}

static bool is_during(const struct wait *wait, const json_t *record)
{
    return json_get_number(record, "n") > json_get_number(wait->arrival, "n");
}

/* What is found later goes in front. Takes over `sentence`, which may be NULL. */
static void tell(struct wait *wait, json_t *record, char *sentence)
{
    if (record)
        json_array_insert(wait->before, 0, record);
    if (sentence)
        json_array_insert_new(wait->waited, 0, json_bytes(sentence));
    free(sentence);
}

static bool has_room(struct wait *wait)
{
    return wait->told++ < MOST_TOLD;
}

static char *numbers_in(const json_t *record)
{
    struct position from = {0};
    struct position through;
    record_get_position(record, &from);
    return position_range_text(&from, record_get_through(record, &through) ? &through : &from);
}

static void take_move(struct wait *wait, json_t *record, const char *numbers)
{
    const char *time = json_get_text(record, "time");
    bool during = is_during(wait, record);
    bool of_file = is(record, "delivered") || is(record, "passed");
    char *sentence = NULL;
    if (during && is(record, "skipped"))
        sentence = text_format("It waited for %s, given up at %s.", numbers, time);
    else if (during && !of_file)
        sentence = text_format("Its lane began anew with %s at %s.", numbers, time);
    else if (during && !wait->last_move)
        sentence = text_format("It waited behind %s, whose turn ended at %s.", numbers, time);
    if (!wait->last_move ||
        (of_file ? !wait->has_predecessor : (during || !wait->has_predecessor) && has_room(wait)))
        tell(wait, record, sentence);
    else
        free(sentence);
    if (!wait->last_move)
        wait->last_move = json_incref(record);
    wait->has_predecessor |= of_file;
    wait->lane_is_read = of_file && !during;
}

static void take_file_ahead(struct wait *wait, json_t *record, const char *numbers)
{
    const char *time = json_get_text(record, "time");
    const char *reason = json_get_text(record, "reason");
    struct number_text id = trail_id_key(record, "entry");
    if (json_get_flag(record, "out_of_order") ||
        (is(record, "dead") && (text_equal(reason, "late") || text_equal(reason, "conflict"))))
        table_put(&wait->passed_by, id.digits, wait);
    if (table_get(&wait->passed_by, id.digits))
        return;
    if (is(record, "received") && !wait->told_belated && is_during(wait, record) &&
        record_time(record) > record_time(wait->arrival)) {
        wait->told_belated = true;
        tell(wait, record, text_format("It waited for %s, which came only at %s.", numbers, time));
    } else if (is(record, "dead") && has_room(wait)) {
        tell(wait, record,
             text_format("It waited behind %s, a dead letter since %s.", numbers, time));
    } else if ((is(record, "retry") || is(record, "unconfirmed")) && !wait->told_retry) {
        wait->told_retry = true;
        tell(wait, record,
             text_format("It waited behind %s, whose attempt failed at %s.", numbers, time));
    } else if (json_get_text(record, "user") && has_room(wait)) {
        tell(wait, record, NULL);
    }
}

static void take_of_lane(struct wait *wait, json_t *record)
{
    struct position position;
    if (!record_get_position(record, &position) || json_get_flag(record, "resend") ||
        json_get_flag(record, "unsorted") ||
        json_get_number(record, "entry") == json_get_number(wait->arrival, "entry"))
        return;
    char *numbers = numbers_in(record);
    if (track_is_moved_by(record))
        take_move(wait, record, numbers);
    else if (json_get_number(record, "entry") && position_compare(&position, &wait->position) < 0)
        take_file_ahead(wait, record, numbers);
    free(numbers);
}

static void take_stop(struct wait *wait, json_t *record, enum stop stop, bool begins)
{
    static const char *const causes[] = {
        [STOP_LANE] = "Its lane was held from",
        [STOP_TARGET] = "All delivery was held from",
        [STOP_REFUSAL] = "The target refused eoio from",
        [STOP_OUTAGE] = "The target was down; the last attempt failed at",
    };
    bool during = is_during(wait, record);
    if (wait->known[stop])
        return;
    wait->known[stop] = !during || stop == STOP_OUTAGE;
    if ((during || begins) && has_room(wait))
        tell(wait, record,
             begins ? text_format("%s %s.", causes[stop], json_get_text(record, "time")) : NULL);
}

static void take_of_target(struct wait *wait, json_t *record, bool of_lane)
{
    bool held = is(record, "held");
    const char *cause = json_get_text(record, "cause");
    bool refusal = held ? !json_get_text(record, "user") : text_equal(cause, "refused");
    if ((held || is(record, "released")) && !text_equal(cause, "retry")) {
        if (!json_get_text(record, "lane"))
            take_stop(wait, record, refusal ? STOP_REFUSAL : STOP_TARGET, held);
        else if (of_lane)
            take_stop(wait, record, STOP_LANE, held);
    } else if (is(record, "retry") && text_equal(json_get_text(record, "reason"), "outage") &&
               !of_lane) {
        take_stop(wait, record, STOP_OUTAGE, true);
    } else if (is(record, "config") && !wait->config) {
        wait->config = json_incref(record);
    } else if (is(record, "takeover") && is_during(wait, record)) {
        tell(wait, record, NULL);
    } else if (is(record, "delivered") && !is_during(wait, record)) {
        wait->known[STOP_REFUSAL] = wait->known[STOP_OUTAGE] = true;
    }
    if (of_lane && !wait->lane_is_read)
        take_of_lane(wait, record);
}

static bool may_bear(const struct wait *wait, int64_t n, const char *line)
{
    static const char *const events[] = {"held\"",     "released\"", "restored\"",
                                         "takeover\"", "handover\"", "config\""};
    const char *event = search_peek(line, "event");
    for (size_t i = 0; event && i < COUNT_OF(events); i++)
        if (text_starts(event, events[i]))
            return true;
    if (!wait->lane_is_read && (!wait->lane_field || strstr(line, wait->lane_field)))
        return true;
    return event && !(wait->known[STOP_OUTAGE] && wait->known[STOP_REFUSAL]) &&
           (strstr(line, ",\"reason\":\"outage\"") ||
            (text_starts(event, "delivered\"") && n < json_get_number(wait->arrival, "n")));
}

static bool visit(void *context, int64_t n, const char *line)
{
    struct wait *wait = context;
    if (!may_bear(wait, n, line))
        return true;
    json_t *record = search_read(n, line);
    if (is(record, "restored"))
        take_stop(wait, record, STOP_TARGET, true);
    else if (is(record, "handover") && is_during(wait, record) && has_room(wait))
        tell(wait, record, NULL);
    else if (text_equal(record_target(record), record_target(wait->arrival)))
        take_of_target(
            wait, record,
            text_equal(json_get_text(record, "lane"), json_get_text(wait->arrival, "lane")));
    json_decref(record);
    return true;
}

/* The job's own schedule knows its holidays, if it is still the one on record. */
static void tell_hours(struct wait *wait, const struct settings *job, int64_t now)
{
    const char *text = json_get_text(wait->config, "hours");
    while (job && !(job->target.hours && text_equal(schedule_text(job->target.hours), text)))
        job = job->next;
    struct error unreadable = {0};
    struct schedule *former =
        text && !job ? schedule_parse(text, SCHEDULE_SPANS, NULL, &unreadable) : NULL;
    const struct schedule *hours = job ? job->target.hours : former;
    int64_t closed = schedule_closes(hours, record_time(wait->arrival));
    if (hours && closed < (wait->end ? record_time(wait->end) : now)) {
        char *opening = text_time(schedule_opens(hours, closed));
        tell(wait, NULL,
             text_format("The target's hours (%s) kept it waiting until %s.", text, opening));
        free(opening);
    }
    if (former)
        schedule_free(former);
    error_clear(&unreadable);
}

static void tell_standing(struct wait *wait)
{
    struct order_rules rules;
    struct track track = {0};
    if (wait->end || !record_get_rules(wait->config, &rules))
        return;
    if (wait->last_move)
        track_follow(&track, &rules, wait->last_move);
    struct position due = track_due(&track, &rules, &wait->position);
    if (position_compare(&due, &wait->position) >= 0)
        return;
    char *number = position_text(&due);
    char *sentence = text_format("It is not its turn yet: its lane stands at number %s.", number);
    json_array_append_new(wait->waited, json_bytes(sentence));
    free(sentence);
    free(number);
}

static const json_t *find_end(const json_t *story, size_t index)
{
    static const char *const ends[] = {"delivered", "passed", "replaced", "discarded"};
    int64_t entry = json_get_number(json_array_get(story, index), "entry");
    while (++index < json_array_size(story)) {
        const json_t *record = json_array_get(story, index);
        for (size_t i = 0; i < COUNT_OF(ends); i++)
            if (is(record, ends[i]) && json_get_number(record, "entry") == entry)
                return record;
    }
    return NULL;
}

void wait_explain(const struct settings *job, struct store *store, json_t *story, size_t index,
                  int64_t now)
{
    json_t *arrival = json_array_get(story, index);
    const char *lane = json_get_text(arrival, "lane");
    struct wait wait = {.arrival = arrival,
                        .end = find_end(story, index),
                        .lane_field = lane ? search_field("lane", lane) : NULL,
                        .before = memory_must(json_array()),
                        .waited = memory_must(json_array())};
    record_get_position(arrival, &wait.position);
    search_each(
        store, &(struct search){0},
        (struct journal_filter){.before = json_get_number(wait.end, "n"), .newest_first = true},
        visit, &wait);
    tell_hours(&wait, job, now);
    tell_standing(&wait);
    json_object_set_new(arrival, "before", wait.before);
    json_object_set_new(arrival, "waited", wait.waited);
    json_decref(wait.last_move);
    json_decref(wait.config);
    table_free(&wait.passed_by, NULL);
    free(wait.lane_field);
}
