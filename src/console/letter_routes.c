/* Looking at dead letters. */

#include "eoio/base/memory.h"
#include "eoio/console/route.h"
#include "eoio/core/trigger.h"
#include "eoio/operate/letters.h"
#include "eoio/store/queue.h"
#include "eoio/store/receipts.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    PAGE = 100,
    PREVIEW_LIMIT = 256 * 1024,
};

bool letter_routes_filter(const struct exchange *exchange, struct letter_filter *filter,
                          struct error *err)
{
    const char *reason = exchange_text(exchange, "cause");
    *filter = (struct letter_filter){exchange_text(exchange, "text"),
                                     reason ? dead_reason_named(reason) : DEAD_NONE};
    return !reason || filter->reason ||
           error_set(err, ERROR_USAGE, "no dead letter has the reason \"%s\"", reason);
}

/* The first letters by id, of all targets, and one more. */
struct page {
    int64_t after;
    struct letter_filter filter;
    const struct settings *view;
    json_t *letters;
    size_t place;    /* No further letter of this target belongs before it. */
    int64_t total;   /* That match, on any page, ... */
    int64_t refused; /* ... and of those, how many a retry of all takes, ... */
    int64_t passed;  /* ... and sends out of order. */
};

static bool is_passed(const struct entry *letter)
{
    return letter->parked || letter->out_of_order;
}

static bool add_letter(void *context, const struct entry *letter)
{
    struct page *page = context;
    if (!selection_matches(&page->filter, page->view, letter))
        return true;
    page->total++;
    page->refused += selection_is_refused(letter);
    page->passed += selection_is_refused(letter) && is_passed(letter) && !letter->resent;
    if (letter->id <= page->after)
        return true;
    while (page->place < json_array_size(page->letters) &&
           json_get_number(json_array_get(page->letters, page->place), "id") < letter->id)
        page->place++;
    if (page->place > PAGE)
        return true;
    json_array_insert_new(page->letters, page->place,
                          selection_describe_letter(page->view, letter));
    json_array_remove(page->letters, PAGE + 1);
    return true;
}

static bool list(struct exchange *exchange, struct error *err)
{
    struct page page = {0};
    if (!exchange_number(exchange, "after", &page.after, err) ||
        !letter_routes_filter(exchange, &page.filter, err))
        return false;
    struct selection selection = exchange_selection(exchange);
    page.letters = memory_must(json_array());
    store_view(exchange->store);
    for (; (page.view = selection_next(&selection, page.view)); page.place = 0)
        queue_each_dead(exchange->store, add_letter, &page);
    bool more = json_array_remove(page.letters, PAGE) == 0;
    json_t *answer = memory_must(json_pack("{sosb}", "letters", page.letters, "more", more));
    struct premise all = {.kind = PREMISE_LETTERS, .filter = page.filter};
    json_put_number(answer, "total", page.total);
    json_put_number(answer, "refused", page.refused);
    json_put_number(answer, "passed", page.passed);
    json_put_text(answer, "version", premise_version(&all, &selection, exchange->now).text);
    return exchange_answer_json(exchange, answer) && store_end(exchange->store, err);
}

static bool is_repeat(struct store *store, const struct entry *letter)
{
    struct receipt original = {0};
    bool known = (letter->reason == DEAD_LATE || letter->reason == DEAD_CONFLICT) &&
                 receipts_recall_same(store, letter, &original);
    receipt_free(&original);
    return known;
}

static json_t *describe(const struct settings *view, struct store *store,
                        const struct entry *letter)
{
    json_t *description = selection_describe_letter(view, letter);
    json_put_flag(description, "passed", is_passed(letter));
    json_put_flag(description, "repeat", is_repeat(store, letter));
    json_put_flag(description, "maybe_sent", letter->maybe_sent);
    json_put_flag(description, "vanished", letter->vanished);
    json_put_flag(description, "unsorted", letter->unsorted);
    if (trigger_is_owed(letter))
        json_put_flag(description, "trigger_owed", true);
    return description;
}

static bool show(struct exchange *exchange, struct error *err)
{
    int64_t id = 0;
    struct entry entry = {0};
    if (!exchange_number(exchange, "id", &id, err))
        return false;
    struct selection selection = exchange_selection(exchange);
    store_view(exchange->store);
    const struct settings *view = selection_find_entry(&selection, id, &entry);
    bool found = view && entry.state == ENTRY_DEAD &&
                 exchange_answer_json(exchange, describe(view, exchange->store, &entry));
    entry_free(&entry);
    return store_end(exchange->store, err) &&
           (found || error_set(err, ERROR_NOT_FOUND, "entry %" PRId64 " is no dead letter", id));
}

static bool payload(struct exchange *exchange, struct error *err)
{
    int64_t id = 0;
    struct sink sink;
    return exchange_number(exchange, "id", &id, err) &&
           exchange_answer_spool(exchange, &sink, err) &&
           letters_export(exchange->job, exchange->store, id, &sink, err);
}

static bool keep_start(void *context, const void *bytes, size_t size, struct error *err)
{
    struct buffer *start = context;
    size_t room = PREVIEW_LIMIT - start->size;
    buffer_add(start, bytes, MIN(size, room));
    return size <= room || error_set(err, ERROR_STOPPED, "the preview is full");
}

static bool preview(struct exchange *exchange, struct error *err)
{
    int64_t id = 0;
    struct sink sink = {keep_start, &exchange->answer};
    exchange->type = "application/octet-stream";
    return exchange_number(exchange, "id", &id, err) &&
           (letters_export(exchange->job, exchange->store, id, &sink, err) ||
            err->kind == ERROR_STOPPED);
}

const struct route letter_routes[] = {
    {"/api/letters", ROLE_AUDITOR, NEEDS_STORE, .answer = list},
    {"/api/letter", ROLE_AUDITOR, NEEDS_STORE, .answer = show},
    {"/api/payload", ROLE_AUDITOR, NEEDS_STORE, .answer = payload},
    {"/api/preview", ROLE_AUDITOR, NEEDS_STORE, .answer = preview},
    {0},
};
