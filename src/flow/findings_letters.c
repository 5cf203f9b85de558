#include "eoio/flow/findings.h"

#include "eoio/store/queue.h"

#include <inttypes.h>
#include <stdlib.h>

/* A question, and the dlq command for a yes and for a no. */
static const struct {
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
    [DEAD_LATE] = {"To send it out of order", "retry", "To drop it", "discard"},
};

static bool add_letter(void *context, const struct entry *letter)
{
    struct survey *survey = context;
    bool correctable = letter->reason == DEAD_REJECTED || letter->reason == DEAD_INVALID;
    char *arguments = text_format("%s %" PRId64 " --reason \"...\"", survey->job_word, letter->id);
    findings_add(
        survey,
        (struct finding){
            .kind = "dead",
            /* An entry that dies again after a retry is news again. */
            .key = text_format("dead:%" PRId64 ":%" PRId64, letter->id, letter->changed),
            .lane = letter->lane,
            .message = text_format("%s is dead letter %" PRId64 " (%s%s): %s", letter->file,
                                   letter->id, dead_reason_name(letter->reason),
                                   letter->parked ? "" : ", holds its lane", letter->error),
            .advice = text_format(
                "%s: eoio dlq %s %s\n%s: eoio dlq %s %s%s", remedies[letter->reason].if_so,
                remedies[letter->reason].verb, arguments, remedies[letter->reason].if_not,
                remedies[letter->reason].other, arguments,
                correctable ? "\nA corrected file in staging takes its place." : ""),
            .since = letter->changed,
            .standing = STANDING_NEEDS_PERSON,
            .alarming = true,
            .letter = letter,
        },
        false);
    free(arguments);
    return true;
}

void findings_of_letters(struct survey *survey)
{
    queue_each_dead(survey->store, add_letter, survey);
}
