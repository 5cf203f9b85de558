#include "eoio/deliver/outcome.h"

#include "eoio/deliver/stride.h"
#include "eoio/deliver/triggers.h"
#include "eoio/ledger/archiving.h"
#include "eoio/ledger/outage.h"
#include "eoio/ledger/refusal.h"
#include "eoio/ledger/sequencer.h"
#include "eoio/store/copies.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"

#include <stdlib.h>

enum {
    ASK_AGAIN = 500, /* About a send that is still going on. */
    LOOK_FOR_KEY = 5000,
};

static int64_t delay(const struct ledger *ledger, int64_t count, int64_t retry_after)
{
    return retry_delay(&ledger->job->retry, count, retry_after,
                       ledger->world->random(ledger->world));
}

static void note_trouble(const struct ledger *ledger, struct entry *entry, const char *error)
{
    char *words = triggers_explain(entry, error, false);
    free(entry->error);
    entry->error = words;
    entry->changed = ledger->now;
    if (!entry->troubled)
        entry->troubled = ledger->now;
}

static void give_up(struct ledger *ledger, struct entry *entry, enum dead_reason reason,
                    const char *error)
{
    char *words = triggers_explain(entry, error, true);
    ledger_kill(ledger, entry, reason, words);
    free(words);
}

/* The entry is known not to have arrived, or may be repeated without harm. */
static void try_again(struct ledger *ledger, struct entry *entry, const char *reason)
{
    enum fault fault = entry->fault;
    entry->fault = FAULT_NONE;
    entry->due = 0;
    entry_move(entry, ENTRY_QUEUED, ledger->now);
    if (fault == FAULT_NONE) {
        queue_save(ledger->store, entry);
        return;
    }
    struct tries *tries = &entry->tries;
    enum retry_step step = retry_count(&ledger->job->retry, tries, fault);
    if (step == RETRY_REJECTED || step == RETRY_EXHAUSTED) {
        give_up(ledger, entry, step == RETRY_REJECTED ? DEAD_REJECTED : DEAD_EXHAUSTED,
                entry->error);
        if (step == RETRY_REJECTED)
            refusal_note_letter(ledger, entry);
        return;
    }
    int64_t count = step == RETRY_REPROCESS ? 0 : tries->outages ? tries->outages : tries->failures;
    int64_t wait = delay(ledger, count, entry->retry_after);
    entry->due = wait ? ledger->now + wait : 0;
    ledger_trouble(ledger, entry, "retry", step == RETRY_REPROCESS ? "reprocess" : reason);
}

static enum fault fault_of(const struct failure *failure, const struct judgement *judgement)
{
    if (judgement->refusal)
        return FAULT_OUTAGE;
    if (judgement->dead)
        return FAULT_LASTING;
    enum error_kind kind = failure->error.kind;
    bool outage = kind == ERROR_UNREACHABLE || kind == ERROR_EXISTS || kind == ERROR_BUSY;
    return outage ? FAULT_OUTAGE : FAULT_PASSING;
}

/* The attempt counts against nothing, and leaves the entry as ready as it was. */
static void await_login(struct ledger *ledger, struct entry *entry)
{
    entry_move(entry, ENTRY_QUEUED, ledger->now);
    entry->fault = FAULT_NONE;
    entry->troubled = entry->due = entry->tries.outages = 0;
    ledger_refused(ledger, entry);
}

static void doubt(struct ledger *ledger, struct entry *entry, const char *why)
{
    const char *cause = entry->fault ? entry->error : "the run ended while it was being sent";
    bool news = why && !text_equal(why, cause);
    char *error = news ? text_format("%s; %s", cause, why) : text_copy(cause);
    entry->maybe_sent = true;
    give_up(ledger, entry, DEAD_IN_DOUBT, error);
    free(error);
}

/* With `outage = dead` each file has its own retries to spend. */
static bool is_down(const struct ledger *ledger, const struct failure *failure,
                    const struct judgement *judgement)
{
    return !ledger->job->retry.outage_dead && !judgement->dead &&
           (failure->error.kind == ERROR_UNREACHABLE || judgement->refusal);
}

/* Of the turns that meet an outage together, the first speaks for all. */
static bool is_known(struct ledger *ledger, const struct turn *turn)
{
    return outage_of(ledger->store).tries > turn->outages;
}

/* It has not arrived, and its attempt does not count. */
static void put_back(struct ledger *ledger, struct send *send)
{
    send->entry.attempts = send->parcel.retries;
    triggers_unpair(&send->entry);
    entry_move(&send->entry, ENTRY_QUEUED, ledger->now);
    if (send->keeps_body && !send->entry.maybe_sent)
        queue_keep_body(ledger->store, &send->entry, NULL);
    queue_save(ledger->store, &send->entry);
}

static void count_attempt(struct ledger *ledger, struct send *send,
                          const struct judgement *judgement)
{
    struct entry *entry = &send->entry;
    const struct failure *failure = &send->parcel.failure;
    entry->attempts = send->parcel.retries + 1;
    entry->fault = fault_of(failure, judgement);
    entry->retry_after = failure->retry_after;
    /* Only the rules need a command's lines apart. Elsewhere a line break is part of a name. */
    char *line = failure->source == FAILURE_COMMAND ? text_one_line(failure->error.text) : NULL;
    note_trouble(ledger, entry, line ? line : failure->error.text);
    free(line);
}

/* The receiver may act on what lies under the trigger's name, and eoio's own would be a second. */
static bool is_forestalled(const struct send *send)
{
    return trigger_is_owed(&send->entry) && send->parcel.failure.error.kind == ERROR_EXISTS;
}

/* Whether another lane has just taken its name, which is not on record yet. */
static bool is_outrun(const struct delivery *delivery, const struct send *send)
{
    for (size_t t = 0; t < delivery->turns.count; t++) {
        const struct turn *turn = delivery->turns.items[t];
        for (size_t i = turn->recorded; i < turn->next; i++)
            if (text_equal(turn->sends[i].parcel.name, send->parcel.name))
                return true;
    }
    return false;
}

/* What a failure says of the target as a whole. */
static void tell_other_lanes(struct ledger *ledger, struct send *send, bool down, bool ours)
{
    const struct failure *failure = &send->parcel.failure;
    bool unreached = failure->error.kind == ERROR_UNREACHABLE;
    if (down)
        outage_extend(ledger, &send->entry);
    else if (!ours && !send->work->inspection->error.kind && !unreached)
        outage_end(ledger->store);
    if (unreached && failure->retry_after)
        refusal_pause(ledger, failure->retry_after);
}

static void drop_doubt(const struct target *target, struct send *send)
{
    if (target->keeps_keys && send->parcel.arrival == ARRIVAL_NEVER)
        send->entry.maybe_sent = false;
}

static void take_failure(struct delivery *delivery, struct turn *turn, bool published)
{
    struct ledger *ledger = delivery->ledger;
    struct send *send = &turn->sends[turn->next];
    struct entry *entry = &send->entry;
    const struct failure *failure = &send->parcel.failure;
    struct judgement judgement = classifier_judge(ledger->job->classifier, failure);
    bool unknown = published && (failure->unknown || judgement.unknown);
    /* Our own stop or failing store is no fault of the entry's. */
    bool ours = failure->error.kind == ERROR_STOPPED || failure->error.kind == ERROR_STORE;
    bool invalid = failure->error.kind == ERROR_INVALID;
    bool stops = judgement.refusal && judgement.dead && !ours && !invalid;
    bool down = !unknown && !ours && !invalid && is_down(ledger, failure, &judgement);
    triggers_follow(send);
    drop_doubt(delivery->target, send);
    if (!unknown)
        triggers_unpair(entry);
    if ((down && is_known(ledger, turn)) || (failure->error.kind == ERROR_STOPPED && !unknown)) {
        put_back(ledger, send);
        return;
    }
    if (!ours)
        count_attempt(ledger, send, &judgement);
    if (unknown && delivery->target->grace)
        entry->tries.outages = 0;
    if (!unknown && send->keeps_body && !entry->maybe_sent)
        queue_keep_body(ledger->store, entry, NULL);

    if (unknown && ours)
        queue_save(ledger->store, entry);
    else if ((unknown && send->parcel.arrival == ARRIVAL_DOUBT) || is_forestalled(send))
        doubt(ledger, entry, NULL);
    else if (unknown)
        ledger_trouble(ledger, entry, "unconfirmed", NULL);
    else if (invalid)
        ledger_kill(ledger, entry, DEAD_INVALID, entry->error);
    else if (stops)
        await_login(ledger, entry);
    else if (failure->error.kind == ERROR_EXISTS && archiving_meets_itself(ledger, entry) &&
             !is_outrun(delivery, send))
        archiving_park(ledger, entry);
    else
        try_again(ledger, entry, down ? "outage" : NULL);

    if (stops)
        refusal_begin(ledger, entry->error);
    tell_other_lanes(ledger, send, down, ours);
}

/* No attempt was made, and nothing is counted. A batch leaves the lane to the next run. */
static void await_key(struct delivery *delivery, struct turn *turn, const char *why)
{
    struct ledger *ledger = delivery->ledger;
    struct entry *entry = &turn->sends[turn->next].entry;
    if (entry->fault != FAULT_KEY || !text_equal(entry->error, why)) {
        entry->fault = FAULT_KEY;
        entry->due = 0;
        note_trouble(ledger, entry, why);
        ledger_trouble(ledger, entry, "retry", "key");
    }
    turn->rest = delivery->batch ? WAKE_ON_CHANGE : ledger->now + LOOK_FOR_KEY;
}

void outcome_failed(struct delivery *delivery, struct turn *turn, bool published)
{
    struct send *send = &turn->sends[turn->next];
    const struct error *error = &send->parcel.failure.error;
    if (send->lost) {
        send->entry.maybe_sent = true;
        ledger_kill(delivery->ledger, &send->entry, DEAD_IN_DOUBT, error->text);
    } else if (error->kind == ERROR_USAGE && send->work->inspection->error.kind == ERROR_USAGE) {
        await_key(delivery, turn, error->text);
    } else {
        take_failure(delivery, turn, published);
    }
    if (error->kind == ERROR_STORE)
        error_copy(&delivery->broken, error);
    /* Only a copy whose publishing was plainly refused is as good as before. */
    if (send->entry.state != ENTRY_QUEUED || send->work->inspection->error.kind) {
        works_drop(&delivery->works, send->work);
        send->work = NULL;
    }
}

/* The turn's first unrecorded entry stays prepared, and the target is asked about it later. */
static void ask_later(struct delivery *delivery, struct turn *turn, const struct failure *failure)
{
    struct ledger *ledger = delivery->ledger;
    struct entry *entry = &turn->sends[turn->recorded].entry;
    const struct error *why = &failure->error;
    struct judgement judgement = classifier_judge(ledger->job->classifier, failure);
    if (why->kind == ERROR_REFUSED && judgement.dead) {
        refusal_begin(ledger, why->text);
        return;
    }
    /* A folder can always tell once it is back; a probe may never answer. */
    bool probed = delivery->target->grace;
    bool down = !probed && is_down(ledger, failure, &judgement);
    if (down && is_known(ledger, turn))
        return;
    entry->tries.outages++;
    if (probed && retry_outage_spent(&ledger->job->retry, &entry->tries)) {
        doubt(ledger, entry, why->text);
        return;
    }
    note_trouble(ledger, entry, why->text);
    entry->due = ledger->now + delay(ledger, entry->tries.outages, failure->retry_after);
    ledger_trouble(ledger, entry, "retry", "finding out whether it arrived");
    if (down)
        outage_extend(ledger, entry);
}

static void ask_again(struct ledger *ledger, struct entry *entry, int64_t wait, const char *why)
{
    note_trouble(ledger, entry, entry->fault ? entry->error : why);
    entry->tries.outages = 0;
    entry->due = ledger->now + wait;
    queue_save(ledger->store, entry);
}

static bool clock_has_jumped(struct ledger *ledger, int64_t lead, int64_t grace)
{
    return llabs(lead - mark_number(ledger->store, MARK_CLOCK_LEAD)) > grace / 100;
}

/* A clock that jumps ahead, also between two runs, must not cut short the grace in which a lost
 * request may still arrive. So each jump starts it anew, as does a restart of the machine. */
static void begin_grace(struct delivery *delivery, struct entry *entry)
{
    struct ledger *ledger = delivery->ledger;
    int64_t grace = delivery->target->grace;
    int64_t lead = delivery_clock_lead(delivery);
    if (clock_has_jumped(ledger, lead, grace)) {
        mark_set_number(ledger->store, MARK_CLOCK_LEAD, lead);
        mark_set_number(ledger->store, MARK_CLOCK_SINCE, ledger->world->now(ledger->world));
    }
    ask_again(ledger, entry, grace, "the probe has not seen it yet");
}

/* Only ask_again() leaves a prepared entry with a due time and no outage. */
static bool grace_is_over(struct ledger *ledger, const struct turn *turn, const struct entry *entry,
                          int64_t grace)
{
    return entry->due && !entry->tries.outages && turn->asked >= entry->due &&
           !clock_has_jumped(ledger, turn->clock_lead, grace) &&
           turn->asked >= mark_number(ledger->store, MARK_CLOCK_SINCE) + grace;
}

static void arrive(struct ledger *ledger, struct entry *entry, bool inferred, bool counted)
{
    entry->attempts += !counted;
    entry->inferred |= inferred;
    entry_move(entry, ENTRY_ARRIVED, ledger->now);
    queue_save(ledger->store, entry);
}

/* The entry has waited out the outage that lost its answer, and the target is back. */
static void forget_outage(struct ledger *ledger, struct entry *entry)
{
    entry->fault = FAULT_NONE;
    entry->tries.outages = 0;
    outage_end(ledger->store);
}

static void take_answer(struct delivery *delivery, const struct turn *turn, struct send *send)
{
    struct ledger *ledger = delivery->ledger;
    const struct target *target = delivery->target;
    struct entry *entry = &send->entry;
    enum arrival arrival = send->parcel.arrival;
    const char *why = send->parcel.failure.error.text;
    triggers_follow(send);
    if (arrival == ARRIVAL_PROVEN || arrival == ARRIVAL_INFERRED) {
        arrive(ledger, entry, arrival == ARRIVAL_INFERRED, !target->staged || entry->fault);
    } else if (arrival == ARRIVAL_DOUBT) {
        doubt(ledger, entry, why);
    } else if (arrival == ARRIVAL_PENDING) {
        ask_again(ledger, entry, ASK_AGAIN, why);
    } else if (arrival == ARRIVAL_NOT_YET && !grace_is_over(ledger, turn, entry, target->grace)) {
        begin_grace(delivery, entry);
    } else {
        entry->maybe_sent |= arrival == ARRIVAL_HARMLESS;
        drop_doubt(target, send);
        if (target->keeps_keys && turn->outages && entry->fault == FAULT_OUTAGE)
            forget_outage(ledger, entry);
        triggers_unpair(entry);
        if (!entry->maybe_sent)
            queue_keep_body(ledger->store, entry, NULL);
        try_again(ledger, entry, NULL);
    }
}

/* Up to which send the turn may have got: the last that may have arrived, with none before it that
 * is known not to have. */
static size_t reach_of(const struct turn *turn)
{
    size_t reach = 0;
    for (size_t i = 0; i < turn->count; i++) {
        if (turn->sends[i].entry.original)
            continue;
        const struct parcel *parcel = &turn->sends[i].parcel;
        if (parcel->arrival != ARRIVAL_NEVER || parcel->step == TRIGGER_OWED)
            reach = i;
        if (parcel->arrival == ARRIVAL_NEVER)
            break;
    }
    return reach;
}

static void take_answers(struct delivery *delivery, struct turn *turn)
{
    struct ledger *ledger = delivery->ledger;
    /* What one file's absence means depends on those before it, so they are judged together. */
    for (const struct send *send = turn->sends; send < turn->sends + turn->count; send++) {
        if (send->entry.original || send->parcel.arrival != ARRIVAL_UNASKED)
            continue;
        if (send->parcel.failure.error.kind != ERROR_STOPPED)
            ask_later(delivery, turn, &send->parcel.failure);
        return;
    }
    /* A duplicate that later files may have passed can no longer be anything else. */
    size_t reach = reach_of(turn);
    for (size_t i = 0; i < turn->count; i++) {
        struct send *send = &turn->sends[i];
        if (!send->entry.original)
            take_answer(delivery, turn, send);
        else if (i < reach)
            arrive(ledger, &send->entry, false, true);
        else
            put_back(ledger, send);
    }
    sequencer_settle(ledger, turn->lane);
}

static void record(struct delivery *delivery, struct send *send)
{
    struct ledger *ledger = delivery->ledger;
    if (send->entry.original) {
        send->original.time = send->original.time ? send->original.time : ledger->now;
        ledger_business_duplicate(ledger, &send->entry, &send->original);
    } else {
        if (send->flag_on_arrival || trigger_is_owed(&send->entry))
            ledger_flag_repeat(ledger, &send->entry);
        char *reference = inspector_reference(delivery->works.inspector, &send->parcel.reply);
        ledger_deliver(ledger, &send->entry, reference);
        free(reference);
        if (delivery->target->staged)
            copies_remove(ledger->store, send->entry.window, send->entry.id);
        outage_end(ledger->store);
    }
    works_drop(&delivery->works, send->work);
    send->work = NULL;
}

/* Whether it has ended between a file and its trigger. */
static bool is_halfway(const struct turn *turn)
{
    return turn->ended && turn->launched && turn->sends[turn->next].parcel.step == TRIGGER_OWED &&
           !trigger_is_owed(&turn->sends[turn->next].entry);
}

/* No request for these ever left. */
static void give_back(struct delivery *delivery, struct turn *turn, size_t first)
{
    for (size_t i = first; i < turn->count; i++)
        put_back(delivery->ledger, &turn->sends[i]);
}

/* Those behind a failure stay prepared if they may have arrived with it. */
static void end_sending(struct delivery *delivery, struct turn *turn)
{
    size_t unsent = turn_unsent(turn);
    if (turn->launched)
        outcome_failed(delivery, turn, true);
    if (turn->launched && turn->sends[turn->next].parcel.copies_spent)
        works_give_up_copies(&delivery->works, turn->lane);
    for (size_t i = turn->next + 1; i < unsent; i++) {
        works_drop(&delivery->works, turn->sends[i].work);
        turn->sends[i].work = NULL;
    }
    give_back(delivery, turn, unsent);
}

void outcome_confirm(struct delivery *delivery, struct turn *turn, const struct error *unsynced)
{
    bool resolved = turn->stage == STAGE_RESOLVING && turn->launched && turn->ended;
    /* What the target showed may not survive a power cut, so it is treated like a lost reply. */
    if (unsynced->kind && (resolved || turn->recorded < turn->next || is_halfway(turn))) {
        turn->ended = true;
        ask_later(delivery, turn, &(struct failure){.source = FAILURE_FOLDER, .error = *unsynced});
        works_forget(&delivery->works, turn->lane);
        return;
    }
    if (resolved)
        take_answers(delivery, turn);
    if (turn->stage != STAGE_SENDING)
        return;
    bool overdue = stride_is_overdue(delivery, turn);
    turn->ended |= overdue && !turn->launched;
    if (turn->ended || overdue)
        stride_learn(delivery, turn);
    for (; turn->recorded < turn->next; turn->recorded++)
        record(delivery, &turn->sends[turn->recorded]);
    if (turn->ended) {
        end_sending(delivery, turn);
    } else if (overdue) {
        give_back(delivery, turn, turn->called);
        turn_cut(turn, turn->called);
    }
}
