#include "eoio/cli/call.h"
#include "eoio/cli/columns.h"
#include "eoio/cli/output.h"
#include "eoio/core/moment.h"
#include "eoio/core/schedule.h"
#include "eoio/operate/lane_status.h"
#include "eoio/store/lease_board.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    SCREENFUL = 20
};

static void add_owned(struct buffer *line, const char *before, char *text)
{
    buffer_format(line, "%s%s", before, text);
    free(text);
}

static void print_fact(const char *name, struct buffer *line)
{
    output_line("  %-14s%s", name, line->data);
    buffer_free(line);
}

/* That polls have stopped comes first, since all else may be out of date then. The caller frees it.
 */
static char *verdict_of(const json_t *figures)
{
    static const char *const verdicts[] = {[STANDING_CLEAR] = "nothing is left",
                                           [STANDING_WAITS] = "waiting",
                                           [STANDING_NEEDS_PERSON] = "needs a person"};
    const char *polling = json_get_text(figures, "polling");
    enum standing standing = status_standing(figures);
    const char *held = json_get_flag(figures, "held") ? ", held" : "";
    if (!polling || text_equal(polling, "active"))
        return text_format("%s%s", verdicts[standing], held);
    return text_format("%s%s%s%s", text_equal(polling, "never") ? "never run" : "not polling",
                       standing ? ", " : "", standing ? verdicts[standing] : "", held);
}

static void print_headline(const char *subject, const json_t *figures)
{
    char *verdict = verdict_of(figures);
    bool working = json_get_flag(figures, "running") &&
                   text_equal(json_get_text(figures, "polling"), "active");
    output_line("%s: %s%s", subject, verdict, working ? " (a run is at work)" : "");
    free(verdict);
}

static void print_depths(const struct settings *job, const json_t *status)
{
    const json_t *queue = json_object_get(status, "queue");
    const json_t *dlq = json_object_get(status, "dlq");
    int64_t queued = json_get_number(queue, "entries");
    int64_t dead = json_get_number(dlq, "entries");
    output_line("  %-14s%" PRId64 " in %s", "queued", queued, json_get_text(queue, "name"));
    output_line("  %-14s%" PRId64 " in %s", "dead letters", dead, json_get_text(dlq, "name"));

    struct buffer line = {0};
    add_owned(&line, "", text_size((uint64_t)json_get_number(queue, "bytes")));
    if (job->max_bytes)
        add_owned(&line, " of ", text_size(job->max_bytes));
    if (job->max_entries)
        buffer_format(&line, ", %" PRId64 " of %" PRIu64 " entries",
                      job->next ? json_get_number(queue, "files") : queued + dead,
                      job->max_entries);
    print_fact("stored", &line);
}

static int64_t time_of(const char *text, int64_t now)
{
    struct error err = {0};
    int64_t time = now;
    moment_parse(text, now, &time, &err);
    error_clear(&err);
    return time;
}

static void add_age(struct buffer *line, const char *before, const char *text, int64_t now)
{
    add_owned(line, before, text_duration(now - time_of(text, now)));
    buffer_format(line, " ago (%.19sZ)", text);
}

static void print_deliveries(const json_t *figures, int64_t now)
{
    struct buffer line = {0};
    buffer_format(&line, "%" PRId64, json_get_number(figures, "delivered_total"));
    if (json_get_text(figures, "last_delivery"))
        add_age(&line, ", the last ", json_get_text(figures, "last_delivery"), now);
    print_fact("delivered", &line);

    buffer_format(&line, "%" PRId64 " in the last 24h", json_get_number(figures, "duplicates_24h"));
    print_fact("duplicates", &line);

    int64_t resent = json_get_number(figures, "resent_total");
    int64_t resends = json_get_number(figures, "resends");
    if (resent || resends)
        output_line("  %-14s%" PRId64 ", and %" PRId64 " to go", "resent", resent, resends);
}

static void print_hours(const struct settings *view, const json_t *figures, int64_t now)
{
    const json_t *hours = json_object_get(figures, "hours");
    if (!hours)
        return;
    bool open = json_get_flag(hours, "open");
    const char *change = json_get_text(hours, open ? "closes" : "opens");
    struct buffer line = {0};
    buffer_text(&line, open ? "open" : "closed");
    if (change)
        add_owned(&line, " until ", schedule_time_text(view->target.hours, time_of(change, now)));
    print_fact("hours", &line);
}

static void print_last_poll(const json_t *status, int64_t now)
{
    struct buffer line = {0};
    if (json_get_text(status, "last_poll"))
        add_age(&line, "", json_get_text(status, "last_poll"), now);
    else
        buffer_text(&line, "never");
    print_fact("last poll", &line);
}

static void add_process(struct buffer *line, const json_t *process, const char *difference)
{
    add_owned(line, "",
              holder_words(json_get_text(process, "command"), json_get_text(process, "host"),
                           json_get_number(process, "pid")));
    if (json_get_text(process, "since"))
        add_owned(line, " since ", text_format("%.19sZ", json_get_text(process, "since")));
    if (json_get_flag(process, "differs"))
        buffer_format(line, "; its job file differs from %s", difference);
}

static void print_holders(const json_t *status, int64_t now)
{
    const json_t *standby = json_object_get(status, "standby");
    const json_t *handover = json_object_get(status, "handover");
    struct buffer line = {0};
    if (!standby)
        return;
    if (json_object_get(status, "holder"))
        add_process(&line, json_object_get(status, "holder"), "this one");
    else
        buffer_text(&line, "none");
    print_fact("holder", &line);
    for (size_t i = 0; i < json_array_size(standby); i++) {
        add_process(&line, json_array_get(standby, i), "the holder's");
        print_fact(i ? "" : "standing by", &line);
    }
    if (!handover)
        return;
    add_age(&line, "", json_get_text(handover, "at"), now);
    buffer_format(&line, " from %s: %s", json_get_text(handover, "from"),
                  json_get_text(handover, "reason"));
    print_fact("last handover", &line);
}

static void print_files(const char *name, const json_t *files, const char *time_key, int64_t now)
{
    if (!files)
        return;
    struct buffer line = {0};
    buffer_format(&line, "%" PRId64, json_get_number(files, "files"));
    if (json_get_text(files, time_key)) {
        add_owned(&line, " with ", text_size((uint64_t)json_get_number(files, "bytes")));
        add_age(&line, ", the oldest from ", json_get_text(files, time_key), now);
    }
    print_fact(name, &line);
}

static const struct schedule *deadlines_of(const struct settings *job, const char *name)
{
    for (size_t i = 0; i < job->expectation_count; i++)
        if (text_equal(job->expectations[i].name, name))
            return job->expectations[i].by;
    return NULL;
}

/* In the zone of `by`, if there is one. */
static void put_minute(json_t *row, const char *key, const struct schedule *by, const char *time,
                       const char *none)
{
    char *text = !time ? text_copy(none)
                 : by  ? schedule_time_text(by, time_of(time, 0) / 60000 * 60000)
                       : text_format("%.16sZ", time);
    json_put_text(row, key, text);
    free(text);
}

static void print_expectations(const struct settings *job, const json_t *all, size_t limit)
{
    size_t count = json_array_size(all);
    struct columns table = {
        .indent = 2,
        .list = {{"expect", true},
                 {"lane", true},
                 {"expected by", false},
                 {"last arrival", false},
                 {"state", false}},
    };
    if (count)
        putchar('\n');
    for (size_t i = 0; i < count && i < limit; i++) {
        const json_t *one = json_array_get(all, i);
        json_t *row = json_object();
        json_put_text(row, "expect", json_get_text(one, "name"));
        json_put_text(row, "lane", json_get_text(one, "lane"));
        for (void *at = json_object_iter(row); at; at = json_object_iter_next(row, at))
            columns_show(&table, json_object_iter_key(at));
        const struct schedule *by = deadlines_of(job, json_get_text(one, "name"));
        put_minute(row, "expected by", by, json_get_text(one, "due"), NULL);
        put_minute(row, "last arrival", by, json_get_text(one, "last_arrival"), "never");
        json_put_text(row, "state", json_get_text(one, "state"));
        columns_add(&table, row);
    }
    columns_end(&table);
    if (table.rows < count)
        output_line("  (%zu of %zu shown; --all lists the rest)", table.rows, count);
}

static void print_lanes(const struct settings *job, json_t *lanes, size_t limit)
{
    size_t count = json_array_size(lanes);
    lane_status_sort(lanes);
    if (count)
        putchar('\n');
    struct columns table = {
        .indent = 2,
        .list = {{"lane", !settings_have_lanes(job)},
                 {"period", !pattern_has_periods(job->pattern)},
                 {"cycle", !job->order.wrap},
                 {"next", false},
                 {"entries", false},
                 {"state", false}},
    };
    for (size_t i = 0; i < count && table.rows < limit; i++) {
        json_t *lane = json_array_get(lanes, i);
        if (count <= limit || !text_equal(json_get_text(lane, "state"), "idle"))
            columns_add(&table, json_incref(lane));
    }
    columns_end(&table);
    if (table.rows < count)
        output_line("  (%zu of %zu lanes shown; --all lists the rest)", table.rows, count);
}

static void print_target(const struct settings *view, const json_t *status, const json_t *figures,
                         int64_t now, size_t limit)
{
    const char *name = settings_target_name(view);
    char *subject = text_format("Target %s", name);
    putchar('\n');
    print_headline(subject, figures);
    free(subject);
    output_line("  %-14s%s", "goes to", view->target.label);
    output_line("  %-14s%" PRId64, "queued",
                json_get_number(json_object_get(figures, "queue"), "entries"));
    output_line("  %-14s%" PRId64, "dead letters",
                json_get_number(json_object_get(figures, "dlq"), "entries"));
    print_deliveries(figures, now);
    print_hours(view, figures, now);

    const json_t *all = json_object_get(status, "lanes");
    json_t *lanes = json_array();
    for (size_t i = 0; i < json_array_size(all); i++)
        if (text_equal(json_get_text(json_array_get(all, i), "target"), name))
            json_array_append(lanes, json_array_get(all, i));
    print_lanes(view, lanes, limit);
    json_decref(lanes);
}

static void print_finding(const json_t *finding)
{
    output_line("%c %s", json_get_flag(finding, "needs_person") ? '!' : '-',
                json_get_text(finding, "message"));
    if (json_get_text(finding, "advice"))
        output_advice(4, json_get_text(finding, "advice"));
}

/* Returns how many more may be shown. */
static size_t print_findings(const json_t *findings, bool needs_person, size_t limit)
{
    for (size_t i = 0; i < json_array_size(findings) && limit; i++) {
        const json_t *finding = json_array_get(findings, i);
        if (json_get_flag(finding, "needs_person") != needs_person)
            continue;
        print_finding(finding);
        limit--;
    }
    return limit;
}

/* Unless `all` is set, long lists are cut to a screen, keeping what matters most. */
static void print_page(const struct settings *job, const json_t *status, int64_t now, bool all)
{
    if (!json_get_flag(status, "has_store")) {
        output_line("%s: this job has never run: there is no store in %s", job->name, job->state);
        print_findings(json_object_get(status, "findings"), true, SIZE_MAX);
        return;
    }
    size_t limit = all ? SIZE_MAX : SCREENFUL;
    const json_t *targets = json_object_get(status, "targets");
    json_t *findings = json_object_get(status, "findings");
    print_headline(job->name, status);
    if (text_equal(json_get_text(json_array_get(findings, 0), "kind"), "unpolled")) {
        print_finding(json_array_get(findings, 0));
        json_array_remove(findings, 0);
    }
    print_depths(job, status);
    if (!targets)
        print_deliveries(status, now);
    print_files("unsorted", json_object_get(status, "unsorted"), "since", now);
    print_files("archived", json_object_get(status, "archive"), "oldest", now);
    print_last_poll(status, now);
    print_holders(status, now);
    print_hours(job, status, now);
    print_expectations(job, json_object_get(status, "expectations"), limit);
    if (!targets)
        print_lanes(job, json_object_get(status, "lanes"), limit);
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *figures = json_array_get(targets, i);
        print_target(settings_of_target(job, json_get_text(figures, "target")), status, figures,
                     now, limit);
    }
    if (json_array_size(findings))
        putchar('\n');
    print_findings(findings, false, print_findings(findings, true, limit));
    if (json_array_size(findings) > limit)
        output_line("  (%zu more; --all lists them)", json_array_size(findings) - limit);
}

static void add_brief(struct columns *table, const json_t *status, int64_t now)
{
    json_t *row = json_object();
    char *verdict = verdict_of(status);
    int64_t since = status_time(status, "since");
    char *age = since ? text_duration(MAX((now - since) / 1000, 1) * 1000) : NULL;
    json_put_text(row, "job", json_get_text(status, "job"));
    json_put_text(row, "standing", verdict);
    json_object_set(row, "queued", json_object_get(json_object_get(status, "queue"), "entries"));
    json_object_set(row, "dead", json_object_get(json_object_get(status, "dlq"), "entries"));
    json_put_text(row, "for", age);
    json_put_text(row, "trouble", json_get_text(status, "trouble"));
    columns_add(table, row);
    free(age);
    free(verdict);
}

static void print_briefs(json_t *statuses, bool json)
{
    struct columns table = {.list = {{"job", false},
                                     {"standing", false},
                                     {"queued", false},
                                     {"dead", false},
                                     {"for", false},
                                     {"trouble", false}}};
    int64_t now = world_real.now(&world_real);
    status_sort(statuses);
    for (size_t i = 0; !json && i < json_array_size(statuses); i++)
        add_brief(&table, json_array_get(statuses, i), now);
    columns_end(&table);
    if (json)
        output_json(statuses);
}

static json_t *read_status(struct call *call, int64_t now)
{
    enum standing standing = STANDING_CLEAR;
    json_t *status = status_of_job(call->job, call->only, now, &standing);
    call_raise_standing(call, standing);
    return status;
}

/* A job file that cannot be read has its line too, so that no job is missing from the list. */
static json_t *read_brief(struct call *call, const char *path, struct error *err)
{
    if (!call_open(call, path, OPEN_JOB, err)) {
        json_t *failure = status_of_failure(path, err);
        call_report(call, err);
        return failure;
    }
    json_t *status = read_status(call, world_real.now(&world_real));
    json_object_del(status, "lanes");
    json_object_del(status, "findings");
    json_object_del(status, "expectations");
    return status;
}

static bool show_briefs(struct call *call, struct error *err)
{
    if (call_flag(call, "all"))
        return error_set(err, ERROR_USAGE, "--brief and --all exclude each other");
    json_t *statuses = json_array();
    for (size_t i = 0; i < call->count; i++)
        json_array_append_new(statuses, read_brief(call, call->arguments[i], err));
    print_briefs(statuses, call_flag(call, "json"));
    json_decref(statuses);
    return true;
}

static void show_status(struct call *call, struct output_array *array)
{
    int64_t now = world_real.now(&world_real);
    json_t *status = read_status(call, now);
    const char *error = json_get_text(status, "error");
    if (error) {
        fflush(stdout);
        log_advise(&call->log, LOG_ERROR, error, NULL);
    }
    if (call_flag(call, "json")) {
        output_array_add(array, status);
        return;
    }
    if (!error) {
        if (array->count++)
            putchar('\n');
        print_page(call->job, status, now, call_flag(call, "all"));
    }
    json_decref(status);
}

static bool status(struct call *call, struct error *err)
{
    if (call_flag(call, "brief"))
        return show_briefs(call, err);
    struct output_array array = {0};
    for (size_t i = 0; i < call->count; i++) {
        if (call_open(call, call->arguments[i], OPEN_JOB, err))
            show_status(call, &array);
        else
            call_report(call, err);
    }
    if (call_flag(call, "json"))
        output_array_end(&array);
    return true;
}

const struct command status_commands[] = {
    {.name = "status",
     .arguments = "JOB...",
     .summary = "Show what each lane waits for, since when, and what to do",
     .details =
         "It reads the store only, and is safe beside a run. If the job's polls have stopped,\n"
         "it says that first.\n\n"
         "Exit status: 0 nothing is left, 75 something waits and may go on by itself,\n"
         "1 a person is needed, 2 the call or a job file is wrong.",
     .options = {{"brief", NULL, "One line a job, the worst first"},
                 {"all", NULL, "List every lane and finding, however many there are"},
                 {"target", "NAME", command_target_help},
                 {"json", NULL, "Print an array with one object a job"}},
     .run = status},
    {0},
};
