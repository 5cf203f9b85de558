#include "sim/reports.h"

#include "eoio/audit/report.h"
#include "eoio/base/memory.h"
#include "eoio/core/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is(const json_t *record, const char *event)
{
    return text_equal(json_get_text(record, "event"), event);
}

static const char *text_in(const json_t *record, const char *key)
{
    return json_get_text(record, key) ? json_get_text(record, key) : "";
}

static bool has(const json_t *record, const char *key)
{
    return json_object_get(record, key);
}

/* Each row of a list, with a bar before each cell. */
static struct texts rows_of(const char *page, const char *title)
{
    struct texts rows = {0};
    char *heading = text_format("<h2>%s <small>", title);
    const char *at = strstr(page, heading);
    const char *end = at ? strstr(at + 1, "<h2>") : NULL;
    while (at && (at = strstr(at, "<tr><td")) && (!end || at < end)) {
        struct buffer row = {0};
        for (; !text_starts(at, "</tr>"); at += strcspn(at, "<")) {
            buffer_text(&row, text_starts(at, "<td") ? "|" : "");
            at = strchr(at, '>') + 1;
            buffer_add(&row, at, strcspn(at, "<"));
        }
        texts_add(&rows, row.data);
        buffer_free(&row);
    }
    free(heading);
    return rows;
}

static bool is_listed(const char *title, const json_t *record)
{
    bool arrival = is(record, "delivered") || is(record, "resent");
    if (text_equal(title, "Manual decisions"))
        return has(record, "user") && !arrival &&
               (!has(record, "request") ||
                json_get_number(record, "request") == json_get_number(record, "entry"));
    if (text_starts(title, "Deliveries that only"))
        return arrival && has(record, "user");
    if (text_starts(title, "Deliveries out"))
        return arrival && (has(record, "out_of_order") || has(record, "inferred"));
    return (text_equal(title, "Files resent") && is(record, "resent")) ||
           (text_equal(title, "Skipped numbers") && is(record, "skipped")) ||
           (text_equal(title, "Duplicates") && is(record, "duplicate")) ||
           (text_equal(title, "Dead letters") && is(record, "dead")) ||
           (text_equal(title, "Deliveries") && arrival);
}

static bool shows(const char *row, const json_t *record, bool of_partner)
{
    char *start = text_format("|%" PRId64 "|", json_get_number(record, "n"));
    char *range = text_format(" %s to %s", text_in(record, "seq"), text_in(record, "through"));
    bool ranged = has(record, "through") &&
                  !text_equal(json_get_text(record, "seq"), json_get_text(record, "through"));
    bool fits = (of_partner ? strstr(row, json_get_text(record, "sha256")) != NULL
                            : text_starts(row, start)) &&
                strstr(row, json_get_text(record, "time")) && (!ranged || strstr(row, range));
    free(range);
    free(start);
    return fits;
}

static void check_list(struct sim *sim, const char *page, const char *title, const json_t *records,
                       const char *lane)
{
    struct texts rows = rows_of(page, title);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        if (!is_listed(title, record) || (lane && !text_equal(lane, json_get_text(record, "lane"))))
            continue;
        if (count >= rows.count || !shows(rows.items[count++], record, lane))
            machine_fail(&sim->machine, "report: %s lacks record %zu", title, i + 1);
    }
    if (count != rows.count)
        machine_fail(&sim->machine, "report: %s has rows that the log has not", title);
    texts_free(&rows);
}

/* The records of one lane and target. Each question about it is answered from all of them. */
struct history {
    const struct order_rules *rules;
    json_t *records;
    struct texts *expected;
};

static struct position position_of(const json_t *record)
{
    struct position position = {0};
    record_get_position(record, &position);
    return position;
}

static struct position last_of(const json_t *record)
{
    struct position through;
    return record_get_through(record, &through) ? through : position_of(record);
}

static bool lies_in(struct position it, struct position from, struct position through)
{
    return position_compare(&from, &it) <= 0 && position_compare(&it, &through) <= 0;
}

/* After `count` records. Cycle 0 is before its first move. */
static struct position stands_at(const struct history *history, size_t count)
{
    struct position next = {0};
    for (size_t i = 0; i < count; i++) {
        const json_t *record = json_array_get(history->records, i);
        struct position last = last_of(record);
        if (is(record, "reset") || is(record, "target_added"))
            next = last;
        else if ((is(record, "delivered") && !has(record, "out_of_order")) ||
                 is(record, "passed") || is(record, "skipped"))
            next = position_next(history->rules, &last);
    }
    return next;
}

static bool is_late(const struct history *history, size_t count, int64_t entry)
{
    bool late = false;
    for (size_t i = 0; i < count; i++) {
        const json_t *record = json_array_get(history->records, i);
        late |= is(record, "dead") && json_get_number(record, "entry") == entry &&
                text_equal(json_get_text(record, "reason"), "late");
    }
    return late;
}

/* The lowest that has come, from `next` on. */
static bool find_waiting(const struct history *history, size_t count, struct position next,
                         struct position *lowest)
{
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        const json_t *record = json_array_get(history->records, i);
        struct position it = position_of(record);
        if (is(record, "received") && position_compare(&it, &next) >= 0 &&
            (!found || position_compare(&it, lowest) < 0) &&
            !is_late(history, count, json_get_number(record, "entry"))) {
            *lowest = it;
            found = true;
        }
    }
    return found;
}

static struct position due_for(const struct order_rules *rules, struct position next,
                               struct position lowest)
{
    if (next.cycle && (next.cycle != lowest.cycle || text_equal(next.period, lowest.period)))
        return next;
    if (!rules->first_lowest && (lowest.seq.low || rules->first.low != 1)) {
        lowest.seq = rules->first;
        lowest.cycle = rules->wrap ? 1 : lowest.cycle;
    }
    return lowest;
}

/* Follows each of its numbers by itself, from record `start` on. */
static void expect_gap(const struct history *history, size_t start, struct position from,
                       struct position through)
{
    size_t count = json_array_size(history->records);
    size_t last = 0;
    bool open = false;
    bool ends[2] = {false};
    for (struct position it = from; lies_in(it, from, through);
         it = position_next(history->rules, &it)) {
        size_t i = start;
        const json_t *record = NULL;
        for (; (record = json_array_get(history->records, i)); i++)
            if ((is(record, "received") || is(record, "skipped")) &&
                lies_in(it, position_of(record), last_of(record)))
                break;
        open |= i == count;
        ends[is(record, "skipped")] = true;
        last = i > last ? i : last;
    }
    const json_t *first = json_array_get(history->records, start - 1);
    int64_t waited = record_time(json_array_get(history->records, last)) - record_time(first);
    char *duration = text_duration(waited > 0 ? waited : 0);
    char *numbers = position_range_text(&from, &through);
    const char *outcome = ends[0] && ends[1] ? "partly" : ends[0] ? "arrived" : "skipped";
    char *row = text_format("|%s|%s|%s|%s|%s", json_get_text(first, "time"), text_in(first, "lane"),
                            numbers, open ? "" : duration, open ? "still open" : outcome);
    texts_add(history->expected, row);
    free(row);
    free(numbers);
    free(duration);
}

static void expect_hole(const struct history *history, struct position from,
                        struct position through)
{
    char *numbers = position_range_text(&from, &through);
    char *row = text_format("|%s|%s||still open",
                            text_in(json_array_get(history->records, 0), "lane"), numbers);
    texts_add(history->expected, row);
    free(row);
    free(numbers);
}

static void expect_gaps(const struct history *history)
{
    size_t count = json_array_size(history->records);
    struct position(*told)[2] = memory_new(count + 1, sizeof *told);
    size_t told_count = 0;
    struct position next = {0};
    struct position lowest;
    for (size_t i = 1;; i++) {
        bool ahead = i > count;
        if (i < count && record_time(json_array_get(history->records, i - 1)) ==
                             record_time(json_array_get(history->records, i)))
            continue;
        next = ahead ? next : stands_at(history, i);
        if (!find_waiting(history, ahead ? count : i, next, &lowest)) {
            if (ahead)
                break;
            continue;
        }
        struct position due = due_for(history->rules, next, lowest);
        struct position through = position_previous(history->rules, &lowest);
        bool news = position_compare(&due, &lowest) < 0;
        for (size_t k = 0; k < told_count; k++)
            news &= !lies_in(due, told[k][0], told[k][1]);
        if (news && ahead) {
            expect_hole(history, due, through);
        } else if (news) {
            expect_gap(history, i, due, through);
            told[told_count][0] = due;
            told[told_count++][1] = through;
        }
        next = position_next(history->rules, &lowest);
    }
    free(told);
}

static void match_gaps(struct sim *sim, const struct texts *rows, const struct texts *expected)
{
    for (size_t i = 0; i < expected->count; i++) {
        size_t k = 0;
        while (k < rows->count && !strstr(rows->items[k], expected->items[i]))
            k++;
        if (k == rows->count)
            machine_fail(&sim->machine, "report: the gap %s is not listed; the first is %s",
                         expected->items[i], rows->count ? rows->items[0] : "none");
    }
    if (rows->count > expected->count)
        machine_fail(&sim->machine, "report: a gap is listed that never was; the last is %s",
                     rows->items[rows->count - 1]);
}

static void check_gaps(struct sim *sim, const char *page, const json_t *records)
{
    json_t *lanes = json_object();
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        if (!has(record, "seq") || has(record, "unsorted") || has(record, "resend"))
            continue;
        char *key = text_format("%s %s", record_target(record), text_in(record, "lane"));
        if (!has(lanes, key))
            json_object_set_new(lanes, key, json_array());
        json_array_append(json_object_get(lanes, key), record);
        free(key);
    }
    struct texts expected = {0};
    for (void *at = json_object_iter(lanes); at && sim->job.order.gaps != GAPS_IGNORE;
         at = json_object_iter_next(lanes, at))
        expect_gaps(&(struct history){&sim->job.order, json_object_iter_value(at), &expected});
    struct texts rows = rows_of(page, "Gaps that held a lane");
    match_gaps(sim, &rows, &expected);
    texts_free(&rows);
    texts_free(&expected);
    json_decref(lanes);
}

/* NULL after a failure. */
static char *sound_page(struct sim *sim, struct verification verification)
{
    struct error err = {0};
    bool sound = false;
    char *page = report_html(&(struct report_scope){verification, .rows = -1}, &sound, &err);
    const char *fault = page ? strstr(page, "<p class=fault>") : err.text;
    if (!sound || !page)
        machine_fail(&sim->machine, "report: it fails: %.300s", fault ? fault : "");
    error_clear(&err);
    return page;
}

static void check_partner(struct sim *sim, const json_t *records, const struct trail *trail,
                          const char *lane)
{
    struct buffer extract = {0};
    struct sink sink = sink_to_buffer(&extract);
    char *page = sound_page(sim, (struct verification){*trail, .lane = lane, .extract = &sink});
    if (page)
        check_list(sim, page, "Deliveries", records, lane);
    for (size_t i = 0; page && i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        const char *other = json_get_text(record, "lane");
        if (other && !text_equal(other, lane) && json_get_number(record, "size") &&
            !has(record, "unsorted") && strstr(extract.data, json_get_text(record, "file")) &&
            sim->plan.feeds > 1 && pattern_gives_place(sim->job.pattern))
            machine_fail(&sim->machine, "report: the extract of %s tells of record %zu", lane,
                         i + 1);
    }
    free(page);
    buffer_free(&extract);
    if (trail->files.count)
        free(sound_page(sim, (struct verification){.trail.store = trail->store, .lane = lane}));
}

void reports_check(struct sim *sim, const json_t *records, const struct trail *trail)
{
    static const char *const titles[] = {"Manual decisions",
                                         "Files resent",
                                         "Skipped numbers",
                                         "Duplicates",
                                         "Dead letters",
                                         "Deliveries out of order or inferred",
                                         "Deliveries that only a person confirmed"};
    char *page = sound_page(sim, (struct verification){.trail = *trail});
    for (size_t i = 0; page && i < COUNT_OF(titles); i++)
        check_list(sim, page, titles[i], records, NULL);
    if (page)
        check_gaps(sim, page, records);
    free(page);
    if (trail->files.count)
        free(sound_page(sim, (struct verification){.trail.store = trail->store}));
    const char *lane = NULL;
    for (size_t i = 0; i < json_array_size(records) && !lane; i++)
        if (is(json_array_get(records, i), "received"))
            lane = json_get_text(json_array_get(records, i), "lane");
    if (lane)
        check_partner(sim, records, trail, lane);
}
