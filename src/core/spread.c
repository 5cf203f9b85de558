#include "eoio/core/spread.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"

#include <stdlib.h>

struct spread {
    struct spread_job *jobs;
    size_t count;
    size_t processes;
    size_t *loads;
};

static size_t count_offers(const struct spread *spread, const struct spread_job *job)
{
    size_t offers = 0;
    for (size_t i = 0; i < spread->processes; i++)
        offers += job->files[i] != NULL;
    return offers;
}

/* A NULL `file` is any. */
static size_t least_loaded(const struct spread *spread, const struct spread_job *job,
                           const char *file)
{
    size_t best = SPREAD_NOBODY;
    for (size_t i = 0; i < spread->processes; i++)
        if (job->files[i] && (!file || text_equal(file, job->files[i])) &&
            (best == SPREAD_NOBODY || spread->loads[i] < spread->loads[best]))
            best = i;
    return best;
}

static void assign(struct spread *spread, struct spread_job *job, size_t process)
{
    if (job->holder != SPREAD_NOBODY)
        spread->loads[job->holder]--;
    job->holder = process;
    spread->loads[process]++;
}

/* Those with the least choice go first. */
static void place_free_jobs(struct spread *spread)
{
    for (size_t offers = 1; offers <= spread->processes; offers++) {
        for (struct spread_job *job = spread->jobs; job < spread->jobs + spread->count; job++) {
            if (job->holder != SPREAD_NOBODY || count_offers(spread, job) != offers)
                continue;
            size_t alike = least_loaded(spread, job, job->file);
            assign(spread, job, alike != SPREAD_NOBODY ? alike : least_loaded(spread, job, NULL));
        }
    }
}

/* Makes the move that evens most, if any does. */
static bool move_one(struct spread *spread)
{
    struct spread_job *chosen = NULL;
    size_t taker = SPREAD_NOBODY;
    size_t widest = 1;
    for (struct spread_job *job = spread->jobs; job < spread->jobs + spread->count; job++) {
        if (job->holder == SPREAD_NOBODY)
            continue;
        size_t other = least_loaded(spread, job, job->files[job->holder]);
        size_t gap = spread->loads[job->holder] - spread->loads[other];
        if (gap > widest) {
            chosen = job;
            taker = other;
            widest = gap;
        }
    }
    if (chosen)
        assign(spread, chosen, taker);
    return chosen != NULL;
}

void spread_jobs(struct spread_job *jobs, size_t count, size_t processes)
{
    struct spread spread = {jobs, count, processes, memory_new(processes, sizeof(size_t))};
    for (size_t i = 0; i < count; i++)
        if (jobs[i].holder != SPREAD_NOBODY)
            spread.loads[jobs[i].holder]++;
    place_free_jobs(&spread);
    while (move_one(&spread))
        continue;
    free(spread.loads);
}
