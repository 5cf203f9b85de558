/* Searching the archive, and sending its files again. */

#include "eoio/base/memory.h"
#include "eoio/console/route.h"
#include "eoio/core/moment.h"
#include "eoio/operate/resend.h"

enum {
    PAGE = 100
};

/* It borrows from the exchange. */
static bool read_filter(const struct exchange *exchange, struct archive_filter *filter,
                        struct error *err)
{
    *filter = (struct archive_filter){.lane = exchange_text(exchange, "lane"),
                                      .period = exchange_text(exchange, "period"),
                                      .numbered = exchange_text(exchange, "from") != NULL};
    if (!filter->numbered && exchange_text(exchange, "through"))
        return error_set(err, ERROR_USAGE, "a range of numbers needs its first one");
    bool ok = exchange_seq(exchange, "from", &filter->from, err);
    filter->through = filter->from;
    return ok && exchange_seq(exchange, "through", &filter->through, err) &&
           exchange_number(exchange, "cycle", &filter->cycle, err) &&
           moment_span(exchange_text(exchange, "since"), exchange_text(exchange, "until"),
                       exchange->now, &filter->since, &filter->until, err);
}

struct page {
    const struct settings *view;
    int64_t skip;
    int64_t seen;
    json_t *files;
};

static bool is_past_end(const struct page *page)
{
    return page->seen - PAGE > page->skip;
}

static bool add_file(void *context, const struct archived *file)
{
    struct page *page = context;
    if (++page->seen > page->skip && !is_past_end(page))
        json_array_append_new(page->files, archive_describe(page->view, file));
    return !is_past_end(page);
}

static bool list(struct exchange *exchange, struct error *err)
{
    struct archive_filter filter;
    struct page page = {0};
    if (!read_filter(exchange, &filter, err) || !exchange_number(exchange, "skip", &page.skip, err))
        return false;
    filter.text = exchange_text(exchange, "text");
    struct selection views = {exchange->job, exchange->only, NULL};
    page.files = memory_must(json_array());
    bool ok = true;
    while (ok && !is_past_end(&page) && (page.view = selection_next(&views, page.view)))
        ok = archive_list(page.view, exchange->store, &filter, add_file, &page, err);
    json_int_t next = is_past_end(&page) ? page.skip + PAGE : 0;
    json_t *answer = memory_must(json_pack("{sosI}", "files", page.files, "next", next));
    return exchange_answer_json(exchange, answer) && ok;
}

static bool payload(struct exchange *exchange, struct error *err)
{
    struct archive_filter filter = {0};
    struct sink sink;
    return exchange_number(exchange, "entry", &filter.entry, err) &&
           (filter.entry || error_set(err, ERROR_USAGE, "entry is missing")) &&
           exchange_answer_spool(exchange, &sink, err) &&
           archive_export(exchange->job, exchange->only, exchange->store, &filter, &sink, err);
}

static bool make_plan(const struct exchange *exchange, struct resend *resend, struct error *err)
{
    struct archive_filter filter;
    *resend = (struct resend){0};
    return read_filter(exchange, &filter, err) &&
           resend_plan(resend, exchange->job, exchange->only, exchange->store, &filter, err);
}

/* Each resend of a file changes it, so one preview serves one resend. */
static struct digest fingerprint_of(const struct resend *resend)
{
    struct digester *digester = digester_new();
    digester_add(digester, &resend->omitted.count, sizeof resend->omitted.count);
    for (size_t i = 0; i < resend->count; i++) {
        const int64_t facts[] = {resend->files[i].entry, resend->files[i].resent};
        digester_add(digester, facts, sizeof facts);
    }
    struct digest digest = digester_result(digester);
    digester_free(digester);
    return digest;
}

static json_t *describe_plan(const struct resend *resend)
{
    json_t *files = memory_must(json_array());
    json_t *omitted = memory_must(json_array());
    for (size_t i = 0; i < resend->count && i < PAGE; i++)
        json_array_append_new(files, archive_describe(resend->view, &resend->files[i]));
    for (size_t i = 0; i < resend->omitted.count; i++)
        json_array_append_new(omitted, json_bytes(resend->omitted.items[i]));
    json_t *plan = memory_must(json_pack("{soso}", "files", files, "omitted", omitted));
    json_put_number(plan, "count", (int64_t)resend->count);
    json_put_number(plan, "bytes", (int64_t)resend->bytes);
    json_put_text(plan, "plan", fingerprint_of(resend).hex);
    return plan;
}

static bool preview(struct exchange *exchange, struct error *err)
{
    struct resend resend;
    bool ok =
        make_plan(exchange, &resend, err) && exchange_answer_json(exchange, describe_plan(&resend));
    resend_free(&resend);
    return ok;
}

bool archive_routes_resend(const struct desk *desk, const struct exchange *exchange, json_t *answer,
                           struct error *err)
{
    struct resend resend;
    bool ok = make_plan(exchange, &resend, err) &&
              (text_equal(exchange_text(exchange, "plan"), fingerprint_of(&resend).hex) ||
               error_set(err, ERROR_FAILED,
                         "nothing is resent: these are not the files of the preview. Preview it "
                         "again")) &&
              resend_queue(desk, &resend, true, err);
    json_put_number(answer, "count", (int64_t)resend.count);
    resend_free(&resend);
    return ok;
}

const struct route archive_routes[] = {
    {"/api/archive", ROLE_AUDITOR, NEEDS_STORE, .answer = list},
    {"/api/archived", ROLE_AUDITOR, NEEDS_STORE, .answer = payload},
    {"/api/resend", ROLE_AUDITOR, NEEDS_STORE, .answer = preview},
    {0},
};
