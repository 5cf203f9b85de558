#ifndef EOIO_CLI_JOB_RUN_H
#define EOIO_CLI_JOB_RUN_H

/* One job of a `run` or `watch`, from its start to its end. It has a thread of its own, so that
 * none can stall another. */

#include "eoio/job/edition.h"
#include "eoio/run/commons.h"
#include "eoio/run/run.h"

/* What all of them have alike. */
struct job_host {
    bool watching;
    int64_t wait;
    struct log log;
    struct commons *commons;
    struct gate *gate;
    atomic_size_t jobs;
    struct bell ended;
};

struct job_run {
    struct job_host *host;
    struct edition *edition;
    const struct settings *job; /* The edition's. */
    struct log log;
    struct gate *gate;
    struct lease *lease; /* NULL unless its store is shared. */
    struct task task;
    bool on_trial; /* If it cannot start, it ends, and does not wait for its store. */
    atomic_bool stop;
    atomic_bool stands; /* Still, after an error. */
    struct progress progress;

    /* Its own until its task is collected. */
    struct run_result result;
    struct error error; /* Why it ended early. It has been logged. */
    int64_t took;
};

/* Takes over `edition`. Each must be started; those that come together are all made first, so that
 * they know each other's limits and leases. */
struct job_run *job_run_new(struct job_host *host, struct edition *edition);
void job_run_start(struct job_run *run);
/* Once its task is collected. Takes NULL. */
void job_run_free(struct job_run *run);

#endif
