#include "eoio/audit/search.h"
#include "eoio/base/memory.h"
#include "eoio/cli/call.h"
#include "eoio/cli/columns.h"
#include "eoio/cli/output.h"
#include "eoio/core/moment.h"
#include "eoio/findings/survey.h"
#include "eoio/operate/letters.h"
#include "eoio/store/queue.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct listing {
    enum dead_reason reason; /* DEAD_NONE: any. */
    char *lane;              /* NULL: any. */
    int64_t since;
    int64_t until;

    const struct settings *view;
    bool json;
    struct columns table;
    struct output_array array;
};

static bool is_wanted(const struct listing *listing, const struct entry *letter)
{
    return (!listing->reason || letter->reason == listing->reason) &&
           (!listing->lane || text_equal(letter->lane, listing->lane)) &&
           letter->changed >= listing->since && letter->changed < listing->until;
}

static bool list_letter(void *context, const struct entry *letter)
{
    struct listing *listing = context;
    if (!is_wanted(listing, letter))
        return true;
    json_t *row = selection_describe_letter(listing->view, letter);
    json_put_text(row, "job", listing->view->name);
    if (listing->json)
        output_array_add(&listing->array, row);
    else
        columns_add(&listing->table, row);
    return output_works();
}

static bool list_job(struct call *call, const char *path, struct listing *listing,
                     struct error *err)
{
    if (!call_open(call, path, OPEN_IF_THERE, err))
        return false;
    if (!call->store)
        return true;
    struct selection selection = call_selection(call);
    if (call->job->next)
        columns_show(&listing->table, "target");
    store_view(call->store);
    while ((listing->view = selection_next(&selection, listing->view)))
        queue_each_dead(call->store, list_letter, listing);
    return store_end(call->store, err);
}

static bool list(struct call *call, struct error *err)
{
    const char *reason = call_option(call, "reason");
    const char *lane = call_option(call, "lane");
    struct listing listing = {
        .reason = reason ? dead_reason_named(reason) : DEAD_NONE,
        .until = TIME_NEVER,
        .json = call_flag(call, "json"),
        .table.list = {{"job", call->count == 1},
                       {"target", true},
                       {"id", false},
                       {"reason", false},
                       {"attempts", false},
                       {"time", false},
                       {"file", false},
                       {"error", false}},
    };
    if (!moment_span(call_option(call, "since"), call_option(call, "until"),
                     world_real.now(&world_real), &listing.since, &listing.until, err))
        return false;
    listing.lane = lane ? pattern_fold(lane) : NULL;
    for (size_t i = 0; i < call->count; i++)
        if (!list_job(call, call->arguments[i], &listing, err))
            call_report(call, err);
    free(listing.lane);

    columns_end(&listing.table);
    bool filtered = reason || lane || call->only || listing.since || listing.until != TIME_NEVER;
    if (call->count > 1)
        call->log.job = NULL;
    if (listing.json)
        output_array_end(&listing.array);
    else if (!listing.table.rows && call->status == EXIT_CLEAR)
        log_say(&call->log, LOG_INFO, "no dead letters%s", filtered ? " match" : "");
    return true;
}

static bool add_record(void *history, int64_t n, const char *line)
{
    (void)n;
    json_array_append_new(history, json_loads(line, 0, NULL));
    return true;
}

static void take_advice(void *page, const struct finding *finding)
{
    if (finding->letter && finding->letter->id == json_get_number(page, "id"))
        json_put_text(page, "advice", finding->advice);
}

static json_t *describe(const struct settings *view, struct store *store,
                        const struct entry *letter)
{
    const struct settings *job = settings_main(view);
    json_t *page = selection_describe_letter(view, letter);
    json_t *history = memory_must(json_array());
    json_put_text(page, "job", job->name);
    store_select_target(store, NULL);
    survey_take(job, store, world_real.now(&world_real), take_advice, page);
    search_each(store, &(struct search){.entry = letter->id}, (struct journal_filter){0},
                add_record, history);
    json_object_set_new(page, "history", history);
    return page;
}

/* selection_describe_letter(), with job, advice, and history: its audit records, oldest first. */
static json_t *read_page(const struct settings *job, struct store *store, int64_t id,
                         struct error *err)
{
    struct entry letter = {0};
    store_view(store);
    const struct settings *view =
        selection_find_entry(&(struct selection){job, NULL, store}, id, &letter);
    json_t *page = view && letter.state == ENTRY_DEAD ? describe(view, store, &letter) : NULL;
    if (!store_end(store, err)) {
        json_decref(page);
        page = NULL;
    } else if (!view) {
        error_set(err, ERROR_NOT_FOUND, "there is no dead letter %" PRId64, id);
    } else if (!page) {
        error_set(err, ERROR_NOT_FOUND, "entry %" PRId64 " (%s) is %s, and not a dead letter", id,
                  letter.file, entry_state_name(letter.state));
    }
    entry_free(&letter);
    return page;
}

static void print_history(const json_t *history)
{
    struct columns table = {
        .indent = 2,
        .list = {{"time", false}, {"event", false}, {"attempt", false}, {"detail", false}},
    };
    for (size_t i = 0; i < json_array_size(history); i++) {
        static const char *const keys[] = {"user", "reason", "error"};
        json_t *row = memory_must(json_copy(json_array_get(history, i)));
        struct buffer detail = {0};
        for (size_t k = 0; k < COUNT_OF(keys); k++)
            if (json_get_text(row, keys[k]))
                buffer_format(&detail, "%s%s", detail.size ? ": " : "",
                              json_get_text(row, keys[k]));
        json_put_text(row, "detail", detail.data);
        buffer_free(&detail);
        columns_add(&table, row);
    }
    columns_end(&table);
}

/* A receiver's words often run over several lines. */
static void print_lines(const char *key, const char *text)
{
    for (; *text; key = "") {
        size_t size = strcspn(text, "\r\n");
        output_line("  %-10s%.*s", key, (int)size, text);
        text += size + strspn(text + size, "\r\n");
    }
}

static void print_page(const json_t *page)
{
    static const char *const keys[] = {"file",   "target", "lane",     "period", "seq",    "size",
                                       "sha256", "reason", "attempts", "time",   "version"};
    output_line("%s: dead letter %" PRId64, json_get_text(page, "job"),
                json_get_number(page, "id"));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *value = json_object_get(page, keys[i]);
        if (json_is_integer(value))
            output_line("  %-10s%" JSON_INTEGER_FORMAT, keys[i], json_integer_value(value));
        else if (json_string_length(value))
            output_line("  %-10s%s", keys[i], json_string_value(value));
    }
    if (json_get_text(page, "error"))
        print_lines("error", json_get_text(page, "error"));
    putchar('\n');
    print_history(json_object_get(page, "history"));
    if (json_get_text(page, "advice")) {
        putchar('\n');
        output_advice(0, json_get_text(page, "advice"));
    }
}

static bool show(struct call *call, struct error *err)
{
    int64_t id = 0;
    if (!call_id(call, 1, &id, err) || !call_open(call, call->arguments[0], OPEN_EXISTING, err))
        return false;
    json_t *page = read_page(call->job, call->store, id, err);
    if (!page)
        return false;
    if (call_flag(call, "json"))
        output_json(page);
    else
        print_page(page);
    json_decref(page);
    return true;
}

static bool export(struct call *call, struct error *err)
{
    int64_t id = 0;
    if (!call_id(call, 1, &id, err) || !call_open(call, call->arguments[0], OPEN_EXISTING, err))
        return false;
    struct screen screen = {0};
    struct sink sink = output_screen(&screen);
    bool ok = letters_export(call->job, call->store, id, &sink, err);
    output_screen_end(&screen, &call->log);
    return ok;
}

const struct command dlq_commands[] = {
    {.name = "dlq list",
     .arguments = "JOB...",
     .summary = "List the dead letters",
     .details = "A TIME is a date (2026-12-31), a time (2026-12-31T09:12:00Z; UTC unless it names\n"
                "a zone) or a duration ago (2h).",
     .options = {{"reason", "rejected|exhausted|invalid|incomplete|in-doubt|conflict|late",
                  "Only those with this reason"},
                 {"lane", "LANE", "Only those of this lane"},
                 {"target", "NAME", command_target_help},
                 {"since", "TIME", "Only those that died at this time or later"},
                 {"until", "TIME", "Only those that died before this time"},
                 {"json", NULL, "Print an array"}},
     .run = list},
    {.name = "dlq show",
     .arguments = "JOB ID",
     .summary = "Show a dead letter, with every attempt and what to do",
     .options = {{"json", NULL, "Print an object"}},
     .run = show},
    {.name = "dlq export",
     .arguments = "JOB ID",
     .summary = "Print the payload of a stored or set-aside entry",
     .details = "A file or pipe gets the exact bytes. A terminal gets control bytes as \\xNN.",
     .run = export},
    {0},
};
