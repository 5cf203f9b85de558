#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/cli/jobs.h"
#include "eoio/cli/output.h"
#include "eoio/core/moment.h"
#include "eoio/operate/decide.h"
#include "eoio/operate/status.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static const int64_t default_wait = 120000;

static void choose_log(struct call *call, bool watching)
{
    call->log.json = text_equal(call_option(call, "log"), "json");
    call->log.verbose = call_flag(call, "verbose");
    /* The journal stamps each line itself. */
    call->log.times = watching && !getenv("JOURNAL_STREAM");
    call->log.progress =
        !call->log.json && isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
}

static void work(struct call *call, struct jobs *jobs)
{
    stop_watch_signals();
    jobs->metrics = metrics_file_start(call_option(call, "metrics"), &call->log);
    jobs_work(jobs, call);
    if (!metrics_file_finish(jobs->metrics))
        call_raise(call, EXIT_NEEDS_PERSON);
}

static enum standing standing_of(const struct job_run *run)
{
    if (run->error.kind == ERROR_NONE)
        return run->result.standing;
    return run->error.kind == ERROR_BUSY ? STANDING_WAITS : STANDING_NEEDS_PERSON;
}

static void raise_status(struct call *call, const struct job_run *run)
{
    call_raise_standing(call, standing_of(run));
    if (run->error.kind == ERROR_USAGE)
        call_raise(call, EXIT_USAGE);
}

static void put_tally(json_t *summary, const struct tally *tally)
{
    json_put_number(summary, "delivered", tally->delivered);
    json_put_number(summary, "duplicates", tally->duplicates);
    json_put_number(summary, "dead", tally->dead);
}

static json_t *describe_targets(const struct job_run *run)
{
    json_t *targets = memory_must(json_array());
    const struct target_result *result = run->result.targets;
    for (const struct settings *view = run->job; view; view = view->next, result++) {
        json_t *summary = json_object();
        json_put_text(summary, "target", settings_target_name(view));
        put_tally(summary, &result->tally);
        json_put_number(summary, "left", result->left);
        json_put_number(summary, "dead_letters", result->dead_letters);
        json_array_append_new(targets, summary);
    }
    return targets;
}

static bool has_targets(const struct job_run *run)
{
    return run->result.targets && !run->error.kind;
}

static json_t *describe(const struct job_run *run)
{
    const struct run_result *result = &run->result;
    json_t *summary = json_object();
    json_put_text(summary, "job", run->job->name);
    json_put_text(summary, "standing", status_standing_name(standing_of(run)));
    json_put_number(summary, "received", result->tally.received);
    put_tally(summary, &result->tally);
    json_put_number(summary, "milliseconds", run->took);
    json_put_text(summary, "error", run->error.text);
    if (!run->error.text) {
        json_put_number(summary, "left", result->left);
        json_put_number(summary, "dead_letters", result->dead_letters);
    }
    if (has_targets(run))
        json_object_set_new(summary, "targets", describe_targets(run));
    return summary;
}

static void add_count(struct buffer *line, int64_t count, const char *one, const char *many)
{
    if (count)
        buffer_format(line, ", %" PRId64 " %s", count, count == 1 ? one : many);
}

static const char *verdict_of(const struct job_run *run)
{
    static const char *const verdicts[] = {
        [STANDING_CLEAR] = "nothing is left",
        [STANDING_WAITS] = "waiting",
        [STANDING_NEEDS_PERSON] = "needs a person",
    };
    if (run->error.kind == ERROR_BUSY)
        return "another run is at work";
    return run->error.kind ? "stopped by an error" : verdicts[run->result.standing];
}

/* The caller frees it. */
static char *spell_counts(const struct tally *tally, int64_t left, int64_t dead_letters)
{
    struct buffer line = {0};
    buffer_format(&line, "%" PRId64 " delivered", tally->delivered);
    add_count(&line, tally->duplicates, "duplicate", "duplicates");
    add_count(&line, left, "queued", "queued");
    add_count(&line, dead_letters, "dead letter", "dead letters");
    return buffer_take(&line);
}

static void print_targets(const struct job_run *run)
{
    const struct target_result *result = run->result.targets;
    for (const struct settings *view = run->job; view; view = view->next, result++) {
        char *counts = spell_counts(&result->tally, result->left, result->dead_letters);
        output_line("  target %s: %s", settings_target_name(view), counts);
        free(counts);
    }
}

static void print_summary(const struct job_run *run)
{
    const struct run_result *result = &run->result;
    char *counts = spell_counts(&result->tally, result->left, result->dead_letters);
    char *took = text_duration(run->took);
    output_line("%s: %" PRId64 " received, %s (%s); %s", run->job->name, result->tally.received,
                counts, took, verdict_of(run));
    free(took);
    free(counts);
    if (has_targets(run))
        print_targets(run);
}

static void summarise(struct call *call, const struct jobs *jobs)
{
    bool json = call_flag(call, "json");
    struct output_array array = {0};
    for (size_t i = 0; i < jobs->count; i++) {
        const struct job_run *run = jobs->slots[i]->run;
        if (!run)
            continue;
        if (json)
            output_array_add(&array, describe(run));
        else
            print_summary(run);
        raise_status(call, run);
    }
    if (json)
        output_array_end(&array);
}

static bool run_jobs(struct call *call, struct error *err)
{
    struct jobs jobs = {.host.wait = default_wait};
    choose_log(call, false);
    const char *wait = call_option(call, "wait");
    if (wait && !moment_duration(wait, &jobs.host.wait, err))
        return error_wrap(err, "--wait");
    if (jobs_gather(&jobs, call)) {
        work(call, &jobs);
        summarise(call, &jobs);
    }
    jobs_free(&jobs);
    return true;
}

static bool watch_jobs(struct call *call, struct error *err)
{
    struct jobs jobs = {.host.watching = true};
    (void)err;
    choose_log(call, true);
    if (jobs_gather(&jobs, call))
        work(call, &jobs);
    for (size_t i = 0; i < jobs.count; i++)
        if (jobs.slots[i]->run && jobs.slots[i]->run->error.kind)
            raise_status(call, jobs.slots[i]->run);
    jobs_free(&jobs);
    return true;
}

static bool retry(struct call *call, struct error *err)
{
    if (!call_open(call, call->arguments[0], OPEN_EXISTING, err))
        return false;
    const char *lane = call_option(call, "lane");
    if (lane && !settings_have_lanes(call->job))
        return error_set(err, ERROR_USAGE, "this job has no lanes; leave out --lane");
    struct desk desk = call_desk(call);
    struct resumed resumed;
    if (!resume_delivery(&desk, lane, &resumed, err))
        return false;
    char *job = call_subject(call, NULL);
    const char *when = store_is_running(call->store) ? "now" : "with the next run";
    if (resumed.stopped)
        output_line("%s: delivery resumes %s", job, when);
    else if (resumed.lanes)
        output_line("%s: %" PRId64 " %s again %s", job, resumed.lanes,
                    resumed.lanes == 1 ? "lane tries" : "lanes try", when);
    else if (resumed.sorting)
        output_line("%s: the unsorted files are tried again %s", job, when);
    else if (resumed.login)
        output_line("%s: the login is tried again at the next poll", job);
    else
        output_line("%s: nothing is stopped or backing off; dead letters need 'eoio dlq retry'",
                    job);
    free(job);
    return true;
}

static const char log_help[] = "How messages are written to standard error";
static const char verbose_help[] = "Also say what happens to each file";
static const char metrics_help[] = "Keep Prometheus metrics in FILE, replacing it atomically";

const struct command run_commands[] = {
    {.name = "run",
     .arguments = "JOB...",
     .summary = "Take what is staged and deliver what may go, once",
     .details = "Jobs run side by side. A run sleeps for retries and settling files that fall due\n"
                "within --wait, and never for a gap. It ends with one line a job. A folder stands\n"
                "for every *.ini in it.\n\n"
                "Exit status: 0 nothing is left, 75 something waits and may go on by itself,\n"
                "1 a person is needed, 2 the call or a job file is wrong.",
     .options = {{"wait", "DURATION", "How long to stay for retries and settling (default 2m)"},
                 {"json", NULL, "Print the summary as JSON"},
                 {"log", "text|json", log_help},
                 {"verbose", NULL, verbose_help},
                 {"metrics", "FILE", metrics_help}},
     .keeps_folders = true,
     .run = run_jobs},
    {.name = "watch",
     .arguments = "JOB...",
     .summary = "The same, continuously",
     .details =
         "Jobs run side by side, and each reconnects by itself. SIGTERM or Ctrl-C ends it\n"
         "in good order, with exit status 0. A second one ends it at once, which is safe.\n\n"
         "A folder stands for every *.ini in it. SIGHUP reloads: new jobs start, changed\n"
         "ones restart, removed ones stop, and a wrong file leaves its job as it is.",
     .options = {{"log", "text|json", log_help},
                 {"verbose", NULL, verbose_help},
                 {"metrics", "FILE", metrics_help}},
     .keeps_folders = true,
     .run = watch_jobs},
    {.name = "retry",
     .arguments = "JOB",
     .summary = "Resume after a refused login, and end back-offs now",
     .details = "A running watch acts on it at once; otherwise the next run does. It leaves holds\n"
                "and dead letters alone: see 'eoio release' and 'eoio dlq retry'.",
     .options = {{"reason", "TEXT", command_reason_help},
                 {"lane", "LANE", "End only this lane's back-off"},
                 {"target", "NAME", command_target_help}},
     .run = retry},
    {0},
};
