#include "eoio/deliver/choice.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/core/schedule.h"
#include "eoio/deliver/followers.h"
#include "eoio/deliver/stride.h"
#include "eoio/deliver/triggers.h"
#include "eoio/ledger/archiving.h"
#include "eoio/ledger/sequencer.h"
#include "eoio/store/queue.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    WINDOW_ENTRIES = 1024,
    LEAST_ENTRIES = 128,              /* For new turns, while long ones fill the window. */
    READ_AHEAD = 64,                  /* Entries, in a lane that sends one at a time. */
    PROVED_AT_ONCE = 4 * 1024 * 1024, /* Bytes, which the loop itself reads in a transaction. */
    MOST_TURNS = 2048,
    LANES_AT_ONCE = 512,
    /* A new window holds the running ones up for a few round trips. */
    WINDOW_INTERVAL = 1000,
    LONG_TRIAL = 10000, /* After this, the target may well be back, and the next lane tries too. */
};

static void lower(int64_t *wake, int64_t time)
{
    if (time < *wake)
        *wake = time;
}

/* A longer wait than the longest back-off comes from a clock that was set back. */
static bool allows_trial(const struct delivery *delivery, int64_t now, int64_t *wake)
{
    const struct settings *job = delivery->ledger->job;
    const struct outage *outage = &delivery->outage;
    if (delivery->batch && outage->due && outage_is_spent(job, outage))
        return false;
    if (outage->due <= now || outage->due - now > job->retry.max_backoff)
        return true;
    lower(wake, outage->due);
    return false;
}

size_t choice_room(const struct delivery *delivery, int64_t *wake)
{
    const struct world *world = delivery->ledger->world;
    const struct target *target = delivery->target;
    int64_t now = world->now(world);
    int64_t ticks = world->ticks(world);
    if (stop_requested() || delivery->refused || delivery->turns.count >= MOST_TURNS)
        return 0;
    bool has_work = delivery->scheduler.ready.count || delivery->scheduler.timer_count;
    if (has_work && delivery->paused_until > now) {
        lower(wake, delivery->paused_until);
        return 0;
    }
    bool trial = delivery->outage.tries;
    if (!has_work || (trial && !allows_trial(delivery, now, wake)))
        return 0;
    lower(wake, scheduler_next_wake(&delivery->scheduler));
    size_t room = trial ? 1 : target->lanes;
    bool sending = false;
    for (size_t i = 0; i < delivery->turns.count && room; i++) {
        const struct turn *turn = delivery->turns.items[i];
        bool examining = turn->stage == STAGE_EXAMINING;
        int64_t age = ticks - turn->began;
        bool stuck = examining && age >= EXAMINING_PATIENCE &&
                     (target->calls->split || !turn->sends->work->inspection->done);
        room -= !stuck && !(trial && age >= LONG_TRIAL);
        sending |= turn->stage == STAGE_SENDING;
    }
    if (target->staged && sending && ticks - delivery->planned < WINDOW_INTERVAL)
        return 0;
    return room < delivery->scheduler.ready.count ? room : delivery->scheduler.ready.count;
}

static void requeue(struct delivery *delivery, const char *lane, int64_t wake)
{
    if (wake == WAKE_ON_CHANGE || wake == WAKE_ON_POLL)
        works_forget(&delivery->works, lane);
    else
        works_forget_stale(&delivery->works, lane, wake > WAKE_NOW ? wake : delivery->ledger->now);
    scheduler_rest(&delivery->scheduler, lane, wake);
}

/* For a lane that has not simply delivered its turn. */
static void rest(struct delivery *delivery, const char *lane, int64_t wake)
{
    followers_forget(delivery, lane);
    requeue(delivery, lane, wake);
}

static bool is_examined_aside(const struct settings *job)
{
    return content_reads_payloads(&job->content) || job->packing.pack.count;
}

static bool commits_each(const struct target *target)
{
    return !target->staged && !target->idempotent && target->run <= 1;
}

static size_t longest_turn(const struct delivery *delivery)
{
    const struct target *target = delivery->target;
    if (target->staged)
        return WINDOW_ENTRIES;
    return target->idempotent ? stride_length(delivery) : MAX(target->run, 1);
}

/* An owed trigger has a turn to itself. */
static size_t fitting(const struct delivery *delivery, const struct outlook *outlook)
{
    bool proves = !delivery->target->staged && !is_examined_aside(delivery->ledger->job);
    uint64_t most = proves ? PROVED_AT_ONCE : WINDOW_BYTES;
    const struct entry *entries = outlook->front.items;
    size_t count = 1;
    for (uint64_t bytes = entries->size; count < outlook->sendable; count++)
        if ((bytes += entries[count].size) > most || trigger_is_owed(entries) ||
            trigger_is_owed(&entries[count]))
            break;
    return count;
}

static void begin_turn(struct delivery *delivery, const char *lane, struct outlook *outlook)
{
    struct ledger *ledger = delivery->ledger;
    struct entries *front = &outlook->front;
    bool resolving = outlook->step.action == LANE_RESOLVE;
    if (resolving) {
        entries_free(front);
        *front = queue_prepared(ledger->store, lane, INT32_MAX);
    }
    size_t count = resolving ? front->count : fitting(delivery, outlook);
    if (!count) {
        rest(delivery, lane, WAKE_NOW);
        return;
    }
    works_forget_stale(&delivery->works, lane, ledger->now);
    for (size_t i = 0; !resolving && i < count; i++)
        works_begin(&delivery->works, &front->items[i], ledger->now);
    if (!resolving && commits_each(delivery->target))
        followers_keep(delivery, front, count);
    struct turn *turn = turn_new(ledger, delivery->target, lane, front,
                                 resolving ? count : MIN(count, longest_turn(delivery)));
    for (size_t i = 0; !resolving && i < turn->count; i++)
        turn->sends[i].work = works_find(&delivery->works, turn->sends[i].entry.id);
    for (size_t i = 0; resolving && i < turn->count; i++)
        triggers_recall(ledger->job, &turn->sends[i]);
    if (!resolving)
        inspector_hurry(delivery->works.inspector, turn->sends->work->inspection);
    turn->outages = delivery->outage.tries;
    turns_add(&delivery->turns, turn);
}

/* How many entries each of so many lanes may bring. */
static size_t share_of(const struct delivery *delivery, size_t lanes)
{
    size_t used = 0;
    for (size_t i = 0; i < delivery->turns.count; i++)
        used += delivery->turns.items[i]->count - delivery->turns.items[i]->next;
    size_t room = used + LEAST_ENTRIES < WINDOW_ENTRIES ? WINDOW_ENTRIES - used : LEAST_ENTRIES;
    size_t share = room / (lanes + delivery->scheduler.ready.count);
    if (delivery->outage.tries || !share)
        return 1;
    size_t longest = longest_turn(delivery);
    /* The next turn's entries are examined while this one's are sent. */
    if (is_examined_aside(delivery->ledger->job) || commits_each(delivery->target))
        longest = MAX(2 * longest, READ_AHEAD);
    return MIN(share, longest);
}

static bool is_last(const struct outlook *outlook)
{
    const struct entry *head = outlook->front.items;
    return !head->out_of_order && outlook->lane.has_highest &&
           position_compare(&head->position, &outlook->lane.highest) == 0;
}

/* After a failure the head goes alone, so that no window is uploaded for each retry. */
static bool wants_more(const struct delivery *delivery, const struct outlook *outlook)
{
    const struct entry *head = outlook->front.items;
    return outlook->step.action == LANE_SEND && !is_last(outlook) && !head->troubled &&
           !trigger_is_owed(head) && !archiving_follows_parked(delivery->ledger, head) &&
           (longest_turn(delivery) > 1 || !works_find(&delivery->works, head->id));
}

static bool is_left_to_next_run(const struct delivery *delivery, const struct outlook *outlook)
{
    enum lane_action action = outlook->step.action;
    const struct entry *head = outlook->front.items;
    return (action == LANE_SEND || action == LANE_RESOLVE || action == LANE_WAIT_RETRY) &&
           delivery->batch && head->due &&
           retry_outage_spent(&delivery->ledger->job->retry, &head->tries);
}

/* When a head may go that falls due outside the target's hours, or 0 for any other. */
static int64_t next_opening(const struct ledger *ledger, const struct outlook *outlook)
{
    const struct schedule *hours = ledger->job->target.hours;
    enum lane_action action = outlook->step.action;
    const struct entry *head = outlook->front.items;
    if (!hours || (action != LANE_SEND && action != LANE_WAIT_RETRY) ||
        head->state != ENTRY_QUEUED || trigger_is_owed(head))
        return 0;
    int64_t due = action == LANE_SEND ? ledger->now : outlook->step.wake;
    int64_t opens = schedule_opens(hours, due);
    return opens > due ? opens : 0;
}

/* Returns false, and does nothing, if the lane wants a longer look. */
static bool act(struct delivery *delivery, const char *lane, struct outlook *outlook,
                bool may_look_again)
{
    struct ledger *ledger = delivery->ledger;
    enum lane_action action = outlook->step.action;
    int64_t opening = next_opening(ledger, outlook);
    if (store_failed(ledger->store) ||
        (action == LANE_SEND && triggers_waive(ledger, outlook->front.items)))
        rest(delivery, lane, WAKE_NOW);
    else if (is_left_to_next_run(delivery, outlook))
        rest(delivery, lane, WAKE_ON_CHANGE);
    else if (opening)
        rest(delivery, lane, opening);
    else if (may_look_again && wants_more(delivery, outlook))
        return false;
    else if (action == LANE_SEND || action == LANE_RESOLVE)
        begin_turn(delivery, lane, outlook);
    else
        rest(delivery, lane, outlook->step.wake);
    return true;
}

/* Returns how many lanes want a longer look, and moves those to the front. */
static size_t visit(struct delivery *delivery, const char **lanes, size_t count, size_t limit,
                    bool may_look_again)
{
    struct ledger *ledger = delivery->ledger;
    struct outlook *outlooks = memory_new(count, sizeof *outlooks);
    size_t again = 0;
    sequencer_look_at(ledger->rules, ledger->store, lanes, count, ledger->now, limit, outlooks);
    for (size_t i = 0; i < count; i++) {
        sequencer_advance(ledger, &outlooks[i]);
        if (!act(delivery, lanes[i], &outlooks[i], may_look_again))
            lanes[again++] = lanes[i];
        outlook_free(&outlooks[i]);
    }
    free(outlooks);
    return again;
}

void choice_begin_turns(struct delivery *delivery, size_t room)
{
    const char **lanes = memory_new(room, sizeof *lanes);
    size_t unknown = 0;
    for (size_t i = 0; i < room; i++) {
        const char *lane = scheduler_take(&delivery->scheduler);
        struct outlook outlook = {0};
        if (followers_take(delivery, lane, &outlook))
            act(delivery, lane, &outlook, false);
        else
            lanes[unknown++] = lane;
        outlook_free(&outlook);
    }
    size_t again = visit(delivery, lanes, unknown, 1, share_of(delivery, 1) > 1);
    if (again)
        visit(delivery, lanes, again, share_of(delivery, again), false);
    free(lanes);
    delivery->planned = delivery->ledger->world->ticks(delivery->ledger->world);
}

void choice_end_turns(struct delivery *delivery, bool confirmed)
{
    struct turns *turns = &delivery->turns;
    bool full = inspector_is_full(delivery->works.inspector);
    size_t kept = 0;
    for (size_t t = 0; t < turns->count; t++) {
        struct turn *turn = turns->items[t];
        if (!turn->ended || (turn_is_committed(turn) && !confirmed)) {
            turns->items[kept++] = turn;
            continue;
        }
        for (size_t i = 0; i < turn->loaded; i++)
            if (i < turn->recorded || turn->sends[i].entry.state == ENTRY_DEAD)
                works_drop(&delivery->works, works_find(&delivery->works, turn->sends[i].entry.id));
        if (full && inspector_is_full(delivery->works.inspector) &&
            (turn->rest != WAKE_NOW || turn->next < turn->count || !turn->next))
            works_forget(&delivery->works, turn->lane);
        lanes_await_twin(delivery->ledger->store, turn->lane, turn->rest == WAKE_ON_TWIN);
        if (turn->recorded < turn->loaded)
            followers_forget(delivery, turn->lane);
        requeue(delivery, turn->lane, turn->rest);
        turn_free(turn);
    }
    turns->count = kept;
}

struct failed_lane {
    const char *lane;
    int64_t time;
};

static int by_time(const void *left, const void *right)
{
    const struct failed_lane *a = left;
    const struct failed_lane *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

/* Returns when its head last failed, or 0. */
static int64_t reopen(struct ledger *ledger, struct outlook *outlook)
{
    struct entry *head = outlook->front.items;
    if (head && head->due && retry_outage_spent(&ledger->job->retry, &head->tries)) {
        head->due = 0;
        queue_save(ledger->store, head);
    }
    int64_t tried = head && head->troubled ? head->changed : 0;
    outlook_free(outlook);
    return tried;
}

/* Those that were tried last come last. Else one file that breaks the connection would get each
 * run's only trial. */
void choice_wake_lanes(struct delivery *delivery)
{
    struct ledger *ledger = delivery->ledger;
    struct texts lanes = lanes_active(ledger->store);
    struct outlook *outlooks = memory_new(LANES_AT_ONCE, sizeof *outlooks);
    struct failed_lane *failed = memory_new(lanes.count, sizeof *failed);
    size_t count = 0;
    for (size_t i = 0; i < lanes.count; i++) {
        if (i % LANES_AT_ONCE == 0)
            sequencer_look_at(ledger->rules, ledger->store, (const char *const *)lanes.items + i,
                              lanes.count - i < LANES_AT_ONCE ? lanes.count - i : LANES_AT_ONCE,
                              ledger->now, 1, outlooks);
        failed[count] =
            (struct failed_lane){lanes.items[i], reopen(ledger, &outlooks[i % LANES_AT_ONCE])};
        if (failed[count].time)
            count++;
        else
            scheduler_wake(&delivery->scheduler, lanes.items[i]);
    }
    qsort(failed, count, sizeof *failed, by_time);
    for (size_t i = 0; i < count; i++)
        scheduler_wake(&delivery->scheduler, failed[i].lane);
    struct outage outage = outage_of(ledger->store);
    if (outage_is_spent(ledger->job, &outage))
        outage_end_wait(ledger->store);
    if (ledger->job->retry.outage_dead)
        outage_end(ledger->store);
    free(failed);
    free(outlooks);
    texts_free(&lanes);
}
