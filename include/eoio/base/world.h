#ifndef EOIO_BASE_WORLD_H
#define EOIO_BASE_WORLD_H

/* The seam through which time, chance and threads reach the logic, so that a simulation can own
 * them. All times and durations in eoio are milliseconds; times count from 1970, UTC. */

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define TIME_NEVER INT64_MAX

struct bell;

struct world {
    int64_t (*now)(const struct world *world);
    /* For deadlines: never jumps, and starts anew with the machine. */
    int64_t (*ticks)(const struct world *world);
    void (*sleep)(const struct world *world, int64_t duration);
    uint64_t (*random)(const struct world *world);
    /* Starts `work` beside the caller, or runs it on the spot. Pass the result to join(). */
    void *(*spawn)(const struct world *world, void (*work)(void *), void *argument);
    void (*join)(const struct world *world, void *task);
    /* The first sleeps until `bell` has rung, or for `duration`. The second ends that sleep. */
    void (*wait)(const struct world *world, struct bell *bell, int64_t duration);
    void (*wake)(const struct world *world, struct bell *bell);
};

extern const struct world world_real;

/* One job of a process can be stopped alone, by a flag that stop_requested() reads. The calling
 * thread heeds `stop` from now on, as do those that it spawns. A thread that serves several jobs,
 * or outlives one, first heeds NULL. */
void world_heed(const atomic_bool *stop);
const atomic_bool *world_heeded(void);

/* The real ticks, for code that waits on real descriptors. */
int64_t world_ticks(void);

#endif
