/* What holds up many of a target's lanes at once. */

#include "eoio/findings/findings.h"

#include "eoio/core/schedule.h"
#include "eoio/ledger/refusal.h"
#include "eoio/ledger/targets.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"

#include <inttypes.h>
#include <stdlib.h>

static void add_queued(struct survey *survey, const struct waiters *queued)
{
    bool running = survey->running;
    findings_add_in_hours(
        survey,
        (struct finding){
            .kind = "queued",
            .key = text_copy("queued"),
            .message = text_format("%" PRId64 " %s queued for delivery.", queued->files,
                                   findings_files(queued->files)),
            .advice = running ? NULL : text_format("To deliver: eoio run %s", survey->job_word),
            .since = queued->since,
            .standing = STANDING_WAITS,
            .routine = true,
        },
        running);
}

static void add_slow_send(struct survey *survey)
{
    struct entry entry = {0};
    int64_t time = mark_number(survey->store, MARK_SLOW_SEND_SINCE);
    int64_t id = mark_number(survey->store, MARK_SLOW_SEND);
    if (!time || (id && !queue_find(survey->store, id, &entry)))
        return;
    char *since = findings_since(survey, time);
    findings_add_slow(
        survey,
        (struct finding){.key = text_format("slow:%" PRId64, id),
                         .lane = entry.lane,
                         .message =
                             id ? text_format("%s has been on its way since %s.", entry.file, since)
                                : text_format("waiting for the target to answer since %s.", since),
                         .since = time},
        id ? "Unless its size or the content rules explain that, the target" : "The target");
    free(since);
    entry_free(&entry);
}

static void add_outage(struct survey *survey, const struct waiters *outage, bool paused)
{
    char *since = findings_since(survey, outage->since);
    findings_add_in_hours(
        survey,
        (struct finding){
            .kind = "outage",
            .key = text_copy("outage"),
            .message = text_format("cannot deliver since %s (%" PRId64 " %s waiting): %s", since,
                                   outage->files, findings_files(outage->files), outage->example),
            .advice =
                paused ? text_format("The server has asked for a pause. To end it: eoio retry %s%s",
                                     survey->job_word, survey->target_option)
                       : text_format("Each run tries again. To test the target: eoio check %s",
                                     survey->job_word),
            .since = outage->since,
            .standing = STANDING_WAITS,
            .alarming = outage->spent,
        },
        false);
    free(since);
}

static char *refusal_advice(const struct survey *survey)
{
    const char *job = survey->job_word;
    const char *option = survey->target_option;
    const char *name = survey->job->target.name;
    if (refusal_turns_all_away(survey->job, survey->store))
        return text_format(
            "Look at the job's [target%s%s], and at the login's rights. If the files are "
            "at fault, a `dead` rule can say so.\n"
            "Once it is fixed: eoio dlq retry %s --all%s --reason \"...\"\n"
            "Then resume: eoio retry %s%s",
            name ? "." : "", name ? name : "", job, option, job, option);
    return text_format("No file is at fault. Fix the cause, and test with: eoio check %s\n"
                       "Then resume: eoio retry %s%s",
                       job, job, option);
}

static void add_refusal(struct survey *survey, const struct waiters *refused, int64_t time)
{
    char *since = findings_since(survey, time);
    char *cause = refusal_cause(survey->store);
    findings_add(survey,
                 (struct finding){
                     .kind = "refused",
                     .key = text_format("refused:%" PRId64, time),
                     .message = text_format(
                         "delivery is stopped since %s (%" PRId64 " %s waiting): %s", since,
                         refused->files, findings_files(refused->files), cause ? cause : ""),
                     .advice = refusal_advice(survey),
                     .since = time,
                     .standing = STANDING_NEEDS_PERSON,
                     .alarming = true,
                 },
                 false);
    free(cause);
    free(since);
}

static void add_job_hold(struct survey *survey, const struct waiters *held, int64_t time)
{
    bool restored = targets_is_held_by_restore(survey->store);
    char *since = findings_since(survey, time);
    findings_add_in_hours(
        survey,
        (struct finding){
            .kind = "hold",
            .key = text_copy("hold"),
            .message = text_format("%sheld since %s (%" PRId64 " %s waiting).",
                                   restored ? "restored from a backup, and " : "", since,
                                   held->files, findings_files(held->files)),
            .advice = restored ? text_format("Files may have gone out since the backup. To go "
                                             "on: eoio takeover %s --reason \"...\"",
                                             survey->job_word)
                               : text_format("To go on: eoio release %s%s", survey->job_word,
                                             findings_target_option(survey, "hold")),
            .files = held->files,
            .since = held->since > time ? held->since : time,
            .standing = STANDING_WAITS,
        },
        !held->files);
    free(since);
}

/* The first opening that the files have waited through with no run at work, or 0. */
static int64_t missed_opening(const struct survey *survey, const struct waiters *closed)
{
    int64_t attended = mark_number(survey->store, MARK_ATTENDED);
    int64_t opened = schedule_reopens(survey->job->target.hours,
                                      attended > closed->since ? attended : closed->since);
    return attended && opened <= survey->now ? opened : 0;
}

static void add_missed_opening(struct survey *survey, const struct waiters *closed, int64_t opened)
{
    const struct schedule *hours = survey->job->target.hours;
    int64_t opens = schedule_opens(hours, survey->now);
    char *missed = schedule_time_text(hours, opened);
    char *next = schedule_time_text(hours, opens);
    findings_add(
        survey,
        (struct finding){
            .kind = "closed",
            .key = text_copy("closed:missed"),
            .message = text_format("no run fell within the delivery hours that began %s (%" PRId64
                                   " %s waiting). The next begin %s.",
                                   missed, closed->files, findings_files(closed->files), next),
            .advice = text_format("See that the timer or cron line starts a run within them, or "
                                  "keep this going: eoio watch %s",
                                  survey->job_word),
            .since = closed->since,
            .wake = opens,
            .standing = STANDING_NEEDS_PERSON,
            .alarming = true,
        },
        true);
    free(next);
    free(missed);
}

static void add_closed(struct survey *survey, const struct waiters *closed)
{
    const struct schedule *hours = survey->job->target.hours;
    int64_t opens = schedule_opens(hours, survey->now);
    char *until = schedule_time_text(hours, opens);
    findings_add(
        survey,
        (struct finding){
            .kind = "closed",
            .key = text_format("closed:%" PRId64, opens),
            .message = text_format("outside delivery hours until %s (%" PRId64 " %s waiting).",
                                   until, closed->files, findings_files(closed->files)),
            .advice = text_copy("No person is needed: a watch sends them then, and so "
                                "does any run within the hours."),
            .since = closed->since,
            .wake = opens,
            .standing = STANDING_WAITS,
        },
        true);
    free(until);
}

static void add_key(void *context, void *value)
{
    struct survey *survey = context;
    struct waiters *waiters = value;
    char *since = findings_since(survey, waiters->since);
    findings_add(
        survey,
        (struct finding){
            .kind = "key",
            .key = text_format("key:%s", waiters->example),
            .message =
                text_format("cannot pack since %s (%" PRId64 " %s waiting): %s", since,
                            waiters->files, findings_files(waiters->files), waiters->example),
            .advice = text_format("No file is at fault, and they go as soon as the key file is "
                                  "mended. To test it: eoio check %s",
                                  survey->job_word),
            .since = waiters->since,
            .standing = STANDING_NEEDS_PERSON,
            .alarming = true,
        },
        false);
    free(since);
    free(waiters->example);
}

void findings_of_target(struct survey *survey, struct target_waiters *waiters)
{
    int64_t refused = refusal_since(survey->store);
    int64_t held = mark_number(survey->store, MARK_HELD);
    if (refused)
        add_refusal(survey, &waiters->refused, refused);
    if (held)
        add_job_hold(survey, &waiters->held, held);
    table_each(&waiters->keys, add_key, survey);
    bool paused = waiters->outage.lanes && refusal_paused_until(survey->store, survey->now);
    waiters->outage.files += paused ? waiters->queued.files : 0;
    if (waiters->outage.lanes)
        add_outage(survey, &waiters->outage, paused);
    int64_t missed = waiters->closed.lanes ? missed_opening(survey, &waiters->closed) : 0;
    if (missed)
        add_missed_opening(survey, &waiters->closed, missed);
    else if (waiters->closed.lanes)
        add_closed(survey, &waiters->closed);
    else if (waiters->queued.lanes && !paused)
        add_queued(survey, &waiters->queued);
    if (survey->running)
        add_slow_send(survey);
    table_free(&waiters->keys, free);
    free(waiters->outage.example);
}
