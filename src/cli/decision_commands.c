#include "eoio/cli/call.h"
#include "eoio/cli/output.h"
#include "eoio/operate/decide.h"
#include "eoio/pickup/screening.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A wrong call is refused before it can create a store. */
static bool open_for_decision(struct call *call, bool needs_lane, struct error *err)
{
    if (!call_load(call, call->arguments[0], err))
        return false;
    bool has_lanes = settings_have_lanes(call->job);
    if (!has_lanes && call_option(call, "lane"))
        return error_set(err, ERROR_USAGE, "this job has no lanes; leave out --lane");
    if (has_lanes && needs_lane && !call_option(call, "lane"))
        return error_set(err, ERROR_USAGE, "this job has lanes; name one with --lane");
    if (needs_lane && call_option(call, "period") && !pattern_has_periods(call->job->pattern))
        return error_set(err, ERROR_USAGE, "this job has no periods; leave out --period");
    /* A lane exists only once one of its files has been received. */
    return call_open_store(call, call_option(call, "lane") ? OPEN_EXISTING : OPEN_CREATE, err);
}

static void confirm(const struct call *call, const char *before, const char *what,
                    const char *after)
{
    char *subject = call_subject(call, call_option(call, "lane"));
    output_line("%s: %s%s%s", subject, before, what, after);
    free(subject);
}

static bool skip(struct call *call, struct error *err)
{
    struct number from = {0};
    struct number through = {0};
    if (!call_range(call->arguments[1], &from, &through, err) ||
        !open_for_decision(call, true, err))
        return false;
    struct desk desk = call_desk(call);
    if (!decide_skip_in(&desk, call_option(call, "lane"), call_option(call, "period"), from,
                        through, err))
        return false;
    /* Files that are stored within a range still go out. */
    bool single = !strchr(call->arguments[1], '-');
    confirm(call, single ? "gave up on " : "gave up on what is missing of ", call->arguments[1],
            "; delivery goes on from there");
    return true;
}

static bool reset(struct call *call, struct error *err)
{
    const char *typed = call->arguments[1];
    struct number next = {0};
    if (!number_parse(typed, strlen(typed), &next))
        return error_set(err, ERROR_USAGE, "'%s' is not a number", typed);
    if (!open_for_decision(call, true, err))
        return false;
    struct desk desk = call_desk(call);
    struct reset request = {call_option(call, "lane"), call_option(call, "period"), next,
                            call_flag(call, "adopt"), call_flag(call, "force")};
    struct position place;
    if (!decide_reset(&desk, &request, &place, err))
        return false;
    char *text = position_text(&place);
    confirm(call, "a new cycle begins at ", text, "");
    free(text);
    return true;
}

static bool accept_staged(struct call *call, struct error *err)
{
    bool alike = call_flag(call, "alike");
    if (!call_load(call, call->arguments[0], err))
        return false;
    if (alike && pattern_is_stated(call->job->pattern))
        return error_set(err, ERROR_USAGE,
                         "this job's pattern says which names are its own; leave out --alike");
    if (alike && !screening_has_shapes(call->job))
        return error_set(err, ERROR_USAGE,
                         "this job does not go by the shape of its names; leave out --alike");
    if (!call_open_store(call, OPEN_CREATE, err))
        return false;
    struct desk desk = call_desk(call);
    if (!accept_file(&desk, call->arguments[1], &alike, err))
        return false;
    if (text_ends(call->arguments[1], "/"))
        output_line("%s: %s is given up; the next run no longer waits for it", call->job->name,
                    call->arguments[1]);
    else
        output_line("%s: accepted %s; the next run takes it%s", call->job->name, call->arguments[1],
                    alike ? ", and from now on names like it" : "");
    return true;
}

static bool set_hold(struct call *call, bool held, struct error *err)
{
    if (!open_for_decision(call, false, err))
        return false;
    struct desk desk = call_desk(call);
    if (!decide_hold(&desk, call_option(call, "lane"), held, err))
        return false;
    confirm(call, held ? "held" : "released", "",
            held ? "; files are still collected, and none is sent until 'eoio release'" : "");
    return true;
}

static bool hold(struct call *call, struct error *err)
{
    return set_hold(call, true, err);
}

static void tell_of_hold(void *log, const struct finding *finding)
{
    if (text_equal(finding->kind, "hold"))
        log_advise(log, LOG_WARNING, finding->message, finding->advice);
}

/* The job and each lane have a hold of their own, so a release may not be the last one needed. */
static bool release(struct call *call, struct error *err)
{
    if (!set_hold(call, false, err))
        return false;
    fflush(stdout);
    store_view(call->store);
    survey_take(call->job, call->store, world_real.now(&world_real), tell_of_hold, &call->log);
    return store_end(call->store, err);
}

static bool forget_lane(struct call *call, const char *lane, struct error *err)
{
    struct desk desk = call_desk(call);
    bool changed = false;
    if (!settings_have_lanes(call->job))
        return error_set(err, ERROR_USAGE, "this job has no lanes");
    if (!decide_forget_lane(&desk, lane, &changed, err))
        return false;
    output_line("%s: the lane %s %s. A new file brings it back where it stood", call->job->name,
                lane, changed ? "is forgotten" : "was forgotten already");
    return true;
}

static bool forget_target(struct call *call, const char *name, struct error *err)
{
    int64_t discarded = 0;
    struct desk desk = call_desk(call);
    if (!decide_forget_target(&desk, name, &discarded, err))
        return false;
    output_line("%s: the target %s is forgotten, and so %s %" PRId64 " %s that it waited for",
                call->job->name, name, discarded == 1 ? "is the" : "are the", discarded,
                discarded == 1 ? "file" : "files");
    return true;
}

static bool forget(struct call *call, struct error *err)
{
    const char *lane = call_option(call, "lane");
    const char *target = call_option(call, "target");
    if (!lane == !target)
        return error_set(err, ERROR_USAGE,
                         "forget needs --target or --lane, and not both: a lane is forgotten for "
                         "all targets");
    return call_open(call, call->arguments[0], OPEN_EXISTING, err) &&
           (lane ? forget_lane(call, lane, err) : forget_target(call, target, err));
}

static const char lane_help[] = "Which lane, in a job that has lanes";

const struct command decision_commands[] = {
    {.name = "skip",
     .arguments = "JOB N[-M]",
     .summary = "Give up on missing numbers",
     .details = "The lane goes on past them. Should one come after all, it is kept as a dead\n"
                "letter with the reason 'late'.",
     .required = "reason",
     .options = {{"reason", "TEXT", command_reason_help},
                 {"lane", "LANE", lane_help},
                 {"target", "NAME", command_target_help},
                 {"period", "DATE", "In this period, and not that in which the lane stands"}},
     .run = skip},
    {.name = "reset",
     .arguments = "JOB N",
     .summary = "Begin a new cycle at N, for a new numbering or after a wild number",
     .details = "The lane must be empty. Files from N on that came before the reset are dead\n"
                "letters ('conflict' or 'late'); --adopt queues them in the new cycle.",
     .required = "reason",
     .options = {{"reason", "TEXT", command_reason_help},
                 {"lane", "LANE", lane_help},
                 {"target", "NAME", command_target_help},
                 {"period", "DATE", "Begin in this period, typed as in the names"},
                 {"adopt", NULL, "Take the lane's conflict and late letters from N on along"},
                 {"force", NULL, "First make late letters of the files that wait in the lane"}},
     .run = reset},
    {.name = "accept",
     .arguments = "JOB NAME",
     .summary = "Take a staged file that is held back",
     .details = "Such as one dated in the future, or one whose name is unlike the feed's own.\n"
                "It takes its place by its name. Past a future date, earlier files are late.\n\n"
                "NAME is the path under staging. One that ends in / gives up a partner's folder\n"
                "that has gone.",
     .required = "reason",
     .options = {{"reason", "TEXT", command_reason_help},
                 {"alike", NULL, "In a job without a pattern: also later names like it"}},
     .run = accept_staged},
    {.name = "hold",
     .arguments = "JOB",
     .summary = "Pause delivery; files are still collected",
     .details = "Beside a run, it takes effect between two sends.",
     .options = {{"reason", "TEXT", command_reason_help},
                 {"lane", "LANE", "Only this lane"},
                 {"target", "NAME", command_target_help}},
     .run = hold},
    {.name = "release",
     .arguments = "JOB",
     .summary = "Resume delivery",
     .details = "Each lane has a hold of its own, which the release of the job or a target leaves.",
     .options = {{"reason", "TEXT", command_reason_help},
                 {"lane", "LANE", "Only this lane"},
                 {"target", "NAME", command_target_help}},
     .run = release},
    {.name = "forget",
     .arguments = "JOB",
     .summary = "Retire an empty lane, or give up on a removed target",
     .details = "A forgotten lane leaves status, the metrics and [expect] lanes = all. Its old\n"
                "files are still known if they come again, and a new one brings it back.\n\n"
                "For a target, take its section out of the job file, and stop the job first. Its\n"
                "files are discarded for that target alone.",
     .required = "reason",
     .options = {{"reason", "TEXT", command_reason_help},
                 {"lane", "LANE", "The lane, which must be empty for every target"},
                 {"target", "FORMER", "The name that it had in [target.NAME]"}},
     .run = forget},
    {0},
};
