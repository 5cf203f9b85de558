#ifndef EOIO_CORE_SPREAD_H
#define EOIO_CORE_SPREAD_H

/* Which process should hold which job. Each works this out by itself from the same facts, and gets
 * the same answer.
 *
 * 1. A free job goes to the process with the fewest jobs among those that have its file, or else
 *    among those that have any file for it.
 * 2. A job that is held moves only to a process with the same file and at least two jobs fewer. So
 *    moves come to an end, and none changes a job's settings. */

#include <stddef.h>
#include <stdint.h>

#define SPREAD_NOBODY SIZE_MAX

struct spread_job {
    size_t holder;      /* A process that offers to hold it, or SPREAD_NOBODY. */
    const char *file;   /* The fingerprint of its holder's job file, or its last one's, or NULL. */
    const char **files; /* The same for each process; NULL for one that does not offer to. */
};

/* Changes each job's `holder` to the one that it should have. */
void spread_jobs(struct spread_job *jobs, size_t count, size_t processes);

#endif
