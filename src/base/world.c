#include "eoio/base/world.h"

#include "eoio/base/memory.h"

#include <openssl/rand.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

struct task {
    pthread_t thread;
    void (*work)(void *);
    void *argument;
};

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

static void *run_task(void *argument)
{
    struct task *task = argument;
    task->work(task->argument);
    return NULL;
}

static void *real_spawn(const struct world *world, void (*work)(void *), void *argument)
{
    (void)world;
    struct task *task = memory_new(1, sizeof *task);
    task->work = work;
    task->argument = argument;
    if (pthread_create(&task->thread, NULL, run_task, task) != 0)
        memory_must(NULL);
    return task;
}

static void real_join(const struct world *world, void *task)
{
    (void)world;
    pthread_join(((struct task *)task)->thread, NULL);
    free(task);
}

const struct world world_real = {
    .now = real_now,
    .ticks = real_ticks,
    .sleep = real_sleep,
    .random = real_random,
    .spawn = real_spawn,
    .join = real_join,
};
