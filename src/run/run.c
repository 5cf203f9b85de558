#include "eoio/run/run.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/deliver/answers.h"
#include "eoio/ledger/config.h"
#include "eoio/ledger/handover.h"
#include "eoio/ledger/rhythm.h"
#include "eoio/run/director.h"
#include "eoio/run/scratch.h"
#include "eoio/run/store_alert.h"
#include "eoio/store/lease_lock.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"
#include "eoio/store/unsorted.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    NAP = 200,
    FINDINGS_TOLD = 25,
    /* After a failure of the store, a leased job is left to others for a time that doubles. */
    FIRST_PAUSE = 400,
    LONGEST_PAUSE = 30000,
    /* Up to such a pause, a process that has answers to record keeps the job even so. */
    LONGEST_KEEPING = 3200,
};

static bool create_store(struct ledger *ledger, struct error *err)
{
    const struct settings *job = ledger->job;
    bool created = false;
    ledger->store = store_create(settings_location(job), job->name, ledger->world, &created, err);
    if (created && ledger->store)
        log_say(ledger->log, LOG_INFO, "created a new store in %s", job->state);
    return ledger->store != NULL;
}

/* A watch has its lease already. */
static bool lock_store(struct store *store, struct lease *lease, bool watching, struct error *err)
{
    if (!lease)
        return store_lock_run(store, err);
    if (!watching && !lease_try(lease, err))
        return false;
    store_hold(store, lease);
    return true;
}

static bool open_store(struct ledger *ledger, struct lease *lease, bool watching, struct error *err)
{
    if (!scratch_enter(ledger->job, err) || !create_store(ledger, err) ||
        !lock_store(ledger->store, lease, watching, err))
        return false;
    ledger_begin(ledger);
    if (!config_adopt(ledger, err))
        return ledger_abandon(ledger, err);
    if (lease) {
        char *place = scratch_place(ledger->job, lease_self(lease)->host);
        handover_begin(ledger, lease, place);
        free(place);
    }
    review_start(ledger);
    rhythm_note_run(ledger, watching);
    /* A killed run's last commit may be visible but not yet on disk. Any write syncs it too. */
    mark_raise(ledger->store, MARK_GENERATION);
    int64_t resumes = mark_number(ledger->store, MARK_RESUMES);
    if (!ledger_end(ledger, err))
        return false;
    scratch_follow_retry(ledger->job, resumes);
    return payloads_sweep(ledger->store, err);
}

struct telling {
    const struct log *log;
    int64_t count;
};

static void tell(void *context, const struct finding *finding)
{
    struct telling *telling = context;
    if (finding->standing == STANDING_CLEAR && finding->routine)
        return;
    if (telling->count++ < FINDINGS_TOLD)
        review_tell(telling->log, finding);
}

static bool conclude(struct ledger *ledger, bool watching, struct run_result *result,
                     struct error *err)
{
    struct telling telling = {ledger->log, 0};
    store_view(ledger->store);
    result->standing = survey_take(ledger->job, ledger->store, ledger->world->now(ledger->world),
                                   watching ? NULL : tell, &telling);
    result->left = result->dead_letters = 0;
    size_t at = 0;
    for (const struct settings *view = ledger->job; view; view = view->next, at++) {
        store_select_target(ledger->store, view->target.name);
        struct queue_depth depth = queue_depth(ledger->store);
        result->left += depth.entries - depth.dead;
        result->dead_letters += depth.dead;
        if (result->targets) {
            result->targets[at].left = depth.entries - depth.dead;
            result->targets[at].dead_letters = depth.dead;
        }
    }
    store_select_target(ledger->store, NULL);
    struct unsorted_depth unsorted = unsorted_depth(ledger->store);
    result->left += unsorted.files;
    free(unsorted.trouble);
    if (telling.count > FINDINGS_TOLD)
        log_say(ledger->log, LOG_WARNING, "and %" PRId64 " more, which eoio status lists",
                telling.count - FINDINGS_TOLD);
    return store_end(ledger->store, err);
}

static bool hand_over(struct workers *workers, struct error *err)
{
    static const char *const reasons[] = {
        [LEAVING_NOT] = "stopped", [LEAVING_SPREAD] = "spread", [LEAVING_LAPSED] = "lapsed"};
    struct ledger *ledger = workers->ledger;
    ledger_begin(ledger);
    handover_end(ledger, reasons[workers->leaving]);
    owner_note_quiet(&workers->owner, ledger->store);
    if (!ledger_end(ledger, err))
        return false;
    if (workers->leaving == LEAVING_SPREAD)
        log_say(ledger->log, LOG_INFO, "handing this job to a process that has fewer");
    if (workers->leaving == LEAVING_LAPSED)
        log_say(ledger->log, LOG_WARNING, "its lease was not renewed in time, so it starts anew");
    return true;
}

/* Sets *started once the store is open and ours. */
static bool work(struct ledger *ledger, const struct run_parts *parts, int64_t wait,
                 uint64_t *ticket, struct run_result *result, bool *started, struct error *err)
{
    struct workers workers;
    struct run_parts fenced = run_parts_fence(parts);
    bool watching = wait == TIME_NEVER;
    *started = workers_open(&workers, ledger, &fenced, wait, ticket, err);
    bool ok = *started && director_run(&workers, err) &&
              (!parts->lease || hand_over(&workers, err)) &&
              ((watching && parts->lease) || conclude(ledger, watching, result, err));
    if (!ok && parts->lease)
        owner_leave_word(&workers.owner, parts->staging, lease_last_commit(parts->lease));
    if (ok && watching && workers.owner.ownership == OWNERSHIP_LOST)
        ok = error_set(err, ERROR_REFUSED, "this store has to take over before it can go on");
    if (ok && !watching && workers.leaving && result->standing == STANDING_CLEAR)
        result->standing = STANDING_WAITS;
    workers_close(&workers, result);
    run_parts_unfence(&fenced);
    return ok;
}

/* Another process would have to put those sends in doubt. */
static bool owes_answers(const struct settings *job, const struct run_parts *parts,
                         const struct error *failure)
{
    bool any = false;
    for (size_t i = 0; i < settings_target_count(job); i++)
        any |= parts->answers[i].count > 0;
    return any && parts->lease && failure->kind == ERROR_STORE;
}

/* It keeps the lease only if it owes_answers(). */
static bool run_once(const struct settings *job, const struct run_parts *parts, int64_t wait,
                     struct run_result *result, bool *started, struct error *err)
{
    struct ledger ledger = {job, &job->order, .world = parts->world, .log = parts->log};
    uint64_t ticket = gate_enter(parts->gate);
    struct gate *if_local = parts->lease ? NULL : parts->gate;
    gate_note_opening(if_local, true);
    bool ok = open_store(&ledger, parts->lease, wait == TIME_NEVER, err);
    gate_note_opening(if_local, false);
    gate_stir(parts->gate, ticket);
    *started = false;
    ok = ok && work(&ledger, parts, wait, &ticket, result, started, err);
    store_close(ledger.store);
    gate_leave(parts->gate, ticket);
    if (!ok && err->kind == ERROR_STORE && parts->lease && lease_was_taken(parts->lease))
        error_set(err, ERROR_BUSY,
                  "another process has taken this job over, since this one was frozen or cut off "
                  "from the database");
    if (parts->lease && !owes_answers(job, parts, err))
        lease_release(parts->lease, ok && wait == TIME_NEVER);
    if (!ok)
        result->standing = err->kind == ERROR_BUSY ? STANDING_WAITS : STANDING_NEEDS_PERSON;
    return ok;
}

static struct run_parts begin(const struct settings *job, const struct run_parts *given,
                              struct run_result *result)
{
    struct run_parts parts = *given;
    parts.answers = memory_new(settings_target_count(job), sizeof *parts.answers);
    *result = (struct run_result){0};
    if (job->next)
        result->targets = memory_new(settings_target_count(job), sizeof *result->targets);
    return parts;
}

static void end(const struct settings *job, struct run_parts *parts)
{
    if (parts->lease)
        lease_release(parts->lease, false);
    for (size_t i = 0; i < settings_target_count(job); i++)
        answers_forget(&parts->answers[i]);
    free(parts->answers);
}

static void pause_for(const struct world *world, int64_t duration)
{
    for (int64_t slept = 0; slept < duration && !stop_requested(); slept += NAP)
        world->sleep(world, NAP);
}

/* For a batch that owes_answers(). */
static bool outlast_failure(const struct settings *job, const struct run_parts *parts, int64_t wait,
                            struct run_result *result, struct error *err)
{
    const struct world *world = parts->world;
    int64_t deadline = world->ticks(world) + wait;
    bool started = false;
    bool ok = false;
    if (wait)
        log_say(parts->log, LOG_WARNING, "%s; waiting to record what became of the last sends",
                err->text);
    while (!ok && owes_answers(job, parts, err) && world->ticks(world) < deadline) {
        pause_for(world, FIRST_PAUSE);
        if (stop_requested())
            break;
        if (parts->renew_targets)
            parts->renew_targets(job, parts);
        error_clear(err);
        ok = run_once(job, parts, wait, result, &started, err);
    }
    return ok;
}

bool run_batch(const struct settings *job, const struct run_parts *parts, int64_t wait,
               struct run_result *result, struct error *err)
{
    struct run_parts own = begin(job, parts, result);
    bool started = false;
    bool ok = run_once(job, &own, wait, result, &started, err) ||
              (owes_answers(job, &own, err) && outlast_failure(job, &own, wait, result, err));
    end(job, &own);
    if (!ok && err->kind == ERROR_STORE)
        store_alert_send(job, parts, err);
    return ok;
}

/* Alerts and logs a failure, unless it is the one that was `told` last. */
static void tell_failure(const struct settings *job, const struct run_parts *parts, bool retrying,
                         const struct error *failure, struct error *told)
{
    bool news = !text_equal(failure->text, told->text);
    if (news && failure->kind == ERROR_STORE)
        store_alert_send(job, parts, failure);
    if (news && retrying)
        log_say(parts->log, LOG_ERROR, "%s; trying again", failure->text);
    error_copy(told, failure);
}

static bool watch_by_lock(const struct settings *job, const struct run_parts *parts,
                          struct run_result *result, struct error *err)
{
    struct error told = {0};
    bool ever_started = false;
    bool started = false;
    bool ok = false;
    while (!(ok = run_once(job, parts, TIME_NEVER, result, &started, err))) {
        ever_started |= started;
        bool retrying = err->kind == ERROR_BUSY || (err->kind == ERROR_STORE && ever_started);
        tell_failure(job, parts, retrying, err, &told);
        if (retrying)
            pause_for(parts->world, job->staging.interval);
        if (!retrying || stop_requested())
            break;
        error_clear(err);
    }
    error_clear(&told);
    return ok;
}

/* The first store in a database brings the board of leases with it. */
static bool ensure_store(const struct settings *job, const struct run_parts *parts,
                         struct error *err)
{
    struct ledger ledger = {job, &job->order, .world = parts->world, .log = parts->log};
    uint64_t ticket = gate_enter(parts->gate);
    bool ok = scratch_enter(job, err) && create_store(&ledger, err);
    store_close(ledger.store);
    gate_leave(parts->gate, ticket);
    return ok;
}

static bool serve_term(const struct settings *job, const struct run_parts *parts,
                       struct run_result *result, struct error *err)
{
    bool started = false;
    log_say(parts->log, LOG_INFO, "holding this job");
    bool ok = run_once(job, parts, TIME_NEVER, result, &started, err);
    if (parts->renew_targets && !stop_requested())
        parts->renew_targets(job, parts);
    if (!ok && err->kind == ERROR_BUSY)
        log_say(parts->log, LOG_WARNING, "%s", err->text);
    return ok || err->kind == ERROR_BUSY;
}

static bool watch_by_lease(const struct settings *job, const struct run_parts *parts,
                           struct run_result *result, struct error *err)
{
    const struct world *world = parts->world;
    struct error told = {0};
    int64_t pause = FIRST_PAUSE;
    for (bool exists = false; !stop_requested(); error_clear(err)) {
        bool first = !exists;
        exists = exists || ensure_store(job, parts, err);
        if (exists && !lease_await(parts->lease, err))
            continue;
        int64_t began = world->ticks(world);
        bool ok = exists && serve_term(job, parts, result, err);
        if (ok || (exists && (first || world->ticks(world) - began >= LONGEST_PAUSE))) {
            error_clear(&told);
            pause = FIRST_PAUSE;
        }
        if (ok)
            continue;
        if (!owes_answers(job, parts, err) || pause > LONGEST_KEEPING)
            lease_release(parts->lease, false);
        if (err->kind != ERROR_STORE)
            break;
        tell_failure(job, parts, true, err, &told);
        pause_for(world, exists ? pause : FIRST_PAUSE);
        pause = 2 * pause < LONGEST_PAUSE ? 2 * pause : LONGEST_PAUSE;
    }
    error_clear(&told);
    return !err->kind;
}

bool run_watch(const struct settings *job, const struct run_parts *parts, struct run_result *result,
               struct error *err)
{
    struct run_parts own = begin(job, parts, result);
    bool ok = (parts->lease ? watch_by_lease : watch_by_lock)(job, &own, result, err);
    end(job, &own);
    return ok;
}
