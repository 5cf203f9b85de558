#include "eoio/base/world.h"

#include "eoio/base/memory.h"
#include "eoio/base/task.h"

#include <openssl/rand.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

struct thread {
    pthread_t id;
    void (*work)(void *);
    void *argument;
    const atomic_bool *stop;
};

static _Thread_local const atomic_bool *heeded;

void world_heed(const atomic_bool *stop)
{
    heeded = stop;
}

const atomic_bool *world_heeded(void)
{
    return heeded;
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

int64_t world_ticks(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

static int64_t real_now(const struct world *world)
{
    (void)world;
    return read_clock(CLOCK_REALTIME);
}

static int64_t real_ticks(const struct world *world)
{
    (void)world;
    return world_ticks();
}

static void real_sleep(const struct world *world, int64_t duration)
{
    (void)world;
    struct timespec time = {(time_t)(duration / 1000), (long)(duration % 1000 * 1000000)};
    nanosleep(&time, NULL);
}

static uint64_t real_random(const struct world *world)
{
    (void)world;
    uint64_t value = 0;
    /* Names that must be unique cannot be made without it. */
    if (RAND_bytes((unsigned char *)&value, sizeof value) != 1)
        abort();
    return value;
}

static void *run_thread(void *argument)
{
    struct thread *thread = argument;
    world_heed(thread->stop);
    thread->work(thread->argument);
    return NULL;
}

static void *real_spawn(const struct world *world, void (*work)(void *), void *argument)
{
    (void)world;
    struct thread *thread = memory_new(1, sizeof *thread);
    thread->work = work;
    thread->argument = argument;
    thread->stop = heeded;
    if (pthread_create(&thread->id, NULL, run_thread, thread) != 0)
        memory_must(NULL);
    return thread;
}

static void real_join(const struct world *world, void *thread)
{
    (void)world;
    pthread_join(((struct thread *)thread)->id, NULL);
    free(thread);
}

static void real_wait(const struct world *world, struct bell *bell, int64_t duration)
{
    (void)world;
    int64_t end = world_ticks() + duration;
    struct timespec time = {(time_t)(end / 1000), (long)(end % 1000 * 1000000)};
    pthread_mutex_lock(&bell->lock);
    while (!atomic_load(&bell->rung) &&
           pthread_cond_clockwait(&bell->changed, &bell->lock, CLOCK_MONOTONIC, &time) == 0)
        continue;
    pthread_mutex_unlock(&bell->lock);
}

static void real_wake(const struct world *world, struct bell *bell)
{
    (void)world;
    pthread_mutex_lock(&bell->lock);
    pthread_cond_signal(&bell->changed);
    pthread_mutex_unlock(&bell->lock);
}

const struct world world_real = {
    .now = real_now,
    .ticks = real_ticks,
    .sleep = real_sleep,
    .random = real_random,
    .spawn = real_spawn,
    .join = real_join,
    .wait = real_wait,
    .wake = real_wake,
};
