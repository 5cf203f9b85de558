#include "eoio/store/lease_plan.h"

#include "eoio/base/memory.h"
#include "eoio/core/spread.h"

#include <stdlib.h>
#include <string.h>

/* The fingerprints by job, of a process that can be counted on to take what it is given. */
static struct table offers_of(const struct holder *holder)
{
    struct table offers = {0};
    if (holder->health != HOLDER_WELL || !text_equal(holder->command, "watch"))
        return offers;
    char *lines = text_copy(holder->jobs);
    char *rest = NULL;
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *job = strsep(&line, " ");
        if (line && !table_get(&offers, job))
            table_put(&offers, job, text_copy(line));
    }
    free(lines);
    return offers;
}

static size_t find_holder(const struct board_view *view, const char *id)
{
    for (size_t i = 0; id && i < view->holder_count; i++)
        if (text_equal(view->holders[i].id, id))
            return i;
    return SPREAD_NOBODY;
}

static const struct holder *holder_at(const struct board_view *view, size_t index)
{
    return index == SPREAD_NOBODY ? NULL : &view->holders[index];
}

struct table lease_plan(const struct board_view *view)
{
    size_t processes = view->holder_count;
    struct table plans = {0};
    struct table *offers = memory_new(processes, sizeof *offers);
    struct spread_job *jobs = memory_new(view->job_count, sizeof *jobs);
    struct job_plan **spread = memory_new(view->job_count, sizeof(struct job_plan *));
    const char **files = memory_new(view->job_count * processes, sizeof *files);
    size_t count = 0;
    for (size_t i = 0; i < processes; i++)
        offers[i] = offers_of(&view->holders[i]);
    for (const struct leased_job *job = view->jobs; job < view->jobs + view->job_count; job++) {
        size_t holder = find_holder(view, job->holder);
        struct job_plan *plan = memory_new(1, sizeof *plan);
        *plan =
            (struct job_plan){holder_at(view, holder), holder_at(view, holder), job->fingerprint};
        table_put(&plans, job->name, plan);
        if (holder != SPREAD_NOBODY && !table_get(&offers[holder], job->name))
            continue;
        jobs[count] = (struct spread_job){holder, job->fingerprint, files + count * processes};
        for (size_t i = 0; i < processes; i++)
            jobs[count].files[i] = table_get(&offers[i], job->name);
        spread[count++] = plan;
    }
    spread_jobs(jobs, count, processes);
    for (size_t i = 0; i < count; i++)
        spread[i]->heir = holder_at(view, jobs[i].holder);
    for (size_t i = 0; i < processes; i++)
        table_free(&offers[i], free);
    free(files);
    free(spread);
    free(jobs);
    free(offers);
    return plans;
}
