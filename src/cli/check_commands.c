#include "eoio/cli/call.h"
#include "eoio/cli/input.h"
#include "eoio/cli/output.h"
#include "eoio/job/job.h"
#include "eoio/operate/check.h"
#include "eoio/sftp/backoff.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>

static const char *const remark_names[] = {
    [REMARK_FINE] = "ok",
    [REMARK_NOTE] = "note",
    [REMARK_PROBLEM] = "problem",
};

static int widest_part(const struct settings *job)
{
    size_t widest = strlen("duplicates");
    for (const struct settings *view = job->next; view; view = view->next)
        widest = MAX(widest, strlen("target.") + strlen(view->target.name));
    for (size_t i = 0; i < job->expectation_count; i++)
        if (job->expectations[i].name)
            widest = MAX(widest, strlen("expect.") + strlen(job->expectations[i].name));
    return (int)widest;
}

static void print_remark(void *job, const char *part, enum remark_kind kind, const char *text)
{
    output_line("%-8s %-*s %s", kind == REMARK_PROBLEM ? "PROBLEM" : remark_names[kind],
                widest_part(job), part, text);
    /* The next server may take its time. */
    fflush(stdout);
}

static void add_remark(void *array, const char *part, enum remark_kind kind, const char *text)
{
    json_t *remark = json_object();
    json_put_text(remark, "part", part);
    json_put_text(remark, "result", remark_names[kind]);
    json_put_text(remark, "message", text);
    output_array_add(array, remark);
}

static void log_problem(void *log, const char *part, enum remark_kind kind, const char *text)
{
    if (kind == REMARK_PROBLEM)
        log_say(log, LOG_ERROR, "%s: %s", part, text);
}

static bool check_one_file(struct call *call, struct checker *checker, struct error *err)
{
    struct input input;
    if (!input_open(&input, call->arguments[1], err))
        return false;
    struct screen screen = {0};
    struct sink sink = output_screen(&screen);
    bool print = call_flag(call, "print");
    bool ok = check_file(checker, call->only, input.path, &input.source, print ? &sink : NULL, err);
    if (print)
        output_screen_end(&screen, &call->log);
    input_close(&input);
    return ok;
}

static bool run_checks(struct call *call, struct checker *checker, struct error *err)
{
    /* A server that hangs up is a problem to report, and must not end the check. */
    signal(SIGPIPE, SIG_IGN);
    if (call->count == 1)
        check_job(checker, call->only);
    else if (!check_one_file(call, checker, err))
        return false;
    if (call_flag(call, "alert"))
        check_alerts(checker);
    if (checker->problems)
        call_raise(call, EXIT_NEEDS_PERSON);
    return true;
}

static bool check(struct call *call, struct error *err)
{
    bool json = call_flag(call, "json");
    bool print = call_flag(call, "print");
    if (print && (json || call->count == 1))
        return error_set(err, ERROR_USAGE, "--print needs a FILE, and does not go with --json");
    /* A partner's developer has the schema and the stylesheet, but none of the secrets. */
    if (!call_open(call, call->arguments[0], OPEN_JOB, err) ||
        (call->count == 1 && !job_verify(call->job, err)))
        return false;

    struct output_array array = {0};
    struct checker checker = {call->job, print_remark, call->job, 0};
    if (json)
        checker = (struct checker){call->job, add_remark, &array, 0};
    if (print)
        checker = (struct checker){call->job, log_problem, &call->log, 0};
    if (!run_checks(call, &checker, err))
        return false;
    /* Every login has just worked. */
    if (call->count == 1 && !call->only && !checker.problems)
        backoff_end_all(settings_local_folder(call->job));
    if (json)
        output_array_end(&array);
    else if (!print && checker.problems)
        output_line("%s: %zu problem%s", call->job->name, checker.problems,
                    checker.problems == 1 ? "" : "s");
    else if (!print)
        output_line("%s: %s", call->job->name,
                    call->count == 1 ? "ready to run" : "the file passes");
    return true;
}

static void print_judgement(const struct judgement *judgement, bool json)
{
    const char *verdict = judgement->dead ? "dead" : "retry";
    if (json) {
        json_t *object = json_object();
        json_put_text(object, "verdict", verdict);
        json_put_text(object, "outcome", judgement->unknown ? "unknown" : "not applied");
        json_put_text(object, "rule", judgement->rule);
        output_json(object);
        json_decref(object);
        return;
    }
    output_line("%s", verdict);
    output_line("rule: %s", judgement->rule);
    if (judgement->unknown)
        output_line("outcome: unknown; the target may have acted, which is settled first");
}

static bool classify(struct call *call, struct error *err)
{
    const char *path = call_option(call, "job");
    if (path && !call_open(call, path, OPEN_JOB, err))
        return false;
    struct classifier *built_in = path ? NULL : classifier_new(NULL, NULL, false, err);
    if (!path && !built_in)
        return false;
    struct failure failure = {.source = FAILURE_TEXT, .error = {ERROR_FAILED, call->arguments[0]}};
    struct judgement judgement =
        classifier_judge(path ? call->job->classifier : built_in, &failure);
    print_judgement(&judgement, call_flag(call, "json"));
    if (built_in)
        classifier_free(built_in);
    return true;
}

const struct command check_commands[] = {
    {.name = "check",
     .arguments = "JOB [FILE]",
     .summary = "Try logins, permissions and names; or FILE's contents",
     .details = "With FILE, it unpacks that file, runs the content rules on it, and contacts\n"
                "no server. Nothing is stored, delivered or left behind.",
     .options = {{"alert", NULL, "Also send a test alert through every channel"},
                 {"target", "NAME", command_target_help},
                 {"print", NULL, "Print what would be sent for FILE, before it is packed"},
                 {"json", NULL, "Print the remarks as an array"}},
     .run = check},
    {.name = "classify",
     .arguments = "TEXT",
     .summary = "Say whether an error is retried or dead, and by which rule",
     .options = {{"job", "JOB", "Try this job's own rules first"},
                 {"json", NULL, "Print an object"}},
     .run = classify},
    {0},
};
