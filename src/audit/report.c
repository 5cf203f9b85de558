#include "eoio/audit/report.h"

#include "eoio/audit/gaps.h"
#include "eoio/audit/plot.h"
#include "eoio/audit/words.h"
#include "eoio/base/embed.h"
#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/base/text.h"
#include "eoio/core/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

EMBED_TEXT(report_style, "src/audit/report.css");

enum list {
    LIST_MATCHES,
    LIST_DELIVERIES,
    LIST_DECISIONS,
    LIST_RESENDS,
    LIST_SKIPS,
    LIST_GAPS,
    LIST_DUPLICATES,
    LIST_DEAD,
    LIST_UNUSUAL,
    LIST_CONFIRMED,
    LIST_INTERRUPTIONS,
    LIST_SETTINGS,
    LIST_COUNT,
};

enum {
    MOST_COLUMNS = 7
};

static const struct {
    const char *title;
    const char *columns[MOST_COLUMNS + 1];
} headings[LIST_COUNT] = {
    [LIST_MATCHES] = {"Records found", {"Record", "Time", "Lane", "File", "What", "Who", "Why"}},
    [LIST_DELIVERIES] = {"Deliveries",
                         {"Record", "Time", "Number", "File", "Bytes", "SHA-256", "What"}},
    [LIST_DECISIONS] = {"Manual decisions",
                        {"Record", "Time", "Lane", "File", "What", "Who", "Why"}},
    [LIST_RESENDS] = {"Files resent", {"Record", "Time", "Lane", "File", "What", "Why"}},
    [LIST_SKIPS] = {"Skipped numbers", {"Record", "Time", "Lane", "What", "Who", "Why"}},
    [LIST_GAPS] = {"Gaps that held a lane", {"Since", "Lane", "Missing", "Waited", "Outcome"}},
    [LIST_DUPLICATES] = {"Duplicates", {"Record", "Time", "Lane", "File", "What"}},
    [LIST_DEAD] = {"Dead letters", {"Record", "Time", "Lane", "File", "What"}},
    [LIST_UNUSUAL] = {"Deliveries out of order or inferred",
                      {"Record", "Time", "Lane", "File", "What"}},
    [LIST_CONFIRMED] = {"Deliveries that only a person confirmed",
                        {"Record", "Time", "Lane", "File", "Who", "Why"}},
    [LIST_INTERRUPTIONS] = {"Stops, handovers and missed files",
                            {"Record", "Time", "Lane", "What"}},
    [LIST_SETTINGS] = {"Settings", {"Record", "Time", "What"}},
};

struct report {
    const struct report_scope *scope;
    struct verifier *verifier;
    struct wording *wording;
    struct table targets; /* By name. */
    int64_t began;
    int64_t time; /* Of the latest record. */
    struct plot plot;
    struct buffer rows[LIST_COUNT];
    int64_t counts[LIST_COUNT];
};

struct report_target {
    struct report *report;
    char *name;
    struct gaps *gaps;
    struct ranks ranks;
};

/* <TAG>text</TAG>, where `tag` may carry attributes and `text` is any bytes or NULL. */
static void add_element(struct buffer *out, const char *tag, const char *text)
{
    char *shown = text_printable(text ? text : "");
    buffer_format(out, "<%s>", tag);
    for (const char *at = shown; *at;) {
        size_t plain = strcspn(at, "&<>");
        buffer_add(out, at, plain);
        at += plain;
        if (*at)
            buffer_format(out, "&#%d;", *at++);
    }
    buffer_format(out, "</%.*s>", (int)strcspn(tag, " "), tag);
    free(shown);
}

static bool overlaps(const struct report *report, int64_t from, int64_t to)
{
    const struct search *search = &report->scope->search;
    return to >= search->since && (!search->until || from < search->until);
}

static int64_t most_rows(const struct report *report, enum list list)
{
    int64_t rows = report->scope->rows;
    return rows >= 0 ? rows : list == LIST_DELIVERIES ? INT64_MAX : REPORT_ROWS;
}

/* Counts a row, and says whether there is room to show it. */
static bool admit(struct report *report, enum list list)
{
    return report->counts[list]++ < most_rows(report, list);
}

static bool has_list(const struct report *report, enum list list)
{
    const struct search *search = &report->scope->search;
    if (list == LIST_DELIVERIES)
        return verifier_verdict(report->verifier)->lane;
    return list != LIST_MATCHES || search->text || search->event;
}

/* Releases `cells`, an object with a text under each column's name. */
static void add_row(struct report *report, enum list list, json_t *cells)
{
    struct buffer *out = &report->rows[list];
    buffer_text(out, "<tr>");
    for (const char *const *column = headings[list].columns; *column; column++) {
        char *tag = text_format("td class=%s", *column);
        add_element(out, tag, json_get_text(cells, *column));
        free(tag);
    }
    buffer_text(out, "</tr>\n");
    json_decref(cells);
}

static void put_owned(json_t *cells, const char *column, char *text)
{
    json_put_text(cells, column, text);
    free(text);
}

static void list_record(struct report *report, enum list list, const json_t *record)
{
    if (!has_list(report, list) || !admit(report, list))
        return;
    const char *user = json_get_text(record, "user");
    struct position position;
    json_t *cells = memory_must(json_object());
    put_owned(cells, "Record", text_format("%" PRId64, json_get_number(record, "n")));
    json_put_text(cells, "Time", json_get_text(record, "time"));
    json_put_text(cells, "Lane", json_get_text(record, "lane"));
    json_put_text(cells, "File", json_get_text(record, "file"));
    put_owned(cells, "What", words_event(record));
    json_put_text(cells, "Who", user ? user : "eoio");
    json_put_text(cells, "Why", json_get_text(record, "reason"));
    if (list == LIST_DELIVERIES && record_get_position(record, &position)) {
        put_owned(cells, "Number", position_text(&position));
        put_owned(cells, "Bytes", text_format("%" PRId64, json_get_number(record, "size")));
        json_put_text(cells, "SHA-256", json_get_text(record, "sha256"));
    }
    add_row(report, list, cells);
}

static bool has_words(const struct wording *wording, json_t *cells)
{
    bool has = false;
    for (void *at = json_object_iter(cells); at && !has; at = json_object_iter_next(cells, at))
        has = wording_is_in(wording, json_string_value(json_object_iter_value(at)));
    return has;
}

static json_t *gap_cells(const struct report_target *target, const struct gap *gap)
{
    bool older = gap->since == verifier_verdict(target->report->verifier)->pruned_latest;
    char *since = text_time(gap->since);
    char *waited = text_duration(MAX(gap->until - gap->since, 0));
    json_t *cells = memory_must(json_object());
    put_owned(cells, "Since", text_format("%s%s", since, older ? " or before" : ""));
    json_put_text(cells, "Lane", gap->lane);
    put_owned(cells, "Missing", position_range_text(&gap->from, &gap->through));
    if (gap->until)
        put_owned(cells, "Waited", text_format("%s%s", waited, older ? " or more" : ""));
    put_owned(cells, "Outcome",
              text_equal(target->name, "main")
                  ? text_copy(gap->outcome)
                  : text_format("%s, for target %s", gap->outcome, target->name));
    free(waited);
    free(since);
    return cells;
}

static void list_gap(void *context, const struct gap *gap)
{
    const struct report_target *target = context;
    struct report *report = target->report;
    if (report->scope->search.event ||
        !overlaps(report, gap->since, gap->until ? MAX(gap->until, gap->since) : INT64_MAX))
        return;
    bool shown = report->counts[LIST_GAPS] < most_rows(report, LIST_GAPS);
    json_t *cells = shown || report->wording ? gap_cells(target, gap) : NULL;
    if ((!report->wording || has_words(report->wording, cells)) && admit(report, LIST_GAPS))
        add_row(report, LIST_GAPS, json_incref(cells));
    json_decref(cells);
}

/* A resend of many files is one decision. */
static bool continues_request(const json_t *record)
{
    return json_get_number(record, "request") &&
           json_get_number(record, "request") != json_get_number(record, "entry");
}

static void sort_record(struct report *report, const json_t *record)
{
    const char *event = json_get_text(record, "event");
    bool by_person = json_get_text(record, "user");
    bool arrival = text_equal(event, "delivered") || text_equal(event, "resent");
    list_record(report, LIST_MATCHES, record);
    if (arrival)
        list_record(report, LIST_DELIVERIES, record);
    if (by_person && !arrival && !continues_request(record))
        list_record(report, LIST_DECISIONS, record);
    if (text_equal(event, "resent"))
        list_record(report, LIST_RESENDS, record);
    if (text_equal(event, "skipped"))
        list_record(report, LIST_SKIPS, record);
    if (text_equal(event, "duplicate"))
        list_record(report, LIST_DUPLICATES, record);
    if (text_equal(event, "dead"))
        list_record(report, LIST_DEAD, record);
    if (text_equal(event, "config") || text_equal(event, "target_removed") ||
        (text_equal(event, "target_added") && !json_object_get(record, "seq")))
        list_record(report, LIST_SETTINGS, record);
    if (arrival && (json_get_flag(record, "out_of_order") || json_get_flag(record, "inferred")))
        list_record(report, LIST_UNUSUAL, record);
    if (arrival && by_person)
        list_record(report, LIST_CONFIRMED, record);
    if ((text_equal(event, "held") && !by_person) || text_equal(event, "handover") ||
        text_equal(event, "owner-mark") || text_equal(event, "missed"))
        list_record(report, LIST_INTERRUPTIONS, record);
}

static struct report_target *target_of(struct report *report, const char *name)
{
    struct report_target *target = table_get(&report->targets, name);
    if (!target) {
        target = memory_new(1, sizeof *target);
        *target =
            (struct report_target){report, text_copy(name), .gaps = gaps_new(list_gap, target)};
        table_put(&report->targets, name, target);
    }
    return target;
}

static void finish_target(void *context, void *value)
{
    (void)context;
    struct report_target *target = value;
    gaps_finish(target->gaps);
    ranks_free(&target->ranks);
    free(target->name);
}

static bool is_sought(const struct report *report, const json_t *record, int64_t time)
{
    const char *event = report->scope->search.event;
    return overlaps(report, time, time) &&
           (!event || text_equal(event, json_get_text(record, "event"))) &&
           wording_fits(report->wording, record);
}

static void observe(void *context, const json_t *record)
{
    struct report *report = context;
    const struct verdict *verdict = verifier_verdict(report->verifier);
    const struct report_scope *scope = report->scope;
    bool of_checkpoint = record_is_checkpoint(record, NULL);
    bool of_other = verdict->only && !text_equal(verdict->only, record_target(record));
    /* A search finds these few old records, but they are no basis for the other lists. */
    if (json_get_flag(record, "kept")) {
        if (!of_other && is_sought(report, record, record_time(record)))
            list_record(report, LIST_MATCHES, record);
        return;
    }
    /* A record whose time cannot be read counts as of the one before. */
    int64_t time = of_checkpoint ? verdict->pruned_latest : record_time(record);
    report->time = time ? time : report->time;
    if (!report->began && !of_checkpoint)
        report->began = report->time;
    if (of_other)
        return;
    struct report_target *target = target_of(report, record_target(record));
    bool in_time = !of_checkpoint && overlaps(report, report->time, report->time);
    struct plot_point point;
    gaps_take(target->gaps, record, report->time);
    if ((scope->verification.target || text_equal(target->name, "main")) &&
        ranks_take(&target->ranks, record, &point) && in_time)
        plot_add(&report->plot, point, json_get_flag(record, "out_of_order"));
    if (!of_checkpoint && is_sought(report, record, report->time))
        sort_record(report, record);
}

static const char *headline(const struct verdict *verdict)
{
    if (verdict->broken)
        return "Failed: the log is not as it was written.";
    if (verdict->fault_count && verdict->first_kind == FAULT_IN_INVENTORY)
        return "Failed: the store does not agree with its log.";
    if (verdict->fault_count)
        return "Failed: the log does not pass its checks.";
    if (verdict->out_of_order)
        return "Verified, with deliveries that went out of order by decision.";
    if (!verdict_is_plain(verdict))
        return "Verified, with exceptions that rest on people's decisions.";
    if (!verdict->delivered)
        return "Verified. These records hold no delivery.";
    if (verdict->pruned_latest)
        return "Verified: since the pruned records, every delivery happened once and in order.";
    if (verdict->resent)
        return "Verified: every delivery happened once and in order, and every resend on request.";
    return "Verified: every delivery happened once and in order.";
}

static void write_verdict(const struct verdict *verdict, struct buffer *out)
{
    const char *mood = verdict_is_plain(verdict) ? "sound" : "qualified";
    struct texts notes = verdict_notes(verdict);
    char *summary = verdict_summary(verdict);
    buffer_format(out, "<section class='verdict %s'>", verdict->fault_count ? "failed" : mood);
    add_element(out, "h2", headline(verdict));
    for (size_t i = 0; i < verdict->faults.count; i++)
        add_element(out, "p class=fault", verdict->faults.items[i]);
    if (verdict->fault_count > VERDICT_FAULT_LIMIT)
        buffer_format(out, "<p>These are the first of %" PRId64 " faults.</p>",
                      verdict->fault_count);
    add_element(out, "p", summary);
    for (size_t i = 0; i < notes.count; i++)
        add_element(out, "p", notes.items[i]);
    texts_free(&notes);
    if (verdict->broken)
        add_element(out, "p", "This page covers only the records before the break.");
    else if (!verdict->sealed && !verdict->fault_count)
        add_element(
            out, "p class=note",
            verdict->lane
                ? "No signature was checked for this page. The proof is the signed extract."
                : "No seal was checked. Without one, a log whose end was cut off, or that was "
                  "rewritten as a whole, passes too.");
    buffer_text(out, "</section>\n");
    free(summary);
}

static void write_fact(struct buffer *out, const char *name, char *value)
{
    add_element(out, "dt", name);
    add_element(out, "dd", value);
    free(value);
}

static void write_facts(const struct report *report, const struct verdict *verdict,
                        struct buffer *out)
{
    const struct search *search = &report->scope->search;
    buffer_text(out, "<dl>");
    if (report->began) {
        write_fact(out, "First record", text_time(report->began));
        write_fact(out, "Last record", text_time(report->time));
    }
    if (!verdict->broken)
        write_fact(out, "Its SHA-256", text_copy(verdict->head.hex));
    if (verdict->lane)
        write_fact(out, "To check its extract",
                   text_copy("eoio audit verify --file EXTRACT --public-key KEY"));
    else
        write_fact(out, "Lanes", text_format("%" PRId64, verdict->lanes));
    if (search->event)
        write_fact(out, "Lists only the event", text_copy(search->event));
    if (search->text)
        write_fact(out, "Lists only rows with", text_copy(search->text));
    if (verdict->target_count > 1)
        write_fact(out, "Plot", text_copy("The main target"));
    if (search->since)
        write_fact(out, "Plot and lists from", text_time(search->since));
    if (search->until)
        write_fact(out, "Plot and lists before", text_time(search->until));
    write_fact(out, "Report made", text_time(report->scope->verification.now));
    buffer_text(out, "</dl>\n");
}

static void write_list(const struct report *report, enum list list, struct buffer *out)
{
    int64_t count = report->counts[list];
    buffer_format(out, "<h2>%s <small>%" PRId64 "</small></h2>\n", headings[list].title, count);
    if (!count)
        return;
    if (count > most_rows(report, list))
        buffer_format(out,
                      "<p class=fault>Only the first %" PRId64 " are listed. For all, use --rows "
                      "%" PRId64 ", or a shorter time with --since and --until.</p>",
                      most_rows(report, list), count);
    buffer_text(out, "<div class=list><table><thead><tr>");
    for (const char *const *column = headings[list].columns; *column; column++)
        add_element(out, "th", *column);
    buffer_text(out, "</tr></thead><tbody>\n");
    buffer_add(out, report->rows[list].data, report->rows[list].size);
    buffer_text(out, "</tbody></table></div>\n");
}

static char *write_page(const struct report *report, const struct verdict *verdict)
{
    struct buffer out = {0};
    char *title = text_format("Audit report: %s%s%s", verdict->job ? verdict->job : "unknown job",
                              verdict->lane ? ", lane " : "", verdict->lane ? verdict->lane : "");
    buffer_format(&out,
                  "<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>\n"
                  "<meta name=viewport content='width=device-width, initial-scale=1'>\n"
                  "<meta http-equiv=Content-Security-Policy "
                  "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<style>%s</style>",
                  report_style);
    add_element(&out, "title", title);
    buffer_text(&out, "</head>\n<body>");
    add_element(&out, "h1", title);
    write_verdict(verdict, &out);
    write_facts(report, verdict, &out);
    plot_draw(&report->plot, &out);
    for (enum list list = 0; list < LIST_COUNT; list++)
        if (has_list(report, list))
            write_list(report, list, &out);
    buffer_text(&out, "<footer>Made by eoio " EOIO_VERSION " from the audit log alone. "
                      "Times are UTC.</footer></body></html>\n");
    free(title);
    return buffer_take(&out);
}

char *report_html(const struct report_scope *scope, bool *sound, struct error *err)
{
    struct report *report = memory_new(1, sizeof *report);
    report->scope = scope;
    report->wording = wording_new(scope->search.text);
    bool ok = verification_run(&scope->verification, observe, report, &report->verifier, err);
    table_each(&report->targets, finish_target, NULL);
    table_free(&report->targets, free);

    *sound = !verifier_verdict(report->verifier)->fault_count;
    char *page = ok ? write_page(report, verifier_verdict(report->verifier)) : NULL;
    verifier_free(report->verifier);
    wording_free(report->wording);
    for (enum list list = 0; list < LIST_COUNT; list++)
        buffer_free(&report->rows[list]);
    free(report);
    return page;
}
