#include "eoio/operate/poll_status.h"

#include "eoio/base/memory.h"
#include "eoio/findings/findings.h"
#include "eoio/ledger/rhythm.h"
#include "eoio/operate/status.h"
#include "eoio/store/journal.h"
#include "eoio/store/marks.h"

#include <stdlib.h>
#include <sys/param.h>

struct polls {
    struct rhythm rhythm;
    int64_t last; /* The last complete one, or else the start of the last run. */
    bool running;
    bool overdue;
    bool unwatched; /* Its watch is gone, and no other stands by. */
};

/* The poll that takes in a long backlog is complete only at its end. */
static int64_t last_pickup(struct store *store)
{
    static const char *const events[] = {"received", "stored", "duplicate"};
    int64_t last = 0;
    for (size_t i = 0; i < COUNT_OF(events); i++)
        last = MAX(last, journal_latest(store, events[i]));
    return last;
}

static struct polls look(const json_t *status, const struct settings *job, struct store *store,
                         int64_t now)
{
    struct polls polls = {rhythm_of(job, store), status_time(status, "last_poll"),
                          .running = json_get_flag(status, "running")};
    if (!polls.last)
        polls.last = polls.rhythm.began;
    int64_t alive = MAX(polls.last, polls.rhythm.began);
    int64_t picked = polls.running ? last_pickup(store) : 0;
    /* Polls that fail or drag have findings of their own, which say more. */
    bool struggling = polls.running && (mark_number(store, MARK_STAGING_SINCE) ||
                                        mark_number(store, MARK_SLOW_POLL_SINCE));
    polls.overdue = !struggling && now - MAX(alive, picked) > polls.rhythm.within;
    polls.unwatched = polls.rhythm.watched && !polls.running &&
                      !json_array_size(json_object_get(status, "standby"));
    return polls;
}

static enum standing standing_of(const struct polls *polls)
{
    if (!polls->overdue || polls->rhythm.source == RHYTHM_ASSUMED)
        return STANDING_CLEAR;
    return polls->rhythm.source == RHYTHM_LEARNED ? STANDING_WAITS : STANDING_NEEDS_PERSON;
}

static char *cause_of(const struct polls *polls)
{
    if (polls->running)
        return text_format("its %s is frozen or stuck", polls->rhythm.watched ? "watch" : "run");
    if (polls->rhythm.watched)
        return text_copy("its watch is not running");
    char *within = text_duration(polls->rhythm.within);
    char *cause = text_format("no run has come within %s%s", within,
                              polls->rhythm.source == RHYTHM_LEARNED ? ", as they used to" : "");
    free(within);
    return cause;
}

static char *advice_for(const struct polls *polls, const char *job_word)
{
    if (polls->running)
        return text_copy("End that process, and start it again.");
    if (polls->rhythm.watched)
        return text_format("Start its service again, or: eoio watch %s", job_word);
    return text_format("%sSee that its timer or cron line fires. To poll now: eoio run %s",
                       polls->rhythm.source == RHYTHM_STATED
                           ? ""
                           : "If such a pause is usual, set [staging] poll_within.\n",
                       job_word);
}

static struct finding finding_of_stop(const struct polls *polls, const char *job_word, int64_t now)
{
    char *since = findings_since(&(struct survey){.now = now}, polls->last);
    char *cause = cause_of(polls);
    struct finding finding = {
        .message = text_format("staging has not been polled since %s: %s. Files may be waiting "
                               "there.",
                               since, cause),
        .advice = advice_for(polls, job_word),
        .since = polls->last,
        .standing = standing_of(polls),
    };
    free(cause);
    free(since);
    return finding;
}

static struct finding finding_of_new_job(const struct settings *job, const char *job_word)
{
    return (struct finding){
        .message = text_copy("this job has never run, so staging has not been polled."),
        .advice = text_format("To start it: eoio run %s", job_word),
        .standing = job->staging.poll_within ? STANDING_NEEDS_PERSON : STANDING_CLEAR,
    };
}

void poll_status_put(json_t *status, const struct settings *job, struct store *store, int64_t now,
                     finding_visitor *visit, void *context)
{
    struct polls polls = store ? look(status, job, store, now) : (struct polls){0};
    bool goes_on = polls.last ? !polls.overdue && !polls.unwatched : polls.running;
    if (polls.last)
        json_put_number(status, "poll_within", (polls.rhythm.within + 999) / 1000);
    json_put_text(status, "polling", goes_on ? "active" : polls.last ? "stopped" : "never");
    if (goes_on)
        return;
    char *job_word = text_shell_word(job->path);
    struct finding finding =
        polls.last ? finding_of_stop(&polls, job_word, now) : finding_of_new_job(job, job_word);
    finding.kind = finding.key = "unpolled";
    visit(context, &finding);
    free((char *)finding.message);
    free((char *)finding.advice);
    free(job_word);
}
