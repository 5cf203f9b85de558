#ifndef EOIO_SIM_STORY_H
#define EOIO_SIM_STORY_H

/* What happens in a simulated world. Each story returns the first broken promise, for the caller to
 * free, or NULL. `trace` may be NULL. */

#include "sim/sim.h"

/* Totals, to which each story adds its own. */
struct totals {
    long stories;
    long runs;
    long calls;
    long mishaps;
    long power_cuts;
    long kills;
    long freezes;
    long cuts;
    long failovers;
    long arrivals;
};

/* A job and a storm, all from `seed`, and then calm until all is delivered. */
char *story_of_seed(const struct fixtures *fixtures, uint64_t seed, FILE *trace,
                    struct totals *totals);

/* Stops all faults, and lets people help until all is delivered and cleared away. */
void story_recover(struct sim *sim);
/* Frees `sim`. */
char *story_conclude(struct sim *sim, struct totals *totals);

#endif
