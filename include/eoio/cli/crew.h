#ifndef EOIO_CLI_CREW_H
#define EOIO_CLI_CREW_H

/* The jobs of one `run` or `watch`. Each has a thread of its own and shares nothing with the
 * others, so none can stall another. */

#include "eoio/cli/call.h"
#include "eoio/flow/run.h"

struct crew;

struct worker {
    const struct crew *crew;
    struct settings *job;
    struct log log;
    void *task;

    struct run_result result;
    struct error error; /* Why it ended early. It has been logged. */
    int64_t took;
};

/* Start with `watching` or `wait`. */
struct crew {
    bool watching;
    int64_t wait;
    struct worker *workers;
    size_t count;
};

/* Loads and verifies the jobs that the call names. A wrong one is reported and left out; only the
 * same job twice fails. */
bool crew_gather(struct crew *crew, struct call *call, struct error *err);
/* Returns when every job has ended. */
void crew_work(struct crew *crew);
void crew_free(struct crew *crew);

#endif
