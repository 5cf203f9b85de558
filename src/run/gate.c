#include "eoio/run/gate.h"

#include "eoio/base/memory.h"
#include "eoio/store/pg_pool.h"

#include <stdlib.h>

enum {
    AT_ONCE = 16,
    /* Such a job keeps no store open, and all of a lost host's have to start within seconds. */
    LEASED_AT_ONCE = 48,
    MOMENT = 250,
    LONGEST_STANDSTILL = 2000,
    CROWDED_STANDSTILL = 10000,
    ROUND = 900,
    /* Open files: of a job at work beside its run lock, and of the process with its connections. */
    OF_A_JOB = 32,
    OF_THE_PROCESS = 128,
};

struct sleeper {
    struct bell *bell;
    bool (*is_wanted)(void *);
    void *context;
    struct sleeper *next;
};

struct gate {
    pthread_mutex_t queue; /* Held by the one whose turn is next. */
    atomic_size_t waiting;
    atomic_int opening;
    struct bell left;

    pthread_mutex_t lock; /* Guards all that follows. */
    size_t capacity;
    size_t at_once;
    size_t inside;
    size_t counted;  /* Those inside whose ticket is ... */
    uint64_t ticket; /* ... this one. */
    int64_t moved;   /* When one last came or went, in ticks, ... */
    int64_t stirred; /* ... and when one that is counted last got something done. */

    void *keeper; /* The thread that looks after ... */
    struct sleeper *sleepers;
    pthread_mutex_t sleepers_lock;
    struct bell closing;
};

static void keep(void *argument)
{
    struct gate *gate = argument;
    while (!bell_wait(&gate->closing, ROUND)) {
        pthread_mutex_lock(&gate->sleepers_lock);
        for (const struct sleeper *at = gate->sleepers; at; at = at->next)
            if (at->is_wanted(at->context))
                bell_ring(at->bell);
        pthread_mutex_unlock(&gate->sleepers_lock);
    }
}

void gate_sleep(struct gate *gate, struct bell *bell, int64_t duration, bool (*is_wanted)(void *),
                void *context)
{
    pthread_mutex_lock(&gate->sleepers_lock);
    struct sleeper sleeper = {bell, is_wanted, context, gate->sleepers};
    gate->sleepers = &sleeper;
    pthread_mutex_unlock(&gate->sleepers_lock);
    bell_wait(bell, duration);
    pthread_mutex_lock(&gate->sleepers_lock);
    struct sleeper **link = &gate->sleepers;
    while (*link != &sleeper)
        link = &(*link)->next;
    *link = sleeper.next;
    pthread_mutex_unlock(&gate->sleepers_lock);
}

uint64_t gate_descriptors(size_t jobs)
{
    return OF_THE_PROCESS + (uint64_t)jobs * (1 + OF_A_JOB);
}

size_t gate_capacity(size_t jobs, uint64_t descriptors)
{
    uint64_t fixed = OF_THE_PROCESS + jobs;
    uint64_t capacity = descriptors > fixed + OF_A_JOB ? (descriptors - fixed) / OF_A_JOB : 1;
    return capacity < jobs ? (size_t)capacity : jobs;
}

static struct gate *gate_new(void)
{
    struct gate *gate = memory_new(1, sizeof *gate);
    pthread_mutex_init(&gate->queue, NULL);
    pthread_mutex_init(&gate->lock, NULL);
    bell_open(&gate->left, &world_real, NULL);
    pthread_mutex_init(&gate->sleepers_lock, NULL);
    bell_open(&gate->closing, &world_real, NULL);
    gate->keeper = world_real.spawn(&world_real, keep, gate);
    return gate;
}

struct gate *gate_fit(struct gate *gate, size_t jobs, size_t capacity, bool leased)
{
    if (!gate && jobs <= AT_ONCE && jobs <= capacity)
        return NULL;
    gate = gate ? gate : gate_new();
    pthread_mutex_lock(&gate->lock);
    gate->capacity = capacity ? capacity : 1;
    gate->at_once = leased ? LEASED_AT_ONCE : AT_ONCE;
    pthread_mutex_unlock(&gate->lock);
    return gate;
}

void gate_free(struct gate *gate)
{
    if (!gate)
        return;
    bell_ring(&gate->closing);
    world_real.join(&world_real, gate->keeper);
    bell_close(&gate->closing);
    pthread_mutex_destroy(&gate->sleepers_lock);
    bell_close(&gate->left);
    pthread_mutex_destroy(&gate->lock);
    pthread_mutex_destroy(&gate->queue);
    free(gate);
}

/* How long nobody may come or go before more are let in. Where jobs queue for a database or the
 * disk, more of them would only slow each other, until their polls and reviews leave no time to
 * deliver. */
static int64_t patience(const struct gate *gate, int64_t now)
{
    if (pg_pool_any_crowded() || gate->opening)
        return CROWDED_STANDSTILL;
    return now - gate->stirred < MOMENT ? LONGEST_STANDSTILL : MOMENT;
}

static bool try_to_enter(struct gate *gate, uint64_t *ticket)
{
    pthread_mutex_lock(&gate->lock);
    int64_t now = world_ticks();
    if (now - gate->moved >= patience(gate, now)) {
        gate->ticket++;
        gate->counted = 0;
    }
    bool room = gate->counted < gate->at_once && gate->inside < gate->capacity;
    if (room) {
        gate->counted++;
        gate->inside++;
        gate->moved = world_ticks();
        *ticket = gate->ticket;
    }
    pthread_mutex_unlock(&gate->lock);
    return room;
}

uint64_t gate_enter(struct gate *gate)
{
    uint64_t ticket = 0;
    if (!gate)
        return ticket;
    gate->waiting++;
    pthread_mutex_lock(&gate->queue);
    while (!try_to_enter(gate, &ticket))
        bell_wait(&gate->left, MOMENT);
    gate->waiting--;
    pthread_mutex_unlock(&gate->queue);
    return ticket;
}

bool gate_has_queue(const struct gate *gate)
{
    return gate && gate->waiting;
}

void gate_note_opening(struct gate *gate, bool opening)
{
    if (gate)
        gate->opening += opening ? 1 : -1;
}

void gate_stir(struct gate *gate, uint64_t ticket)
{
    if (!gate)
        return;
    pthread_mutex_lock(&gate->lock);
    if (ticket == gate->ticket)
        gate->stirred = world_ticks();
    pthread_mutex_unlock(&gate->lock);
}

void gate_leave(struct gate *gate, uint64_t ticket)
{
    if (!gate)
        return;
    pthread_mutex_lock(&gate->lock);
    gate->inside--;
    gate->counted -= ticket == gate->ticket;
    gate->moved = world_ticks();
    pthread_mutex_unlock(&gate->lock);
    bell_ring(&gate->left);
}
