#include "eoio/cli/call.h"
#include "eoio/cli/input.h"
#include "eoio/cli/output.h"
#include "eoio/operate/examine.h"
#include "eoio/operate/letters.h"

#include <inttypes.h>
#include <string.h>

static const char *const outcomes[] = {
    [LETTER_RETRY] = "queued again",
    [LETTER_CONFIRM] = "confirmed as arrived",
    [LETTER_DISCARD] = "discarded",
};

static struct desk desk_for_letter(struct call *call, struct premise *premise)
{
    struct desk desk = call_desk(call);
    desk.premise = premise->seen && *premise->seen ? premise : NULL;
    return desk;
}

static bool decide_one(struct call *call, enum letter_verb verb, struct error *err)
{
    int64_t id = 0;
    if (!call_id(call, 1, &id, err) || !call_open(call, call->arguments[0], OPEN_EXISTING, err))
        return false;
    struct premise premise = {PREMISE_LETTER, call_option(call, "seen"), .id = id};
    struct desk desk = desk_for_letter(call, &premise);
    struct version presumed;
    /* A confirmation is as true of a later attempt as of an earlier one. */
    if (!desk.premise && verb != LETTER_CONFIRM) {
        if (!letters_presume(&desk, id, &presumed, err))
            return false;
        premise.seen = presumed.text;
        desk = desk_for_letter(call, &premise);
    }
    if (!letters_decide(&desk, verb, id, err))
        return false;
    output_line("%s: entry %" PRId64 " is %s; delivery goes on from there", call->job->name, id,
                outcomes[verb]);
    return true;
}

static void tell_count(const struct call *call, enum letter_verb verb, size_t count,
                       const char *wanted)
{
    const char *job = call->job->name;
    if (count)
        output_line("%s: %zu dead letter%s %s; delivery goes on from there", job, count,
                    count == 1 ? " is" : "s are", outcomes[verb]);
    else if (call->only)
        output_line("%s: no dead letter of target %s %s; nothing changed", job,
                    settings_target_name(call->only), wanted);
    else
        output_line("%s: no dead letter %s; nothing changed", job, wanted);
}

static bool decide_all(struct call *call, enum letter_verb verb, struct error *err)
{
    size_t count = 0;
    if (!call_open(call, call->arguments[0], OPEN_EXISTING, err))
        return false;
    struct desk desk = call_desk(call);
    if (!letters_decide_all(&desk, verb, &count, err))
        return false;
    tell_count(call, verb, count, "is rejected or exhausted");
    return true;
}

static bool decide_through(struct call *call, enum letter_verb verb, struct error *err)
{
    const char *typed = call_option(call, "through");
    struct number through = {0};
    size_t count = 0;
    if (!number_parse(typed, strlen(typed), &through))
        return error_set(err, ERROR_USAGE, "--through: '%s' is not a number", typed);
    if (!call_open(call, call->arguments[0], OPEN_EXISTING, err))
        return false;
    struct desk desk = call_desk(call);
    if (!letters_decide_through(&desk, verb, call_option(call, "lane"), through,
                                call_option(call, "seen"), &count, err))
        return false;
    tell_count(call, verb, count, "up to that number is in doubt");
    return true;
}

static bool decide(struct call *call, enum letter_verb verb, struct error *err)
{
    bool all = call_flag(call, "all");
    bool through = call_option(call, "through");
    if (all + through + (call->count == 2) != 1)
        return error_set(err, ERROR_USAGE, "%s takes either an ID or --all or --through",
                         call->command->name);
    if (!through && call_option(call, "lane"))
        return error_set(err, ERROR_USAGE, "--lane goes with --through");
    if (all && call_option(call, "seen"))
        return error_set(err, ERROR_USAGE, "--seen goes with an ID or --through");
    if (through)
        return decide_through(call, verb, err);
    return all ? decide_all(call, verb, err) : decide_one(call, verb, err);
}

static bool retry(struct call *call, struct error *err)
{
    return decide(call, LETTER_RETRY, err);
}

static bool confirm(struct call *call, struct error *err)
{
    return decide(call, LETTER_CONFIRM, err);
}

static bool discard(struct call *call, struct error *err)
{
    return decide(call, LETTER_DISCARD, err);
}

static bool replace_with(struct call *call, int64_t id, const struct input *input,
                         struct error *err)
{
    if (!examine_correction(call->job, call->store, id, &input->source, err))
        return error_wrap(err, "nothing was replaced: %s", input->path);
    struct premise premise = {PREMISE_LETTER, call_option(call, "seen"), .id = id};
    struct desk desk = desk_for_letter(call, &premise);
    int64_t new_id = 0;
    if (!letters_replace(&desk, id, &input->source, &new_id, err))
        return false;
    output_line("%s: dead letter %" PRId64 " is replaced by entry %" PRId64
                "; the next run sends it",
                call->job->name, id, new_id);
    return true;
}

static bool replace(struct call *call, struct error *err)
{
    int64_t id = 0;
    struct input input;
    if (!call_id(call, 1, &id, err) || !call_open(call, call->arguments[0], OPEN_EXISTING, err) ||
        !input_open(&input, call->arguments[2], err))
        return false;
    bool ok = replace_with(call, id, &input, err);
    input_close(&input);
    return ok;
}

static const char through_help[] = "In place of ID: the lane's letters in doubt up to number N";
static const char lane_help[] = "Which lane, with --through";
static const char seen_help[] = "Only if the letter still has this version, from 'dlq show'";
static const char all_help[] = "In place of ID: every rejected and exhausted one";

const struct command letter_commands[] = {
    {.name = "dlq retry",
     .arguments = "JOB [ID]",
     .summary = "Send a dead letter again",
     .details =
         "Ask the receiver first if it is in doubt: it may have arrived. A conflict or late\n"
         "one takes the place of an unsent twin, or else goes out of order.",
     .required = "reason",
     .options = {{"reason", "TEXT", command_reason_help},
                 {"seen", "VERSION", seen_help},
                 {"all", NULL, all_help},
                 {"through", "N", through_help},
                 {"lane", "LANE", lane_help},
                 {"target", "NAME", command_target_help}},
     .run = retry},
    {.name = "dlq confirm",
     .arguments = "JOB [ID]",
     .summary = "Declare that it did arrive",
     .details = "It is recorded as delivered, and is not sent again. While the whole job is held,\n"
                "as after a restore, ID may also be that of a queued entry.",
     .required = "reason",
     .options = {{"reason", "TEXT", command_reason_help},
                 {"seen", "VERSION", seen_help},
                 {"all", NULL, all_help},
                 {"through", "N", through_help},
                 {"lane", "LANE", lane_help},
                 {"target", "NAME", command_target_help}},
     .run = confirm},
    {.name = "dlq discard",
     .arguments = "JOB [ID]",
     .summary = "Drop it, and let its lane go on",
     .details = "Its payload is set aside for the job's retention, where 'dlq export' finds it.",
     .required = "reason",
     .options = {{"reason", "TEXT", command_reason_help},
                 {"seen", "VERSION", seen_help},
                 {"all", NULL, all_help},
                 {"through", "N", through_help},
                 {"lane", "LANE", lane_help},
                 {"target", "NAME", command_target_help}},
     .run = discard},
    {.name = "dlq replace",
     .arguments = "JOB ID FILE",
     .summary = "Send a corrected file in its place",
     .details = "FILE must pass the job's content rules. It goes under the dead letter's name and\n"
                "number, and the old payload is set aside. Other targets keep the old one.",
     .required = "reason",
     .options = {{"reason", "TEXT", command_reason_help},
                 {"seen", "VERSION", seen_help},
                 {"target", "NAME", command_target_help}},
     .run = replace},
    {0},
};
