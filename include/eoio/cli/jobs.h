#ifndef EOIO_CLI_JOBS_H
#define EOIO_CLI_JOBS_H

/* The jobs of one `run` or `watch`. Each has a thread of its own, so that none can stall
 * another. They share only the gate, their accounts' connections and the keeper of their leases. */

#include "eoio/cli/call.h"
#include "eoio/run/run.h"

struct jobs;

/* One job, and what came of it. */
struct job_run {
    const struct jobs *jobs;
    struct settings *job;
    struct log log;
    void *thread;
    struct keeper *keeper; /* The first job of each database has it for all. */
    struct lease *lease;   /* NULL unless its store is shared. */

    struct run_result result;
    struct error error; /* Why it ended early. It has been logged. */
    int64_t took;
};

/* Start with `watching` or `wait`. */
struct jobs {
    bool watching;
    int64_t wait;
    struct job_run *runs;
    size_t count;
    struct gate *gate;
    struct log log; /* For what concerns no single job. */
};

/* Loads and verifies the jobs that the call names. A wrong one is reported and left out; only the
 * same job twice fails. */
bool jobs_gather(struct jobs *jobs, struct call *call, struct error *err);
/* Returns when every job has ended. */
void jobs_work(struct jobs *jobs);
void jobs_free(struct jobs *jobs);

#endif
