#include "eoio/findings/findings.h"

#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/core/record.h"
#include "eoio/core/trigger.h"
#include "eoio/core/version.h"
#include "eoio/store/journal.h"
#include "eoio/store/queue.h"
#include "eoio/store/receipts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A question, and the dlq command for a yes and for a no. */
static const struct remedy {
    const char *if_so;
    const char *verb;
    const char *if_not;
    const char *other;
} remedies[] = {
    [DEAD_NONE] = {"To send it", "retry", "To drop it", "discard"},
    [DEAD_REJECTED] = {"Once the cause is fixed", "retry", "To drop it", "discard"},
    [DEAD_EXHAUSTED] = {"Once the cause is fixed", "retry", "To drop it", "discard"},
    [DEAD_INVALID] = {"If the rules were at fault", "retry", "To drop it", "discard"},
    [DEAD_IN_DOUBT] = {"Ask the receiver. If it arrived", "confirm", "If not", "retry"},
    [DEAD_CONFLICT] = {"To send this version", "retry", "To drop it", "discard"},
    [DEAD_INCOMPLETE] = {"To send it as it is", "retry", "To drop it", "discard"},
    [DEAD_LATE] = {"To send it out of order", "retry", "To drop it", "discard"},
};

static const struct remedy *remedy_for(const struct entry *letter)
{
    static const struct remedy for_likeness = {"To send it all the same", "retry", "To drop it",
                                               "discard"};
    static const struct remedy for_scope = {"Once that is set (restart a watch)", "retry",
                                            "To drop it", "discard"};
    static const struct remedy for_unsorted = {"If the keys or rules were at fault", "retry",
                                               "To drop it", "discard"};
    static const struct remedy for_trigger = {"Once the cause is fixed, to send the trigger",
                                              "retry", "To go on without it", "discard"};
    static const struct remedy for_trigger_in_doubt = {"Ask the receiver. If the trigger arrived",
                                                       "confirm", "If not", "retry"};
    if (trigger_is_owed(letter))
        return letter->reason == DEAD_IN_DOUBT ? &for_trigger_in_doubt : &for_trigger;
    if (letter->unsorted && (letter->reason == DEAD_INVALID || letter->reason == DEAD_INCOMPLETE))
        return &for_unsorted;
    /* A conflict of numbers never gets as far as having a key. */
    if (letter->reason == DEAD_CONFLICT && letter->business_key)
        return &for_scope;
    return letter->reason == DEAD_INVALID && letter->vetted ? &for_likeness
                                                            : &remedies[letter->reason];
}

/* A file from before a reset or a wrap is a stranger to its number, but not to the audit log. */
static char *advice_against_repeat(const struct survey *survey, const struct entry *letter,
                                   const char *arguments)
{
    struct receipt original = {0};
    char *advice = NULL;
    if ((letter->reason == DEAD_LATE || letter->reason == DEAD_CONFLICT) &&
        receipts_recall_same(survey->store, letter, &original))
        advice = text_format("The audit log shows that it was %s before, as entry %" PRId64
                             ". To drop it: eoio dlq discard %s",
                             original.fate == FATE_DELIVERED ? "delivered" : "a duplicate",
                             original.entry, arguments);
    receipt_free(&original);
    return advice;
}

/* The late letters of a lane that has delivered no newer file. */
struct backlog {
    int64_t last_delivered; /* An entry. */
    bool any;
    struct position first;
};

struct letters_survey {
    struct survey *survey;
    struct table backlogs; /* By lane. */
};

static bool read_entry_id(void *id, int64_t n, const char *line)
{
    (void)n;
    json_t *record = json_loads(line, 0, NULL);
    *(int64_t *)id = json_get_number(record, "entry");
    json_decref(record);
    return false;
}

static bool note_late(void *context, const struct entry *letter)
{
    struct letters_survey *all = context;
    if (letter->reason != DEAD_LATE)
        return true;
    struct backlog *backlog = table_get(&all->backlogs, letter->lane);
    if (!backlog) {
        backlog = memory_new(1, sizeof *backlog);
        table_put(&all->backlogs, letter->lane, backlog);
        struct journal_filter filter = {.event = "delivered",
                                        .lane = letter->lane,
                                        .target = all->survey->target,
                                        .newest_first = true};
        journal_each(all->survey->store, &filter, read_entry_id, &backlog->last_delivered);
    }
    if (letter->id > backlog->last_delivered &&
        (!backlog->any || position_compare(&letter->position, &backlog->first) < 0)) {
        backlog->any = true;
        backlog->first = letter->position;
    }
    return true;
}

static void advise_reset(const struct letters_survey *all, const struct entry *letter,
                         struct buffer *advice)
{
    const struct backlog *backlog = table_get(&all->backlogs, letter->lane);
    if (!backlog || letter->id < backlog->last_delivered)
        return;
    buffer_format(advice, "\nOnly if every new file is late, bring the lane back: eoio reset %s %s",
                  all->survey->job_word, number_text(backlog->first.seq).digits);
    findings_add_option(advice, "--lane", letter->lane);
    findings_add_option(advice, "--period", backlog->first.period);
    buffer_format(advice, "%s --adopt --reason \"...\"", all->survey->target_option);
}

/* What may take its place unasked, or NULL. One that could not be sorted may have no number that
 * another file could share. */
static const char *successor_of(const struct entry *letter)
{
    if (!entry_is_correctable(letter) || letter->reason == DEAD_EXHAUSTED)
        return NULL;
    if (letter->reason != DEAD_INCOMPLETE)
        return record_has_number(letter) ? "A corrected file in staging takes its place." : NULL;
    if (record_has_number(letter))
        return "The whole file takes its place when it comes.";
    return letter->vanished ? NULL
                            : "If this upload goes on, the whole file takes its place. If the "
                              "sender makes the file anew, drop this one.";
}

static char *usual_advice(const struct letters_survey *all, const struct entry *letter,
                          const char *arguments)
{
    const struct remedy *remedy = remedy_for(letter);
    struct buffer advice = {0};
    if (letter->vanished)
        buffer_text(&advice, "Ask the sender for it.");
    else
        buffer_format(&advice, "%s: eoio dlq %s %s", remedy->if_so, remedy->verb, arguments);
    buffer_format(&advice, "\n%s: eoio dlq %s %s", remedy->if_not, remedy->other, arguments);
    if (letter->resent && !letter->maybe_sent)
        buffer_format(
            &advice,
            "\nTo give up all resends that wait: eoio archive cancel %s%s --reason \"...\"",
            all->survey->job_word, all->survey->target_option);
    else if (successor_of(letter))
        buffer_format(&advice, "\n%s", successor_of(letter));
    else if (letter->reason == DEAD_LATE)
        advise_reset(all, letter, &advice);
    return buffer_take(&advice);
}

static char *advice_for(const struct letters_survey *all, const struct entry *letter)
{
    /* Advice on an earlier attempt must not serve for this one. */
    bool again =
        letter->reason == DEAD_IN_DOUBT && journal_has_retry(all->survey->store, letter->id);
    char *arguments =
        text_format("%s %" PRId64 " --reason \"...\"%s%s", all->survey->job_word, letter->id,
                    again ? " --seen " : "", again ? version_of_entry(letter).text : "");
    char *advice = advice_against_repeat(all->survey, letter, arguments);
    if (!advice)
        advice = usual_advice(all, letter, arguments);
    free(arguments);
    return advice;
}

static bool add_letter(void *context, const struct entry *letter)
{
    const struct letters_survey *all = context;
    findings_add(
        all->survey,
        (struct finding){
            .kind = "dead",
            /* An entry that dies again after a retry is news again. */
            .key = text_format("dead:%" PRId64 ":%" PRId64, letter->id, letter->changed),
            .lane = letter->lane,
            .message = text_format("%s%s is dead letter %" PRId64 " (%s%s): %s",
                                   letter->resent ? "the resend of " : "", letter->file, letter->id,
                                   dead_reason_name(letter->reason),
                                   letter->parked ? "" : ", holds its lane", letter->error),
            .advice = advice_for(all, letter),
            .since = letter->changed,
            .standing = STANDING_NEEDS_PERSON,
            .alarming = true,
            .letter = letter,
        },
        false);
    return true;
}

void findings_of_letters(struct survey *survey)
{
    struct letters_survey all = {.survey = survey};
    queue_each_dead(survey->store, note_late, &all);
    queue_each_dead(survey->store, add_letter, &all);
    table_free(&all.backlogs, free);
}
