#include "eoio/run/workers.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/base/text.h"
#include "eoio/deliver/answers.h"
#include "eoio/ledger/archiving.h"
#include "eoio/run/rest.h"
#include "eoio/run/scratch.h"
#include "eoio/store/journal.h"
#include "eoio/store/marks.h"
#include "eoio/store/receipts.h"
#include "eoio/store/staging.h"

#include <stdlib.h>

static const int64_t hour = INT64_C(60) * 60 * 1000;

int64_t workers_ticks(const struct workers *workers)
{
    return workers->ledger->world->ticks(workers->ledger->world);
}

int64_t workers_now(const struct workers *workers)
{
    return workers->ledger->world->now(workers->ledger->world);
}

bool workers_stopping(const struct workers *workers)
{
    return stop_requested() || (workers->stop && *workers->stop) || workers->leaving;
}

bool workers_may_send(const struct workers *workers)
{
    return !workers->leaving && owner_may_send(&workers->owner) &&
           (!workers->lease || fence_holds(lease_fence(workers->lease), NULL));
}

static bool forget(struct workers *workers, struct ledger *ledger, struct error *err)
{
    int64_t keep = ledger->job->archive;
    if (llabs(workers_now(workers) - workers->expired) < (keep && keep < hour ? keep : hour))
        return true;
    ledger_begin(ledger);
    workers->expired = ledger->now;
    receipts_expire(ledger->store, ledger->now - ledger->job->retention);
    archiving_expire(ledger);
    staging_expire_names(ledger->store, ledger->now - hour * 24 * 365);
    return ledger_end(ledger, err);
}

/* Trouble with staging is left for the next poll to name. */
static bool keep_mark(struct workers *workers, struct error *err)
{
    struct error trouble = {0};
    owner_keep(&workers->owner, workers->ending, &trouble);
    owner_note_trouble(&workers->owner, &trouble);
    bool ok = trouble.kind != ERROR_STORE || error_copy(err, &trouble);
    error_clear(&trouble);
    return ok;
}

static bool poll_staging(struct workers *workers, struct ledger *ledger, struct error *err)
{
    bool lent = workers->polled.pending;
    workers->polled = (struct poll_report){.settles_at = TIME_NEVER};
    if (workers->owner.ownership == OWNERSHIP_LOST)
        return true;
    if (!workers->rushed && !forget(workers, ledger, err))
        return false;
    if (!workers->glance || lent)
        return poller_poll(&workers->poller, &workers->polled, err);
    store_view(ledger->store);
    workers->at_poll = (struct forecast){workers_now(workers), journal_length(ledger->store),
                                         workers_ticks(workers) + LONGEST_GLANCING};
    glance_note(workers->glance);
    bool ok = store_end(ledger->store, err) && poller_poll(&workers->poller, &workers->polled, err);
    glance_noted(workers->glance);
    return ok;
}

static void pick_up(struct workers *workers, struct ledger *ledger, struct error *err)
{
    if (!workers->poll || poll_staging(workers, ledger, err))
        keep_mark(workers, err);
    owner_note_trouble(&workers->owner, err);
}

static void deliver(struct workers *workers, struct deliverer *deliverer, struct error *err)
{
    struct delivery *delivery = &deliverer->delivery;
    struct delivery_report *report = &deliverer->report;
    const struct tally *tally = &delivery->ledger->tally;
    struct owner *owner = &workers->owner;
    for (bool active = !workers->ending; active; active = report->active) {
        delivery->barred = !workers_may_send(workers);
        if (!delivery_step(delivery, report, err))
            return;
        if (report->active || report->pending || report->wanting)
            owner_ask(owner);
        deliverer->released &= !report->active && !report->pending;
        deliverer->deliveries = tally->delivered;
        deliverer->removals = tally->delivered + tally->duplicates;
    }
    if (atomic_exchange(&deliverer->expecting, false) && !workers->ending && !workers->leaving &&
        !delivery_expect(delivery, workers->poller.largest, err))
        return;
    if (deliverer->releasing && !report->pending) {
        delivery_rest(delivery);
        if (delivery->target->calls->rest)
            delivery->target->calls->rest(delivery->target);
        deliverer->released = true;
    }
    if (!workers->picking_up && !workers->rushed && !report->pending && owner_may_act(owner))
        delivery_tidy(delivery, err);
}

static void review(struct workers *workers, const struct ledger *ledger, struct error *err)
{
    if (!review_run(&workers->review, workers->slow, err))
        return;
    scratch_follow_retry(ledger->job, workers->review.resumes);
    if (workers->reviewed.polled && !workers->review.routes)
        rest_foresee(workers, ledger, err);
}

void worker_work(void *argument)
{
    struct worker *worker = argument;
    struct workers *workers = worker->workers;
    struct error *err = &worker->failure;
    size_t route = worker->role - ROLE_NOTIFY;
    if (!rest_reopen_store(worker, err))
        return;
    if (worker->role == ROLE_PICKUP)
        pick_up(workers, &worker->ledger, err);
    else if (worker->role == ROLE_SORT)
        sorter_step(workers->sorter, &workers->sorted, err);
    else if (worker->role >= ROLE_DELIVER)
        deliver(workers, &workers->deliverers[worker->role - ROLE_DELIVER], err);
    else if (worker->role == ROLE_FINDINGS)
        review(workers, &worker->ledger, err);
    else
        courier_carry(&workers->couriers[route], &workers->more[route], err);
}

bool worker_is_busy(const struct worker *worker)
{
    return task_is_running(&worker->task);
}

bool workers_busy(const struct workers *workers, enum role role)
{
    return worker_is_busy(&workers->all[role]);
}

const struct error *workers_failure(const struct workers *workers)
{
    for (const struct worker *worker = workers->all; worker < workers->all + workers->count;
         worker++)
        if (!task_is_running(&worker->task) && worker->failure.kind)
            return &worker->failure;
    return NULL;
}

void workers_wake(struct workers *workers)
{
    if (workers->resting)
        *workers->ticket = gate_enter(workers->gate);
    workers->resting = false;
}

void worker_start(struct worker *worker)
{
    workers_wake(worker->workers);
    worker->wanted = false;
    worker->since = workers_now(worker->workers);
    task_start(&worker->task, &worker->workers->bell, worker_work, worker);
}

/* Files may be left unsorted by an earlier job file. */
static bool open_sorter(struct workers *workers, struct error *err)
{
    struct worker *worker = &workers->all[ROLE_SORT];
    const struct settings *job = workers->ledger->job;
    store_view(workers->ledger->store);
    worker->wanted = job->packing.unpack.count || job->content.seq_from || job->content.lane_from ||
                     mark_number(workers->ledger->store, MARK_UNSORTED);
    workers->sort_at = TIME_NEVER;
    if (worker->wanted)
        workers->sorter = sorter_open(&worker->ledger, &worker->bell, !workers->pace.watching);
    return store_end(workers->ledger->store, err);
}

static bool open_deliveries(struct workers *workers, const struct run_parts *parts,
                            struct error *err)
{
    const struct settings *view = workers->ledger->job;
    for (size_t i = 0; view; view = view->next, i++) {
        struct deliverer *deliverer = &workers->deliverers[i];
        struct worker *worker = deliverer->worker = &workers->all[ROLE_DELIVER + i];
        deliverer->retry_at = TIME_NEVER;
        worker->wanted = deliverer->released = true;
        if (view->main) {
            store_view(worker->ledger.store);
            ledger_select(&worker->ledger, view);
            if (!store_end(worker->ledger.store, err))
                return false;
        }
        if (!delivery_open(&deliverer->delivery, &worker->ledger, parts->targets[i], &worker->bell,
                           &parts->answers[i], !workers->pace.watching, err))
            return false;
    }
    return true;
}

bool workers_open(struct workers *workers, struct ledger *ledger, const struct run_parts *parts,
                  int64_t wait, uint64_t *ticket, struct error *err)
{
    const struct world *world = ledger->world;
    *workers = (struct workers){.ledger = ledger,
                                .pace = pace_new(ledger->job, wait, world->ticks(world)),
                                .lease = parts->lease,
                                .stop = world_heeded(),
                                .progress = parts->progress,
                                .gate = parts->gate};
    workers->ticket = ticket;
    workers->rushed = parts->lease && workers->pace.watching && gate_has_queue(parts->gate);
    workers->target_count = settings_target_count(ledger->job);
    workers->count = ROLE_DELIVER + workers->target_count;
    workers->all = memory_new(workers->count, sizeof *workers->all);
    workers->deliverers = memory_new(workers->target_count, sizeof *workers->deliverers);
    workers->slow = memory_new(workers->target_count, sizeof *workers->slow);
    if (workers->pace.watching)
        workers->glance = glance_new(ledger->job, world, parts->staging);
    struct fs *staging = workers->glance ? glance_staging(workers->glance) : parts->staging;
    bell_open(&workers->bell, world, NULL);
    if (workers->lease)
        lease_listen(workers->lease, &workers->bell);
    for (enum role role = 0; role < workers->count; role++) {
        struct worker *worker = &workers->all[role];
        *worker = (struct worker){workers, role, .ledger = ledger_another(ledger)};
        worker->ledger.bell = &workers->bell;
        bell_open(&worker->bell, world, &workers->bell);
    }
    struct worker *pickup = &workers->all[ROLE_PICKUP];
    workers->poller =
        (struct poller){&pickup->ledger, staging, &workers->owner, .bell = &pickup->bell};
    workers->review =
        (struct review){&workers->all[ROLE_FINDINGS].ledger, .announce = workers->pace.watching,
                        .began = workers_now(workers)};
    for (unsigned route = 0; route < ROUTE_COUNT; route++)
        workers->couriers[route] = (struct courier){
            &parts->courier, ledger->job, workers->all[ROLE_NOTIFY + route].ledger.store,
            world,           route,       0};
    return owner_open(&workers->owner, &pickup->ledger, staging, err) &&
           open_sorter(workers, err) && open_deliveries(workers, parts, err);
}

void workers_close(struct workers *workers, struct run_result *result)
{
    sorter_close(workers->sorter);
    for (size_t i = 0; i < workers->target_count; i++)
        delivery_close(&workers->deliverers[i].delivery);
    owner_close(&workers->owner);
    if (workers->glance)
        glance_free(workers->glance);
    review_close(&workers->review);
    for (struct worker *worker = workers->all; worker < workers->all + workers->count; worker++) {
        tally_add(&result->tally, &worker->ledger.tally);
        if (result->targets && worker->role >= ROLE_DELIVER)
            tally_add(&result->targets[worker->role - ROLE_DELIVER].tally, &worker->ledger.tally);
        store_close(worker->ledger.store);
        bell_close(&worker->bell);
        error_clear(&worker->failure);
    }
    if (workers->lease)
        lease_listen(workers->lease, NULL);
    bell_close(&workers->bell);
    free(workers->slow);
    free(workers->deliverers);
    free(workers->all);
}
