/* How the jobs stand. */

#include "eoio/base/memory.h"
#include "eoio/console/route.h"
#include "eoio/operate/status.h"
#include "eoio/store/journal.h"

#include <stdlib.h>

enum {
    MOST_LANES = 50,
    MOST_FINDINGS = 20,
    ON_A_CARD = 3,
    HOUR = 3600 * 1000,
};

typedef json_t *status_reader(struct exchange *exchange, struct error *err);

/* A job that cannot be read shows as {job, standing, error}, and hides no other. */
static json_t *read_all(struct exchange *exchange, status_reader *read, struct error *err)
{
    const struct texts *names = &exchange->console->names;
    json_t *statuses = memory_must(json_array());
    for (size_t i = 0; i < names->count; i++) {
        json_t *status = exchange_open(exchange, names->items[i], err) ? read(exchange, err) : NULL;
        json_array_append_new(statuses, status ? status : status_of_failure(names->items[i], err));
        error_clear(err);
    }
    return statuses;
}

static json_t *read_status(struct exchange *exchange, struct error *err)
{
    enum standing standing = STANDING_CLEAR;
    struct selection selection = exchange_selection(exchange);
    return status_read(&selection, exchange->now, NULL, &standing, err);
}

static bool session(struct exchange *exchange, struct error *err)
{
    (void)err;
    json_t *answer = memory_must(json_object());
    json_put_flag(answer, "operator", exchange->role == ROLE_OPERATOR);
    json_put_number(answer, "upload_limit", CONSOLE_UPLOAD_LIMIT);
    return exchange_answer_json(exchange, answer);
}

static bool metrics(struct exchange *exchange, struct error *err)
{
    json_t *statuses = read_all(exchange, read_status, err);
    char *text = metrics_text(statuses);
    json_decref(statuses);
    return exchange_answer_text(exchange, "text/plain; version=0.0.4; charset=utf-8", text);
}

static json_t *read_cut(struct exchange *exchange, struct status_cut cut, struct error *err)
{
    struct selection selection = exchange_selection(exchange);
    enum standing standing = STANDING_CLEAR;
    return status_read(&selection, exchange->now, &cut, &standing, err);
}

static json_t *read_card(struct exchange *exchange, struct error *err)
{
    return read_cut(exchange, (struct status_cut){ON_A_CARD, ON_A_CARD, NULL}, err);
}

static bool jobs(struct exchange *exchange, struct error *err)
{
    json_t *statuses = read_all(exchange, read_card, err);
    status_sort(statuses);
    return exchange_answer_json(exchange, statuses);
}

static bool job(struct exchange *exchange, struct error *err)
{
    int64_t lanes = MOST_LANES;
    if (!exchange_number(exchange, "lanes", &lanes, err))
        return false;
    struct status_cut cut = {lanes < MOST_LANES ? MOST_LANES : (size_t)lanes, MOST_FINDINGS,
                             exchange_text(exchange, "lane")};
    return exchange_answer_json(exchange, read_cut(exchange, cut, err));
}

static json_t *count_bars(const struct selection *selection, int64_t now, int64_t step,
                          int64_t count)
{
    static const char *const events[] = {"delivered", "resent", "duplicate", "dead"};
    json_t *bars = memory_must(json_array());
    struct pruned pruned = journal_pruned(selection->store);
    for (int64_t from = (now / step - count + 1) * step; from <= now; from += step) {
        json_t *bar = memory_must(json_object());
        json_put_time(bar, "time", from);
        if (pruned.records && from <= pruned.latest)
            json_put_flag(bar, "pruned", true);
        for (const struct settings *view = NULL; (view = selection_next(selection, view));)
            for (size_t i = 0; i < COUNT_OF(events); i++)
                json_put_number(bar, events[i],
                                json_get_number(bar, events[i]) +
                                    journal_count(selection->store, events[i], from, from + step));
        json_array_append_new(bars, bar);
    }
    return bars;
}

static bool activity(struct exchange *exchange, struct error *err)
{
    static const struct span {
        const char *name;
        int64_t step;
        int64_t bars;
    } spans[] = {{"hour", HOUR / 60, 60}, {"day", HOUR / 2, 48}, {"month", INT64_C(24) * HOUR, 30}};
    for (const struct span *span = spans; span < spans + COUNT_OF(spans); span++) {
        if (!text_equal(exchange_text(exchange, "span"), span->name))
            continue;
        struct selection selection = exchange_selection(exchange);
        store_view(exchange->store);
        json_t *bars = count_bars(&selection, exchange->now, span->step, span->bars);
        return exchange_answer_json(exchange, bars) && store_end(exchange->store, err);
    }
    return error_set(err, ERROR_USAGE, "span must be hour, day or month");
}

const struct route status_routes[] = {
    {"/metrics", ROLE_AUDITOR, NEEDS_NOTHING, .answer = metrics},
    {"/api/session", ROLE_AUDITOR, NEEDS_NOTHING, .answer = session},
    {"/api/jobs", ROLE_AUDITOR, NEEDS_NOTHING, .answer = jobs},
    {"/api/job", ROLE_AUDITOR, NEEDS_STORE, .answer = job},
    {"/api/activity", ROLE_AUDITOR, NEEDS_STORE, .answer = activity},
    {0},
};
