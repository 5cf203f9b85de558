/* Searching, checking and downloading the audit log. */

#include "eoio/audit/export.h"
#include "eoio/audit/report.h"
#include "eoio/audit/story.h"
#include "eoio/audit/words.h"
#include "eoio/console/route.h"
#include "eoio/core/moment.h"

#include <stdlib.h>

enum {
    PAGE = 100
};

typedef bool search_answer(struct exchange *exchange, const struct search *search,
                           struct error *err);

/* Every list and download reads the same parameters, so each has what the page shows. */
static bool with_search(struct exchange *exchange, search_answer *answer, struct error *err)
{
    const char *typed_lane = exchange_text(exchange, "lane");
    char *lane = typed_lane ? pattern_fold(typed_lane) : NULL;
    struct search search = {.lane = lane,
                            .target = exchange->only ? settings_target_name(exchange->only) : NULL,
                            .event = exchange_text(exchange, "event"),
                            .file = exchange_text(exchange, "file"),
                            .text = exchange_text(exchange, "text")};
    bool ok = (!search.event || words_find_event(&search.event, err)) &&
              moment_span(exchange_text(exchange, "since"), exchange_text(exchange, "until"),
                          exchange->now, &search.since, &search.until, err) &&
              moment_check_span(search.since, search.until, err) &&
              exchange_number(exchange, "entry", &search.entry, err) &&
              answer(exchange, &search, err);
    free(lane);
    return ok;
}

static bool answer_step(struct exchange *exchange, const struct search *search, struct error *err)
{
    int64_t before = 0;
    return exchange_number(exchange, "before", &before, err) &&
           exchange_answer_json(exchange, search_step(exchange->store, search, before, PAGE, err));
}

static bool list(struct exchange *exchange, struct error *err)
{
    return with_search(exchange, answer_step, err);
}

static bool answer_export(struct exchange *exchange, const struct search *search, struct error *err)
{
    struct sink sink;
    bool csv = text_equal(exchange_text(exchange, "format"), "csv");
    return exchange_answer_spool(exchange, &sink, err) &&
           export_write(exchange->store, search, csv ? EXPORT_CSV : EXPORT_JSONL, &sink, err);
}

static bool export(struct exchange *exchange, struct error *err)
{
    return with_search(exchange, answer_export, err);
}

static bool story(struct exchange *exchange, struct error *err)
{
    const char *name = exchange_text(exchange, "file");
    int64_t pruned = 0;
    if (!name)
        return error_set(err, ERROR_USAGE, "file is missing");
    json_t *records =
        story_of_file(exchange->job, exchange->store, name, exchange->now, &pruned, err);
    if (err->kind == ERROR_NOT_FOUND) {
        error_clear(err);
        records = json_array();
    }
    json_t *answer = records ? json_pack("{so}", "records", records) : NULL;
    if (answer && pruned)
        json_put_time(answer, "pruned", pruned);
    return exchange_answer_json(exchange, answer);
}

static bool verify(struct exchange *exchange, struct error *err)
{
    struct verifier *verifier = NULL;
    bool ok = verification_run(&(struct verification){.trail.store = exchange->store}, NULL, NULL,
                               &verifier, err) &&
              exchange_answer_json(exchange, verdict_json(verifier_verdict(verifier)));
    verifier_free(verifier);
    return ok;
}

static struct verification verification_of(const struct exchange *exchange,
                                           const struct search *search)
{
    return (struct verification){.trail.store = exchange->store,
                                 .target = search->target,
                                 .lane = search->lane,
                                 .now = exchange->now};
}

static bool answer_report(struct exchange *exchange, const struct search *search, struct error *err)
{
    struct report_scope scope = {verification_of(exchange, search), *search, .rows = -1};
    bool sound = false;
    return exchange_answer_text(exchange, "application/octet-stream",
                                report_html(&scope, &sound, err));
}

static bool report(struct exchange *exchange, struct error *err)
{
    return with_search(exchange, answer_report, err);
}

const struct route audit_routes[] = {
    {"/api/audit", ROLE_AUDITOR, NEEDS_STORE, .answer = list},
    {"/api/story", ROLE_AUDITOR, NEEDS_STORE, .answer = story},
    {"/api/export", ROLE_AUDITOR, NEEDS_STORE, .answer = export},
    {"/api/verify", ROLE_AUDITOR, NEEDS_STORE, .answer = verify},
    {"/api/report", ROLE_AUDITOR, NEEDS_STORE, .answer = report},
    {0},
};
