#ifndef EOIO_BASE_FENCE_H
#define EOIO_BASE_FENCE_H

/* Tells a process that holds a job by a lease whether it may still act outside the store. It goes
 * by the process's own clocks, so one that wakes from a freeze knows without asking anybody.
 *
 * Ask just before each request. One that was about to leave at the freeze still does, so it must be
 * as harmless as a late request from a dead connection.
 *
 * Any thread may ask. NULL, for a job without a lease, always holds. */

#include "eoio/base/error.h"
#include "eoio/base/world.h"

#include <stdatomic.h>

struct fence {
    const struct world *world;
    _Atomic int64_t until_ticks;
    _Atomic int64_t until_time; /* Ticks stand still while a machine is suspended. */
    atomic_bool fallen;         /* It stays so until the job's next run. */

    /* These two are set before the run's workers start. */
    int64_t epoch;
    /* The job was taken from another host that had not stopped. A command that was started there
     * may still be running, and shows in no lock here. */
    bool seized;
};

/* Fails with ERROR_STOPPED. `err` may be NULL. */
bool fence_holds(struct fence *fence, struct error *err);

/* For a temporary name, right after the part that all runs share: "-ep7", or "" for NULL. The
 * caller frees it. */
char *fence_word(const struct fence *fence);
/* Whether `rest` starts with the word of a later run, whose name it is. */
bool fence_is_successors(const struct fence *fence, const char *rest);

#endif
