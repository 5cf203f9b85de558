#ifndef EOIO_CLI_JOBS_H
#define EOIO_CLI_JOBS_H

/* The jobs of one `run` or `watch`: which there are, and when each starts and stops.
 *
 * 1. A reload only notes what each job file should have at work, and asks runs to stop. It waits
 *    for none of them.
 * 2. A run starts once that of its own file has ended, and each rival that is stopping. So a
 *    restart is to a job what SIGTERM and a new process would be.
 * 3. A file that is wrong changes nothing. If its mistake shows only when the store refuses it, the
 *    former settings are started again. */

#include "eoio/cli/call.h"
#include "eoio/cli/job_run.h"
#include "eoio/cli/metrics_file.h"

/* One job file. */
struct job_slot {
    char *path;
    struct job_run *run;    /* The latest, which may have ended; or NULL. */
    struct edition *next;   /* Waits for its turn; or NULL. */
    struct edition *former; /* The last before `run` that was at work; or NULL. */
    struct error refusal;   /* Why the file as it stands is not at work. */
    bool listed;            /* Otherwise the slot goes when its run has ended. */
};

/* Start with `host.watching` or `host.wait`. */
struct jobs {
    struct job_host host;
    struct job_slot **slots;
    size_t count;
    struct metrics_file *metrics; /* The caller's; may be NULL. */
    size_t warned_of; /* The most jobs of which the log has heard that they lack room. */
};

/* Loads and verifies the jobs that the call names. A wrong one is reported and left out. False if
 * there is nothing to start, which has been reported too. */
bool jobs_gather(struct jobs *jobs, struct call *call);
/* Returns when every job has ended. A watch reloads at each SIGHUP, and outlasts its last job if
 * that was removed. */
void jobs_work(struct jobs *jobs, const struct call *call);
void jobs_free(struct jobs *jobs);

#endif
