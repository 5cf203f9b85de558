#include "eoio/findings/findings.h"

#include "eoio/base/memory.h"
#include "eoio/core/schedule.h"
#include "eoio/ledger/barrier.h"
#include "eoio/ledger/outage.h"
#include "eoio/ledger/refusal.h"
#include "eoio/ledger/sequencer.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LANES_AT_ONCE = 512
};

struct lanes_survey {
    struct survey *survey;
    bool job_held;
    bool refused;
    bool closed;
    struct outage down; /* The target's own. */
    struct target_waiters waiters;
};

/* One lane, and the words for it. */
struct subject {
    struct outlook outlook;
    int64_t depth;
    char *lead;   /* "lane acme: " or "" */
    char *option; /* " --lane acme" or "" */
};

static void count_in(struct waiters *waiters, const struct subject *subject, int64_t since)
{
    waiters->files += subject->depth;
    if (!waiters->lanes++ || since < waiters->since)
        waiters->since = since;
}

static char *key_of(const struct subject *subject, const char *kind)
{
    const struct outlook *outlook = &subject->outlook;
    return text_format("%s:%s:%s", kind, outlook->lane.name,
                       text_equal(kind, "hold") ? "" : position_key(&outlook->expected).text);
}

/* What a command needs to act on just this finding. The caller frees it. */
static char *options_for(const struct survey *survey, const struct subject *subject,
                         const char *kind)
{
    char *key = key_of(subject, kind);
    char *options = text_format("%s%s", subject->option, findings_target_option(survey, key));
    free(key);
    return options;
}

/* A number that only a person can give up is no less missing while the target is closed. */
static void add(struct survey *survey, const struct subject *subject, const char *kind,
                int64_t since, char *message, char *advice)
{
    struct finding finding = {
        .kind = kind,
        .key = key_of(subject, kind),
        .lane = subject->outlook.lane.name,
        .message = text_format("%s%s", subject->lead, message),
        .since = since,
        .files = subject->depth,
        .standing = STANDING_WAITS,
    };
    finding.advice = advice;
    if (text_equal(kind, "gap") && survey->job->order.gaps == GAPS_WAIT)
        findings_add(survey, finding, !subject->depth);
    else
        findings_add_in_hours(survey, finding, !subject->depth);
    free(message);
}

static bool barrier_fills_gap(const struct outlook *outlook)
{
    return outlook->barrier.name && !outlook->barrier_unplaced &&
           position_compare(&outlook->barrier.position, &outlook->step.from) == 0;
}

static char *gap_advice(const struct survey *survey, const struct subject *subject)
{
    const struct lane_step *step = &subject->outlook.step;
    bool at_hand = barrier_fills_gap(&subject->outlook);
    if (at_hand && subject->outlook.barrier_kind == BARRIER_STAGED)
        return text_format("Number %s is in staging, but cannot be taken yet.",
                           number_text(step->from.seq).digits);
    struct buffer advice = {0};
    /* Targets that are behind will lack the number too, unless they are in another period. */
    char *options = pattern_has_periods(survey->job->pattern) ? options_for(survey, subject, "gap")
                                                              : text_copy(subject->option);
    if (subject->outlook.barrier.name && subject->outlook.barrier_unplaced)
        buffer_format(&advice, "It may be in %s, which cannot be taken yet.\n",
                      subject->outlook.barrier.name);
    if (at_hand)
        buffer_format(&advice,
                      "A file with number %s is a dead letter. A good one takes its place.\n",
                      number_text(step->from.seq).digits);
    struct position last;
    bool cut = barrier_cuts_gap(&survey->job->order, &subject->outlook, &last);
    bool single = position_compare(&step->from, &last) == 0;
    if (cut)
        buffer_format(&advice, "%s is on its way.\n", subject->outlook.barrier.name);
    buffer_format(&advice, "If %s will never come: eoio skip %s %s%s%s%s",
                  cut      ? "what goes before it"
                  : single ? "it"
                           : "they",
                  survey->job_word, number_text(step->from.seq).digits, single ? "" : "-",
                  single ? "" : number_text(last.seq).digits, options);
    /* The command may be typed when the lane has gone on to the next period's numbers. */
    findings_add_option(&advice, "--period", step->from.period);
    buffer_text(&advice, " --reason \"...\"");
    free(options);
    return buffer_take(&advice);
}

static void add_gap(struct survey *survey, const struct subject *subject)
{
    const struct lane_step *step = &subject->outlook.step;
    bool single = position_compare(&step->from, &step->through) == 0;
    char *range = position_range_text(&step->from, &step->through);
    char *since = findings_since(survey, subject->outlook.oldest);
    add(survey, subject, "gap", subject->outlook.oldest,
        text_format("waiting for %s since %s (%" PRId64 " %s behind %s).", range, since,
                    subject->depth, findings_files(subject->depth), single ? "it" : "them"),
        gap_advice(survey, subject));
    free(since);
    free(range);
}

static char *barrier_advice(const struct survey *survey, const struct outlook *outlook)
{
    if (outlook->barrier_kind == BARRIER_LETTER)
        return text_format("To see it: eoio dlq list %s", survey->job_word);
    return text_copy(outlook->barrier.kind == STAGED_NO_ROOM
                         ? "It is taken once there is room for it."
                         : "If it has been abandoned, remove it from staging.");
}

static void add_barrier(struct survey *survey, const struct subject *subject,
                        const struct entry *head)
{
    const struct outlook *outlook = &subject->outlook;
    if (outlook->barrier_kind == BARRIER_STAGED && outlook->barrier.kind == STAGED_UNLISTED) {
        add(survey, subject, "upload", outlook->oldest,
            text_format(
                "%s waits, since a lower number may be in the folder %s, which is not polled.",
                head->file, outlook->barrier.name),
            text_copy("See the finding on that folder."));
        return;
    }
    add(survey, subject, "upload", outlook->oldest,
        text_format("%s %s to go before %s, but %s.", outlook->barrier.name,
                    outlook->barrier_unplaced ? "may have" : "has", head->file,
                    outlook->barrier_kind == BARRIER_LETTER ? "it is a dead letter"
                                                            : outlook->barrier.detail),
        barrier_advice(survey, outlook));
}

/* An entry that is prepared anew keeps the error of the attempt before. */
static char *retry_words(const struct entry *head)
{
    bool prepared = head->state == ENTRY_PREPARED;
    if (prepared && !head->fault && !head->due)
        return text_format("%s is being tried again, after: %s", head->file, head->error);
    return text_format("%s %s (attempt %" PRId64 "): %s", head->file,
                       prepared ? "may have arrived" : "failed", head->attempts, head->error);
}

static void add_retry(struct survey *survey, const struct subject *subject,
                      const struct entry *head)
{
    int64_t due = schedule_opens(survey->job->target.hours,
                                 head->due > survey->now ? head->due : survey->now);
    char *wait = text_duration(due - survey->now);
    char *when = due > survey->now ? text_format("in %s", wait) : text_copy("now");
    add(survey, subject, "retry", head->troubled, retry_words(head),
        text_format("The next try is due %s, by: eoio run %s", when, survey->job_word));
    free(when);
    free(wait);
}

static void add_hold(struct survey *survey, const struct subject *subject)
{
    const struct outlook *outlook = &subject->outlook;
    char *since = findings_since(survey, outlook->lane.held);
    char *options = options_for(survey, subject, "hold");
    add(survey, subject, "hold",
        outlook->oldest > outlook->lane.held ? outlook->oldest : outlook->lane.held,
        text_format("held since %s (%" PRId64 " %s waiting).", since, subject->depth,
                    findings_files(subject->depth)),
        text_format("To go on: eoio release %s%s", survey->job_word, options));
    free(options);
    free(since);
}

static void note_outage(struct lanes_survey *all, const struct subject *subject,
                        const struct entry *head)
{
    struct waiters *outage = &all->waiters.outage;
    count_in(outage, subject, head->troubled);
    outage->spent |= retry_outage_spent(&all->survey->job->retry, &head->tries);
    if (!outage->example)
        outage->example = text_copy(head->error);
}

static void note_key(struct lanes_survey *all, const struct subject *subject,
                     const struct entry *head)
{
    const char *error = head->error ? head->error : "";
    struct waiters *waiters = table_get(&all->waiters.keys, error);
    if (!waiters) {
        waiters = memory_new(1, sizeof *waiters);
        waiters->example = text_copy(error);
        table_put(&all->waiters.keys, error, waiters);
    }
    count_in(waiters, subject, head->troubled);
}

/* Its head's turn has come, and the rest is up to the target. */
static void classify_ready(struct lanes_survey *all, const struct subject *subject,
                           const struct entry *head)
{
    struct target_waiters *waiters = &all->waiters;
    int64_t oldest = subject->outlook.oldest;
    if (all->refused) {
        count_in(&waiters->refused, subject, oldest);
        return;
    }
    if (all->closed)
        count_in(&waiters->closed, subject, oldest);
    if (all->down.tries)
        count_in(&waiters->outage, subject, all->down.since);
    else if (head->troubled && head->tries.outages)
        note_outage(all, subject, head);
    else if (head->troubled)
        add_retry(all->survey, subject, head);
    else
        count_in(&waiters->queued, subject, oldest);
}

/* The file that it waits for is stored, and has a finding of its own. */
static bool awaits_sorting(const struct outlook *outlook)
{
    if (!outlook->barrier.name || outlook->barrier_kind != BARRIER_UNSORTED)
        return false;
    return outlook->step.action == LANE_WAIT_UPLOAD ||
           (outlook->step.action == LANE_WAIT_GAP &&
            (outlook->barrier_unplaced || barrier_fills_gap(outlook)));
}

static void classify(struct lanes_survey *all, const struct subject *subject)
{
    struct survey *survey = all->survey;
    const struct outlook *outlook = &subject->outlook;
    const struct entry *head = outlook->front.items;
    enum lane_action action = outlook->step.action;
    if (outlook->lane.held)
        add_hold(survey, subject);
    if (all->job_held && head)
        count_in(&all->waiters.held, subject, outlook->oldest);
    if (!head || action == LANE_WAIT_DEAD || action == LANE_WAIT_HOLD)
        return;

    if (awaits_sorting(outlook))
        count_in(all->closed ? &all->waiters.closed : &all->waiters.queued, subject,
                 outlook->oldest);
    else if (action == LANE_WAIT_GAP)
        add_gap(survey, subject);
    else if (action == LANE_WAIT_UPLOAD)
        add_barrier(survey, subject, head);
    else if (outlook->lane.awaits_twin && action == LANE_SEND)
        add(survey, subject, "twin", head->received,
            text_format("%s waits for a file with the same business key, which may have arrived.",
                        head->file),
            text_format("If that one is in doubt, decide it: eoio dlq list %s%s", survey->job_word,
                        survey->target_option));
    else if (head->state == ENTRY_QUEUED && head->fault == FAULT_KEY)
        note_key(all, subject, head);
    else
        classify_ready(all, subject, head);
}

static void survey_lanes(struct lanes_survey *all, const char *const *lanes, size_t count)
{
    struct survey *survey = all->survey;
    struct outlook *outlooks = memory_new(count, sizeof *outlooks);
    int64_t *depths = memory_new(count, sizeof *depths);
    sequencer_look_at(&survey->job->order, survey->store, lanes, count, survey->now, 1, outlooks);
    queue_lane_depths(survey->store, lanes, count, depths);
    for (size_t i = 0; i < count; i++) {
        char *word = text_shell_word(lanes[i]);
        struct subject subject = {
            outlooks[i],
            depths[i],
            .lead = *lanes[i] ? text_format("lane %s: ", lanes[i]) : text_copy(""),
            .option = *lanes[i] ? text_format(" --lane %s", word) : text_copy(""),
        };
        classify(all, &subject);
        outlook_free(&subject.outlook);
        free(subject.option);
        free(subject.lead);
        free(word);
    }
    free(depths);
    free(outlooks);
}

void findings_of_lanes(struct survey *survey)
{
    const struct schedule *hours = survey->job->target.hours;
    struct lanes_survey all = {.survey = survey,
                               .job_held = mark_number(survey->store, MARK_HELD) != 0,
                               .refused = refusal_since(survey->store) != 0,
                               .closed = schedule_opens(hours, survey->now) > survey->now,
                               .down = outage_of(survey->store)};
    struct texts lanes = lanes_active(survey->store);
    all.waiters.outage.example = outage_cause(survey->store);
    all.waiters.outage.spent = outage_is_spent(survey->job, &all.down);
    for (size_t i = 0; i < lanes.count; i += LANES_AT_ONCE)
        survey_lanes(&all, (const char *const *)lanes.items + i,
                     lanes.count - i < LANES_AT_ONCE ? lanes.count - i : LANES_AT_ONCE);
    texts_free(&lanes);
    findings_of_target(survey, &all.waiters);
}
