#include "eoio/store/lease.h"

#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/store/lease_plan.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LOOK_EVERY = 200,
    LEAST_PAUSE = 20, /* So that jobs which ask together share a step. */
    RENEW_EVERY = 1000,
    FENCE_TERM = LEASE_TERM - 1000,
    /* A free job that its heir has not taken by then is anybody's. */
    HEIRS_TIME = 2000,
    /* After the board was away, the others get this long to renew before they are expelled. */
    AMNESTY = 2500,
    NOTE_POLLS_EVERY = 5000,
};

enum lease_state {
    LEASE_IDLE,
    LEASE_AWAITED,
    LEASE_TRIED, /* It is taken if it is free, whoever its heir is. */
    LEASE_HELD,
};

struct lease {
    struct keeper *keeper;
    char *job;
    struct fence fence;
    struct bell bell;
    atomic_bool wanted;
    _Atomic int64_t last_commit;

    /* The keeper's lock guards these. */
    struct lease_offer offer; /* All zero while it is withdrawn. */
    enum lease_state state;
    bool offered;
    bool returned; /* The board may still call it ours, and has to hear otherwise first. */
    bool taken;    /* From us, while it was held. */
    bool waiting;  /* For the end of a step. */
    char *holder;  /* The id under which it is held. */
    char *rival;   /* Who else holds it, in words, or NULL. */
    struct bell *listener;
    char *told; /* The last rival that the log has heard of. */
    int64_t free_since;
    int64_t polled;
};

struct keeper {
    struct lease_board *board;
    const struct world *world;
    const struct log *log;
    struct bell bell;
    struct bell ended;
    struct task task;
    atomic_bool started;
    atomic_bool closing;

    pthread_mutex_t lock; /* Never held across a call to the board. It guards these five: */
    struct lease **leases;
    size_t count;
    uint64_t steps_begun;
    uint64_t steps_ended;
    struct error failure; /* Of the last step. */

    struct holder self; /* Only its thread uses `id`, `jobs` and all below. */
    bool joined;
    bool was_joined;
    bool away;       /* The log has heard so. */
    int64_t renewed; /* In ticks and by the clock, from before it was asked for. */
    int64_t renewed_time;
    int64_t troubled_until;
    int64_t noted_polls;
    struct board_view view;
    struct table plans;
};

static int64_t ticks(const struct keeper *keeper)
{
    return keeper->world->ticks(keeper->world);
}

static bool is_self(const struct keeper *keeper, const struct holder *holder)
{
    return holder && text_equal(holder->id, keeper->self.id);
}

static struct job_plan plan_of(const struct lease *lease)
{
    const struct job_plan *plan = table_get(&lease->keeper->plans, lease->job);
    return plan ? *plan : (struct job_plan){0};
}

/* The lines of the leases that are `chosen`, for the caller to free. */
static char *list(struct keeper *keeper, bool (*chosen)(struct lease *lease))
{
    struct buffer lines = {0};
    pthread_mutex_lock(&keeper->lock);
    for (size_t i = 0; i < keeper->count; i++)
        if (chosen(keeper->leases[i]))
            buffer_format(&lines, "%s %s\n", keeper->leases[i]->job,
                          keeper->leases[i]->offer.job ? keeper->leases[i]->offer.fingerprint : "");
    pthread_mutex_unlock(&keeper->lock);
    return buffer_take(&lines);
}

static bool is_any(struct lease *lease)
{
    return lease->offer.job != NULL;
}

static bool is_stopping(const struct lease *lease)
{
    return stop_requested() || (lease->offer.stop && *lease->offer.stop);
}

static bool is_offered(struct lease *lease)
{
    return lease->offered && !is_stopping(lease);
}

static bool is_to_give_up(struct lease *lease)
{
    return (lease->returned || lease->state == LEASE_IDLE) &&
           is_self(lease->keeper, plan_of(lease).holder);
}

static bool is_to_take(struct lease *lease)
{
    struct job_plan plan = plan_of(lease);
    int64_t now = ticks(lease->keeper);
    if (plan.holder || lease->free_since == TIME_NEVER)
        lease->free_since = plan.holder ? TIME_NEVER : now;
    if (plan.holder || lease->returned || lease->state != LEASE_AWAITED)
        return !plan.holder && !lease->returned && lease->state == LEASE_TRIED;
    return !is_stopping(lease) &&
           (is_self(lease->keeper, plan.heir) || now - lease->free_since >= HEIRS_TIME);
}

static bool join(struct keeper *keeper, struct error *err)
{
    const struct world *world = keeper->world;
    struct holder *self = &keeper->self;
    if (!self->id)
        self->id = text_format("%016" PRIx64, world->random(world));
    free(self->jobs);
    self->jobs = list(keeper, is_any);
    keeper->joined = keeper->board->calls->join(keeper->board, self, err);
    keeper->was_joined |= keeper->joined;
    return keeper->joined;
}

static bool renew(struct keeper *keeper, struct error *err)
{
    struct holder *self = &keeper->self;
    int64_t began = ticks(keeper);
    int64_t time = keeper->world->now(keeper->world);
    char *jobs = list(keeper, is_offered);
    bool changed = !text_equal(jobs, self->jobs);
    bool due = changed || !keeper->joined || began - keeper->renewed >= RENEW_EVERY ||
               llabs(time - keeper->renewed_time) >= RENEW_EVERY;
    bool ok = true;
    if (due && keeper->joined) {
        /* Without an answer, nobody knows which list the board has. */
        bool there = true;
        ok = keeper->board->calls->renew(keeper->board, self->id, changed ? jobs : NULL, &there,
                                         err);
        text_replace(&self->jobs, ok ? jobs : NULL);
        keeper->joined = !ok || there;
        if (!keeper->joined)
            text_replace(&self->id, NULL);
    }
    ok = ok && (keeper->joined || join(keeper, err));
    if (ok && due) {
        keeper->renewed = began;
        keeper->renewed_time = time;
    }
    free(jobs);
    return ok;
}

static bool look(struct keeper *keeper, struct error *err)
{
    struct board_view view = {0};
    bool ok = keeper->board->calls->read(keeper->board, keeper->view.stamp, &view, err);
    if (!ok || (view.stamp && view.stamp == keeper->view.stamp)) {
        board_view_free(&view);
        return ok;
    }
    table_free(&keeper->plans, free);
    board_view_free(&keeper->view);
    keeper->view = view;
    keeper->plans = lease_plan(&keeper->view);
    return true;
}

static bool expel_dead(struct keeper *keeper, struct error *err)
{
    bool any = false;
    for (size_t i = 0; i < keeper->view.holder_count; i++) {
        const struct holder *other = &keeper->view.holders[i];
        bool ended = holder_has_ended(other, &keeper->self);
        bool expired = other->health == HOLDER_EXPIRED && ticks(keeper) >= keeper->troubled_until;
        if (is_self(keeper, other) || (!ended && !expired))
            continue;
        any = true;
        if (!keeper->board->calls->expel(keeper->board, other->id, !ended, err))
            return false;
    }
    return !any || look(keeper, err);
}

typedef bool lease_change(struct lease_board *board, const char *id, const char *lines,
                          struct error *err);

static bool change(struct keeper *keeper, lease_change *call, bool (*chosen)(struct lease *lease),
                   struct error *err)
{
    char *lines = list(keeper, chosen);
    bool ok = !*lines || (call(keeper->board, keeper->self.id, lines, err) && look(keeper, err));
    free(lines);
    return ok;
}

static void tell_rival(struct lease *lease, const struct job_plan *plan)
{
    bool differs = !text_equal(plan->fingerprint, lease->offer.fingerprint);
    if (!lease->rival || lease->state == LEASE_IDLE || text_equal(lease->rival, lease->told))
        return;
    text_replace(&lease->told, lease->rival);
    if (lease->state == LEASE_AWAITED)
        log_say(lease->offer.log, LOG_INFO, "standing by: %s holds this job", lease->rival);
    if (differs)
        log_say(lease->offer.log, LOG_WARNING,
                "this job file differs from that of %s, whose settings are in force. Give all "
                "hosts the same file, and reload eoio where it has changed",
                lease->rival);
}

static void extend(struct lease *lease)
{
    lease->fence.until_ticks = lease->keeper->renewed + FENCE_TERM;
    lease->fence.until_time = lease->keeper->renewed_time + FENCE_TERM;
}

static void grant(struct lease *lease)
{
    extend(lease);
    lease->fence.fallen = false;
    if (!fence_holds(&lease->fence, NULL))
        return;
    lease->state = LEASE_HELD;
    lease->taken = false;
    lease->last_commit = 0;
    text_replace(&lease->holder, lease->keeper->self.id);
    text_replace(&lease->told, NULL);
    bell_ring(&lease->bell);
}

/* Brings a lease in line with a view that was read after the last renewal. */
static void follow_board(struct lease *lease)
{
    const struct keeper *keeper = lease->keeper;
    struct job_plan plan = plan_of(lease);
    bool ours = is_self(keeper, plan.holder);
    free(lease->rival);
    lease->rival = plan.holder && !ours
                       ? holder_words(plan.holder->command, plan.holder->host, plan.holder->pid)
                       : NULL;
    lease->returned &= ours;
    lease->wanted = ours && !is_self(keeper, plan.heir);
    if (lease->state != LEASE_HELD) {
        if (ours && !lease->returned && lease->state != LEASE_IDLE)
            grant(lease);
        tell_rival(lease, &plan);
    } else if (ours && text_equal(lease->holder, keeper->self.id)) {
        extend(lease);
    } else {
        lease->taken = true;
        lease->fence.fallen = true;
    }
}

static bool note_polls(struct keeper *keeper, struct error *err)
{
    if (!keeper->board->calls->note_polls || ticks(keeper) - keeper->noted_polls < NOTE_POLLS_EVERY)
        return true;
    struct buffer lines = {0};
    keeper->noted_polls = ticks(keeper);
    pthread_mutex_lock(&keeper->lock);
    for (size_t i = 0; i < keeper->count; i++) {
        struct lease *lease = keeper->leases[i];
        bool asked = lease->offer.polled && is_self(keeper, plan_of(lease).holder);
        int64_t polled = asked ? lease->offer.polled(lease->offer.context) : lease->polled;
        if (polled != lease->polled)
            buffer_format(&lines, "%s %" PRId64 "\n", lease->job, polled);
        lease->polled = polled;
    }
    pthread_mutex_unlock(&keeper->lock);
    bool ok = !lines.size ||
              keeper->board->calls->note_polls(keeper->board, keeper->self.id, lines.data, err);
    buffer_free(&lines);
    return ok;
}

static void tell_outage(struct keeper *keeper, const struct error *failure)
{
    bool away = failure->kind && keeper->was_joined && text_equal(keeper->self.command, "watch");
    if (away && !keeper->away)
        log_say(keeper->log, LOG_ERROR,
                "the database is away, so files stay in staging and nothing is sent: %s",
                failure->text);
    if (!away && keeper->away)
        log_say(keeper->log, LOG_INFO, "the database is back");
    keeper->away = away;
}

static void wake(struct lease *lease)
{
    if (lease->waiting || (lease->state == LEASE_AWAITED && is_stopping(lease)))
        bell_ring(&lease->bell);
    if (lease->wanted || is_stopping(lease) || !fence_holds(&lease->fence, NULL))
        bell_ring(lease->listener);
}

static void step(struct keeper *keeper)
{
    const struct lease_board_calls *calls = keeper->board->calls;
    struct error failure = {0};
    pthread_mutex_lock(&keeper->lock);
    keeper->steps_begun++;
    pthread_mutex_unlock(&keeper->lock);
    bool ok = renew(keeper, &failure) && look(keeper, &failure) &&
              change(keeper, calls->give_up, is_to_give_up, &failure) &&
              expel_dead(keeper, &failure) && change(keeper, calls->take, is_to_take, &failure) &&
              note_polls(keeper, &failure);
    if (!ok)
        keeper->troubled_until = ticks(keeper) + AMNESTY;
    tell_outage(keeper, &failure);
    pthread_mutex_lock(&keeper->lock);
    for (size_t i = 0; i < keeper->count; i++) {
        if (ok)
            follow_board(keeper->leases[i]);
        wake(keeper->leases[i]);
    }
    error_clear(&keeper->failure);
    keeper->failure = failure;
    keeper->steps_ended++;
    pthread_mutex_unlock(&keeper->lock);
}

static void keep(void *argument)
{
    struct keeper *keeper = argument;
    world_heed(NULL);
    while (!keeper->closing) {
        step(keeper);
        if (bell_wait(&keeper->bell, LOOK_EVERY) && !keeper->closing)
            keeper->world->sleep(keeper->world, LEAST_PAUSE);
    }
}

struct keeper *keeper_new(struct lease_board *board, struct holder self, const struct world *world,
                          const struct log *log)
{
    struct keeper *keeper = memory_new(1, sizeof *keeper);
    *keeper = (struct keeper){board, world, log, .self = self};
    keeper->troubled_until = keeper->noted_polls = ticks(keeper);
    pthread_mutex_init(&keeper->lock, NULL);
    bell_open(&keeper->bell, world, NULL);
    bell_open(&keeper->ended, world, NULL);
    return keeper;
}

void keeper_free(struct keeper *keeper)
{
    if (!keeper)
        return;
    keeper->closing = true;
    bell_ring(&keeper->bell);
    task_join(&keeper->task);
    /* A row that stays behind expires. */
    struct error ignored = {0};
    if (keeper->joined && !keeper->failure.kind)
        keeper->board->calls->expel(keeper->board, keeper->self.id, false, &ignored);
    error_clear(&ignored);
    keeper->board->calls->free(keeper->board);
    for (size_t i = 0; i < keeper->count; i++) {
        struct lease *lease = keeper->leases[i];
        bell_close(&lease->bell);
        free(lease->job);
        free(lease->holder);
        free(lease->rival);
        free(lease->told);
        free(lease);
    }
    free(keeper->leases);
    table_free(&keeper->plans, free);
    board_view_free(&keeper->view);
    holder_free(&keeper->self);
    error_clear(&keeper->failure);
    bell_close(&keeper->ended);
    bell_close(&keeper->bell);
    pthread_mutex_destroy(&keeper->lock);
    free(keeper);
}

/* A withdrawn lease is used again, since the board may not have heard yet that it is given up. */
static struct lease *lease_for(struct keeper *keeper, const char *job)
{
    for (size_t i = 0; i < keeper->count; i++)
        if (!keeper->leases[i]->offer.job && text_equal(keeper->leases[i]->job, job))
            return keeper->leases[i];
    struct lease *lease = memory_new(1, sizeof *lease);
    *lease = (struct lease){keeper, text_copy(job), .fence.world = keeper->world};
    bell_open(&lease->bell, keeper->world, NULL);
    keeper->leases = memory_grow(keeper->leases, keeper->count, sizeof(struct lease *));
    keeper->leases[keeper->count++] = lease;
    return lease;
}

struct lease *keeper_offer(struct keeper *keeper, struct lease_offer offer)
{
    pthread_mutex_lock(&keeper->lock);
    struct lease *lease = lease_for(keeper, offer.job);
    lease->offer = offer;
    lease->offered = true;
    lease->free_since = TIME_NEVER;
    text_replace(&lease->told, NULL);
    pthread_mutex_unlock(&keeper->lock);
    return lease;
}

void lease_withdraw(struct lease *lease)
{
    lease_release(lease, false);
    pthread_mutex_lock(&lease->keeper->lock);
    lease->offer = (struct lease_offer){0};
    /* A step may be taking it just now, under the fingerprint that it had. */
    lease->returned = true;
    pthread_mutex_unlock(&lease->keeper->lock);
}

/* Takes the lock, and leaves it to the caller. */
static void ask(struct lease *lease, enum lease_state state)
{
    struct keeper *keeper = lease->keeper;
    pthread_mutex_lock(&keeper->lock);
    lease->state = state;
    lease->offered = true;
    pthread_mutex_unlock(&keeper->lock);
    if (atomic_exchange(&keeper->started, true))
        bell_ring(&keeper->bell);
    else
        task_start(&keeper->task, &keeper->ended, keep, keeper);
    pthread_mutex_lock(&keeper->lock);
}

/* These two are called under the lock. */
static void sleep_unlocked(struct lease *lease)
{
    pthread_mutex_unlock(&lease->keeper->lock);
    bell_wait(&lease->bell, INT32_MAX);
    pthread_mutex_lock(&lease->keeper->lock);
}

static void await_fresh_step(struct lease *lease)
{
    struct keeper *keeper = lease->keeper;
    enum lease_state before = lease->state;
    uint64_t last = keeper->steps_begun;
    lease->waiting = true;
    bell_ring(&keeper->bell);
    while (keeper->steps_ended <= last && lease->state == before)
        sleep_unlocked(lease);
    lease->waiting = false;
}

bool lease_await(struct lease *lease, struct error *err)
{
    ask(lease, LEASE_AWAITED);
    while (lease->state != LEASE_HELD && !stop_requested())
        sleep_unlocked(lease);
    pthread_mutex_unlock(&lease->keeper->lock);
    if (!stop_requested())
        return true;
    lease_release(lease, false);
    return error_set(err, ERROR_STOPPED, "stopped");
}

bool lease_try(struct lease *lease, struct error *err)
{
    struct keeper *keeper = lease->keeper;
    ask(lease, LEASE_TRIED);
    while (lease->state != LEASE_HELD) {
        await_fresh_step(lease);
        if (lease->rival || keeper->failure.kind)
            break;
    }
    bool held = lease->state == LEASE_HELD;
    if (!held && keeper->failure.kind)
        error_copy(err, &keeper->failure);
    else if (!held)
        error_set(err, ERROR_BUSY, "another run of this job is under way: %s", lease->rival);
    if (!held)
        lease->state = LEASE_IDLE;
    pthread_mutex_unlock(&keeper->lock);
    return held;
}

void lease_release(struct lease *lease, bool offering)
{
    struct keeper *keeper = lease->keeper;
    pthread_mutex_lock(&keeper->lock);
    lease->returned |= lease->state == LEASE_HELD;
    lease->state = LEASE_IDLE;
    lease->offered = offering;
    lease->fence.fallen = true;
    pthread_mutex_unlock(&keeper->lock);
    bell_ring(&keeper->bell);
}

bool lease_was_taken(struct lease *lease)
{
    pthread_mutex_lock(&lease->keeper->lock);
    if (lease->state == LEASE_HELD && !lease->taken)
        await_fresh_step(lease);
    bool taken = lease->state == LEASE_HELD && lease->taken;
    pthread_mutex_unlock(&lease->keeper->lock);
    return taken;
}

void lease_listen(struct lease *lease, struct bell *bell)
{
    pthread_mutex_lock(&lease->keeper->lock);
    lease->listener = bell;
    pthread_mutex_unlock(&lease->keeper->lock);
}

bool lease_is_wanted(const struct lease *lease)
{
    return lease->wanted;
}

struct fence *lease_fence(struct lease *lease)
{
    return &lease->fence;
}

const struct holder *lease_self(const struct lease *lease)
{
    return &lease->keeper->self;
}

int64_t lease_last_commit(const struct lease *lease)
{
    return lease->last_commit;
}

void lease_note_commit(struct lease *lease, int64_t version)
{
    int64_t last = lease->last_commit;
    while (last < version && !atomic_compare_exchange_weak(&lease->last_commit, &last, version))
        continue;
}

bool lease_confirm(struct lease *lease, struct store *store)
{
    struct lease_board *board = lease->keeper->board;
    return board->calls->confirm(board, store, lease->job, lease->holder);
}
