#include "eoio/run/director.h"

#include "eoio/base/text.h"
#include "eoio/run/rest.h"

#include <stdlib.h>

enum {
    NAP = 200, /* A sleeping run looks this often for a stop and for operators' decisions, ... */
    SHORT_NAP = 10,    /* ... and this often for the owner mark, while delivery waits for that. */
    CROWDED_NAP = 500, /* For one of many jobs whose workers are busy. */
    PROGRESS_INTERVAL = 100,
    LONG_SLEEP = 2000,
    LONG_STEP = 1000,
    CROWDED_START = 5000,
    LONGEST_RUSH = 2000,
};

static void want_couriers(struct workers *workers)
{
    for (unsigned route = 0; route < ROUTE_COUNT; route++) {
        bool spent = workers->last_turns && (workers_busy(workers, ROLE_NOTIFY + route) ||
                                             workers->couriers[route].retry_at);
        if (workers->review.routes & 1U << route && !spent)
            workers->all[ROLE_NOTIFY + route].wanted = true;
    }
}

static void take_report(struct workers *workers, struct deliverer *deliverer)
{
    int64_t wake = deliverer->report.wake;
    deliverer->retry_at =
        wake == TIME_NEVER ? wake : workers_ticks(workers) + (wake - workers_now(workers));
    deliverer->releasing = false;
    if (deliverer->worker->failure.kind)
        workers->poller.cancel = true;
    workers->pace.retry_at = TIME_NEVER;
    for (size_t i = 0; i < workers->target_count; i++)
        if (workers->deliverers[i].retry_at < workers->pace.retry_at)
            workers->pace.retry_at = workers->deliverers[i].retry_at;
}

static void take_result(struct workers *workers, struct worker *worker)
{
    struct pace *pace = &workers->pace;
    if (worker->role == ROLE_PICKUP) {
        workers->picking_up = workers->polled.pending;
        for (size_t i = 0; i < workers->target_count; i++)
            workers->deliverers[i].worker->wanted = true;
        if (workers->poll)
            pace_polled(pace, &workers->polled, workers_now(workers), workers_ticks(workers));
    } else if (worker->role == ROLE_SORT) {
        workers->entered |= workers->sorted.entered;
        workers->sort_at = workers->sorted.wake;
    } else if (worker->role >= ROLE_DELIVER) {
        take_report(workers, &workers->deliverers[worker->role - ROLE_DELIVER]);
        /* It may have made room for a plain file. */
        workers->all[ROLE_SORT].wanted |= workers->sorter != NULL;
    } else if (worker->role == ROLE_FINDINGS) {
        pace_reviewed(pace, workers_ticks(workers));
        workers->forecast = workers->reviewed;
        want_couriers(workers);
    } else {
        worker->wanted |= workers->more[worker->role - ROLE_NOTIFY] && !workers_stopping(workers);
    }
}

static void collect(struct workers *workers)
{
    for (struct worker *worker = workers->all; worker < workers->all + workers->count; worker++)
        if (task_collect(&worker->task))
            take_result(workers, worker);
}

static void start_pickup(struct workers *workers)
{
    struct worker *pickup = &workers->all[ROLE_PICKUP];
    if (workers_busy(workers, ROLE_PICKUP))
        return;
    if (workers->entered)
        pace_entered(&workers->pace, workers_ticks(workers));
    workers->entered = false;
    workers->poll = bell_has_rung(&pickup->bell) || workers->pace.poll_at <= workers_ticks(workers);
    if (!workers->poll && !owner_is_due(&workers->owner))
        return;
    if (workers->poll)
        pace_polling(&workers->pace);
    workers->picking_up = true;
    worker_start(pickup);
}

/* Returns whether it is at work. */
static bool start_sorter(struct workers *workers, bool news)
{
    struct worker *worker = &workers->all[ROLE_SORT];
    if (!workers->sorter)
        return false;
    worker->wanted |= bell_has_rung(&worker->bell) || news;
    if (worker_is_busy(worker))
        return true;
    if (workers_stopping(workers) || workers_failure(workers))
        return false;
    if (worker->wanted || workers->sort_at <= workers_ticks(workers))
        worker_start(worker);
    return worker_is_busy(worker) || workers->sorted.pending;
}

static void start_delivery(struct workers *workers, struct deliverer *deliverer, bool news)
{
    struct worker *worker = deliverer->worker;
    struct owner *owner = &workers->owner;
    worker->wanted |= bell_has_rung(&worker->bell) || news;
    if (worker_is_busy(worker) || worker->failure.kind ||
        (workers->rushed && workers_busy(workers, ROLE_PICKUP)))
        return;
    /* A send that is barred asks for the owner mark. Its turn may have passed unused since. */
    bool wanting = deliverer->report.wanting;
    if (wanting && !workers_may_send(workers) && !workers_busy(workers, ROLE_PICKUP))
        owner_ask(owner);
    bool due = wanting ? workers_may_send(workers)
                       : deliverer->retry_at <= workers_ticks(workers) && owner_may_act(owner);
    if (worker->wanted || due || (deliverer->report.pending && workers_stopping(workers)))
        worker_start(worker);
}

/* How the deliveries stand, all together. */
struct deliveries {
    bool working;
    bool wanting; /* One waits for the owner mark. */
    int64_t delivered;
    int64_t removals;
};

static struct deliveries start_deliveries(struct workers *workers, bool news)
{
    struct deliveries all = {0};
    bool found = atomic_exchange(&workers->poller.found, false);
    for (size_t i = 0; i < workers->target_count; i++) {
        struct deliverer *deliverer = &workers->deliverers[i];
        if (found && !workers->rushed)
            deliverer->expecting = true;
        start_delivery(workers, deliverer, news || found);
        bool busy = worker_is_busy(deliverer->worker);
        all.working |= busy || (deliverer->report.pending && !deliverer->worker->failure.kind);
        all.wanting |= !busy && deliverer->report.wanting;
        all.delivered += deliverer->deliveries;
        all.removals += deliverer->removals;
    }
    return all;
}

static int64_t step_since(const struct worker *worker)
{
    int64_t committed = worker->ledger.committed;
    return committed > worker->since ? committed : worker->since;
}

static struct slow_steps slow_send_of(const struct deliverer *deliverer)
{
    struct slow_steps slow = {.send = deliverer->delivery.slowest,
                              .send_since = deliverer->delivery.slowest_since};
    if (!slow.send_since && worker_is_busy(deliverer->worker))
        slow.send_since = step_since(deliverer->worker);
    return slow;
}

static void note_slow_steps(struct workers *workers)
{
    for (size_t i = 0; i < workers->target_count; i++)
        workers->slow[i] = slow_send_of(&workers->deliverers[i]);
    struct slow_steps *slow = workers->slow;
    if (workers_busy(workers, ROLE_PICKUP))
        slow->poll_since = step_since(&workers->all[ROLE_PICKUP]);
    else if (workers->glance)
        slow->poll_since = glance_since(workers->glance);
    for (unsigned route = 0; route < ROUTE_COUNT; route++) {
        int64_t since = workers->all[ROLE_NOTIFY + route].since;
        if (workers_busy(workers, ROLE_NOTIFY + route) &&
            (!slow->notice_since || since < slow->notice_since)) {
            slow->route = route;
            slow->notice_since = since;
        }
    }
}

static void start_review(struct workers *workers)
{
    if (workers_busy(workers, ROLE_FINDINGS) || workers->pace.review_at > workers_ticks(workers))
        return;
    workers_wake(workers);
    pace_reviewing(&workers->pace, workers_ticks(workers));
    note_slow_steps(workers);
    workers->reviewed =
        (struct forecast){.polled = rest_is_steady(workers) ? workers->at_poll.polled : 0};
    worker_start(&workers->all[ROLE_FINDINGS]);
}

/* In ticks, or TIME_NEVER. One that went out early would find nothing to do, and the review that
 * follows all work would send it out again. Acknowledgements and copies wait until the store is
 * known to be the owner. */
static int64_t courier_due(const struct workers *workers, enum role role)
{
    const struct courier *courier = &workers->couriers[role - ROLE_NOTIFY];
    bool ready = workers->all[role].wanted && !workers_busy(workers, role) &&
                 (!workers->lease || fence_holds(lease_fence(workers->lease), NULL)) &&
                 (route_is_alert(courier->route) || owner_may_act(&workers->owner));
    return ready ? courier->retry_at : TIME_NEVER;
}

/* Returns whether any is at work. */
static bool start_couriers(struct workers *workers, bool may_start)
{
    bool any = false;
    for (enum role role = ROLE_NOTIFY; role < ROLE_DELIVER; role++) {
        if (may_start && courier_due(workers, role) <= workers_ticks(workers))
            worker_start(&workers->all[role]);
        any |= workers_busy(workers, role);
    }
    return any;
}

static void note_progress(struct workers *workers, int64_t delivered)
{
    if (!workers->progress)
        return;
    workers->progress->started = true;
    workers->progress->delivered = delivered;
    workers->progress->polling = workers_busy(workers, ROLE_PICKUP) && workers->poll;
}

/* Whoever started a batch would take a silent minute for a hang. */
static void explain_sleep(struct workers *workers, int64_t start, int64_t until)
{
    if (workers->pace.watching || until - start < LONG_SLEEP || start < workers->explained)
        return;
    workers->explained = until;
    char *duration = text_duration(until - start + 500);
    log_say(workers->ledger->log, LOG_INFO, "waiting %s %s", duration,
            until == workers->pace.poll_at ? "to see that the staged files have stopped changing"
                                           : "for the next attempt");
    free(duration);
}

/* A store that cannot tell says yes each time, which must not keep a batch from ending. */
static bool has_news(struct workers *workers)
{
    uint64_t before = workers->news;
    bool news = store_has_news(workers->ledger->store, &workers->news) &&
                (workers->news != before || workers_ticks(workers) - workers->news_at >= NAP);
    if (news) {
        workers->news_at = workers_ticks(workers);
        gate_stir(workers->gate, *workers->ticket);
    }
    return news;
}

/* With pickup and delivery idle: how long to sleep, or -1 when a batch is over. */
static int64_t idle(struct workers *workers)
{
    struct pace *pace = &workers->pace;
    int64_t start = workers_ticks(workers);
    int64_t next = pace_idle(pace, owner_may_act(&workers->owner), start);
    if (next == TIME_NEVER && !pace->watching)
        return -1;
    explain_sleep(workers, start, next);
    if (next > start)
        rest_begin(workers);
    if (pace->review_at < next && !workers_busy(workers, ROLE_FINDINGS))
        next = pace->review_at;
    if (workers->sort_at < next)
        next = workers->sort_at;
    for (enum role role = ROLE_NOTIFY; role < ROLE_DELIVER; role++)
        if (courier_due(workers, role) < next)
            next = courier_due(workers, role);
    int64_t nap = workers->gate && workers->resting ? LONGEST_GLANCING : NAP;
    return next <= start ? 0 : next - start < nap ? next - start : nap;
}

static void plan_review(struct workers *workers, bool news, int64_t removals, bool waiting)
{
    if (news || removals != workers->removals_seen || (workers->waited && !waiting))
        pace_worked(&workers->pace, removals != workers->removals_seen, workers_ticks(workers));
    if (waiting)
        pace_waited(&workers->pace, workers_ticks(workers));
    workers->removals_seen = removals;
    workers->waited = waiting;
}

/* Spreading can wait for a large file, which would be thrown away or hold up the other lanes. */
static bool is_at_long_step(const struct workers *workers)
{
    int64_t limit = workers_now(workers) - LONG_STEP;
    bool any = false;
    for (const struct worker *worker = workers->all; worker < workers->all + ROLE_DELIVER; worker++)
        any |= worker_is_busy(worker) && step_since(worker) < limit;
    for (size_t i = 0; i < workers->target_count; i++) {
        int64_t since = slow_send_of(&workers->deliverers[i]).send_since;
        any |= since && since < limit;
    }
    return any || (!workers_busy(workers, ROLE_PICKUP) && workers->polled.pending) ||
           (!workers_busy(workers, ROLE_SORT) && workers->sorted.pending);
}

static void mind_lease(struct workers *workers)
{
    if (!workers->lease)
        return;
    if (!fence_holds(lease_fence(workers->lease), NULL))
        workers->leaving = LEAVING_LAPSED;
    else if (!workers_stopping(workers) && lease_is_wanted(workers->lease) &&
             !is_at_long_step(workers))
        workers->leaving = LEAVING_SPREAD;
    if (workers->leaving)
        workers->poller.cancel = true;
}

/* When hundreds of jobs are taken over at once, their first files come before their reviews. */
static bool starts_in_a_crowd(const struct workers *workers)
{
    return workers->gate && workers->lease &&
           llabs(workers_now(workers) - workers->review.began) < CROWDED_START;
}

/* With its first files out, a job lets those go first that have yet to start. One that takes long
 * over them is in no rush any more. Returns whether the rush has just ended. */
static bool end_rush(struct workers *workers, bool working, bool closing)
{
    if (!workers->rushed ||
        (working && !closing && llabs(workers_now(workers) - workers->review.began) < LONGEST_RUSH))
        return false;
    if (!working && !closing) {
        gate_leave(workers->gate, *workers->ticket);
        *workers->ticket = gate_enter(workers->gate);
    }
    workers->rushed = false;
    for (size_t i = 0; i < workers->target_count; i++)
        workers->deliverers[i].worker->wanted = true;
    return true;
}

/* If another worker cannot write, delivery still goes on to its end: on a full disk that makes
 * room. Returns how long to sleep, or -1 when the run is over. */
static int64_t direct(struct workers *workers)
{
    struct owner *owner = &workers->owner;
    collect(workers);
    mind_lease(workers);
    bool closing = workers_stopping(workers) || workers_failure(workers);
    bool news = has_news(workers);
    bool lost = owner->ownership == OWNERSHIP_LOST;
    bool glancing = rest_direct_glances(workers, closing || lost);
    if (!closing && !glancing)
        start_pickup(workers);
    bool sorting = start_sorter(workers, news);
    struct deliveries deliveries = start_deliveries(workers, news && !workers_stopping(workers));
    bool working = deliveries.working || sorting || workers_busy(workers, ROLE_PICKUP) ||
                   (workers->polled.pending && !closing);
    bool carrying = start_couriers(workers, !closing);
    plan_review(workers, news, deliveries.removals,
                working || carrying || rest_has_slow_glance(workers));
    if (end_rush(workers, working || deliveries.wanting, closing))
        return 0;
    if (!closing && !workers->rushed && !(working && starts_in_a_crowd(workers)))
        start_review(workers);
    note_progress(workers, deliveries.delivered);

    if (deliveries.wanting && owner_may_act(owner) && (working || !closing))
        return SHORT_NAP;
    if (working || carrying)
        workers->worked = workers_ticks(workers);
    if (working || ((closing || lost) && glancing))
        return workers->gate ? CROWDED_NAP : PROGRESS_INTERVAL;
    return closing || lost ? -1 : idle(workers);
}

/* A nap at the end of a run, in which a worker that is slow is still reported. Returns whether a
 * review was due. */
static bool attend(struct workers *workers)
{
    bool due = !workers_stopping(workers) && !workers_failure(workers) &&
               workers->pace.review_at <= workers_ticks(workers);
    if (due)
        start_review(workers);
    pace_waited(&workers->pace, workers_ticks(workers));
    bell_wait(&workers->bell, NAP);
    collect(workers);
    return due;
}

static void attend_to(struct workers *workers, enum role role)
{
    while (workers_busy(workers, role) || workers_busy(workers, ROLE_FINDINGS)) {
        start_couriers(workers, !workers_failure(workers));
        attend(workers);
    }
}

static void review_last(struct workers *workers)
{
    note_slow_steps(workers);
    workers->reviewed = (struct forecast){0};
    workers->pace.review_at = TIME_NEVER;
    if (!workers_failure(workers))
        worker_work(&workers->all[ROLE_FINDINGS]);
    want_couriers(workers);
    workers->last_turns = true;
}

/* A job comes to rest only after its tidying and its review. Hundreds may be handed over at once,
 * and their next holder reviews them anyway. */
static bool has_left_nothing_to_do(const struct workers *workers)
{
    return workers->lease && workers->pace.watching && workers->resting &&
           workers->pace.review_at == TIME_NEVER;
}

/* Each worker has its last turn, after those whose work it follows. */
static void wind_up(struct workers *workers)
{
    bool done = has_left_nothing_to_do(workers);
    workers_wake(workers);
    poller_close(&workers->poller);
    sorter_close(workers->sorter);
    workers->sorter = NULL;
    workers->picking_up = false;
    workers->ending = true;
    for (size_t i = 0; i < workers->target_count; i++) {
        struct deliverer *deliverer = &workers->deliverers[i];
        deliverer->releasing = true;
        if (!deliverer->worker->failure.kind && !(done && deliverer->released))
            worker_start(deliverer->worker);
    }
    for (enum role role = ROLE_DELIVER; role < workers->count; role++)
        attend_to(workers, role);
    workers->poll = false;
    if (!workers_failure(workers) && workers->owner.asked != TIME_NEVER)
        worker_start(&workers->all[ROLE_PICKUP]);
    attend_to(workers, ROLE_PICKUP);
    if (done && !workers->review.routes && !start_couriers(workers, false))
        return;
    review_last(workers);
    bool slow = workers->slow->notice_since != 0;
    while (start_couriers(workers, !workers_failure(workers)) ||
           workers_busy(workers, ROLE_FINDINGS))
        slow |= attend(workers);
    if (slow)
        review_last(workers);
    for (; start_couriers(workers, !workers_failure(workers)); collect(workers))
        bell_wait(&workers->bell, NAP);
}

bool director_run(struct workers *workers, struct error *err)
{
    if (workers->gate)
        store_rest(workers->ledger->store);
    for (int64_t nap = 0; (nap = direct(workers)) >= 0;) {
        if (workers->gate && workers->resting)
            gate_sleep(workers->gate, &workers->bell, nap, rest_is_over, workers);
        else
            bell_wait(&workers->bell, nap);
    }
    wind_up(workers);
    return !workers_failure(workers) || error_copy(err, workers_failure(workers));
}
