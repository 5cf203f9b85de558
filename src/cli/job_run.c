#include "eoio/cli/job_run.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"

#include <stdlib.h>

enum {
    STORE_PAUSE = 60000,
    NAP = 500,
};

static bool work_once(struct job_run *run)
{
    const struct job_host *host = run->host;
    struct error *err = &run->error;
    if (host->watching)
        log_say(&run->log, LOG_INFO, "watching %s", run->job->staging.folder.url);
    free(run->result.targets);
    run->result.targets = NULL;
    struct run_parts parts = run_parts_new(run->job, &run->log);
    parts.gate = run->gate;
    parts.progress = &run->progress;
    parts.lease = run->lease;
    bool ok = host->watching ? run_watch(run->job, &parts, &run->result, err)
                             : run_batch(run->job, &parts, host->wait, &run->result, err);
    run_parts_free(&parts);
    /* A watch that was stopped while it waited for its turn has ended in good order. */
    ok = ok || (host->watching && err->kind == ERROR_BUSY);
    if (ok)
        error_clear(err);
    else
        log_advise(&run->log, err->kind == ERROR_BUSY ? LOG_INFO : LOG_ERROR, err->text, NULL);
    return ok;
}

static bool pause_a_while(void)
{
    int64_t end = world_ticks() + STORE_PAUSE;
    while (!stop_requested() && world_ticks() < end)
        world_real.sleep(&world_real, NAP);
    return !stop_requested();
}

static bool store_opens(const struct settings *job)
{
    struct error err = {0};
    struct store *store = store_open(settings_location(job), job->name, &err);
    store_close(store);
    error_clear(&err);
    return store != NULL;
}

/* The other jobs keep the process alive, so no service manager would start this one again. The
 * store is only looked at meanwhile, since each failed start would send another alert. */
static bool wait_for_store(struct job_run *run)
{
    if (!run->host->watching || run->host->jobs == 1 || (run->on_trial && !run->progress.started) ||
        stop_requested())
        return false;
    run->stands = true;
    bool may_heal = run->error.kind == ERROR_STORE && !store_opens(run->job);
    log_say(&run->log, LOG_ERROR, "this job stands still until %s; the others go on",
            may_heal ? "its store can be opened" : "watch is reloaded");
    while (may_heal && pause_a_while())
        if (store_opens(run->job))
            return true;
    return false;
}

static void work(void *argument)
{
    struct job_run *run = argument;
    int64_t start = world_ticks();
    world_heed(&run->stop);
    while (!work_once(run) && wait_for_store(run)) {
        run->stands = false;
        error_clear(&run->error);
    }
    run->took = world_ticks() - start;
    commons_leave(run->host->commons, run->edition->job, run->lease);
}

struct job_run *job_run_new(struct job_host *host, struct edition *edition)
{
    struct job_run *run = memory_new(1, sizeof *run);
    *run = (struct job_run){host, edition, edition->job, host->log, .gate = host->gate};
    run->log.job = run->job->name;
    run->lease = commons_join(host->commons, edition->job, &run->log, &run->stop);
    return run;
}

void job_run_start(struct job_run *run)
{
    task_start(&run->task, &run->host->ended, work, run);
}

void job_run_free(struct job_run *run)
{
    if (!run)
        return;
    edition_free(run->edition);
    free(run->result.targets);
    error_clear(&run->error);
    free(run);
}
