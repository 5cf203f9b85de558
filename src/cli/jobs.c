#include "eoio/cli/jobs.h"

#include "eoio/base/memory.h"
#include "eoio/base/process.h"
#include "eoio/base/stop.h"
#include "eoio/job/job.h"
#include "eoio/pickup/glance.h"
#include "eoio/store/lease_tables.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>

enum {
    STORE_PAUSE = 60000,
    NAP = 500,
    ARENAS = 8,
    LARGE_BUFFER = 512 * 1024,
};

static bool refuse_twin(const struct jobs *jobs, const struct settings *job, struct error *err)
{
    for (size_t i = 0; i < jobs->count; i++)
        if (text_equal(jobs->runs[i].job->name, job->name))
            return error_set(err, ERROR_USAGE, "this job is given twice: as %s and as %s",
                             jobs->runs[i].job->path, job->path);
    return true;
}

static void make_room(struct jobs *jobs, const struct log *log)
{
    uint64_t wanted = gate_descriptors(jobs->count);
    uint64_t limit = process_allow_files(wanted);
    size_t capacity = gate_capacity(jobs->count, limit);
    if (capacity < jobs->count)
        log_say(log, LOG_WARNING,
                "with a hard limit of %" PRIu64 " open files, only %zu of these jobs can work at "
                "once, so slow ones can hold others up. Raise it to %" PRIu64
                " (ulimit -Hn, or LimitNOFILE= in a unit)",
                limit, capacity, wanted);
    bool leased = true;
    for (size_t i = 0; i < jobs->count; i++)
        leased &= location_is_url(jobs->runs[i].job->state);
    jobs->gate = gate_new(jobs->count, capacity, leased);
}

/* Left alone, glibc makes eight arenas for each core, and each keeps what its threads once needed.
 * Packing passes a file through the large buffers of many threads, which would double the peak. */
static void tune_allocator(const struct jobs *jobs)
{
    bool packs = false;
    for (size_t i = 0; i < jobs->count; i++)
        for (const struct settings *view = jobs->runs[i].job; view; view = view->next)
            packs |= view->packing.unpack.count || view->packing.pack.count;
    if (packs)
        mallopt(M_MMAP_THRESHOLD, LARGE_BUFFER);
    if (jobs->count > ARENAS)
        mallopt(M_ARENA_MAX, ARENAS);
}

bool jobs_gather(struct jobs *jobs, struct call *call, struct error *err)
{
    call->unattended = true;
    jobs->runs = memory_new(call->count, sizeof *jobs->runs);
    for (size_t i = 0; i < call->count; i++) {
        if (!call_open(call, call->arguments[i], OPEN_JOB, err) || !job_verify(call->job, err)) {
            call_report(call, err);
            continue;
        }
        if (!refuse_twin(jobs, call->job, err))
            return false;
        jobs->runs[jobs->count++] =
            (struct job_run){.jobs = jobs, .job = call->job, .log = call->log};
        call->job = NULL;
        call->log.job = NULL;
    }
    jobs->log = call->log;
    jobs->log.job = NULL;
    make_room(jobs, &call->log);
    tune_allocator(jobs);
    return true;
}

static bool work_once(struct job_run *run)
{
    const struct jobs *jobs = run->jobs;
    struct error *err = &run->error;
    if (jobs->watching)
        log_say(&run->log, LOG_INFO, "watching %s", run->job->staging.folder.url);
    free(run->result.targets);
    run->result.targets = NULL;
    struct run_parts parts = run_parts_new(run->job, &run->log);
    parts.gate = jobs->gate;
    parts.lease = run->lease;
    bool ok = jobs->watching ? run_watch(run->job, &parts, &run->result, err)
                             : run_batch(run->job, &parts, jobs->wait, &run->result, err);
    run_parts_free(&parts);
    /* A watch that was stopped while it waited for its turn has ended in good order. */
    ok = ok || (jobs->watching && err->kind == ERROR_BUSY);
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
static bool wait_for_store(const struct job_run *run)
{
    if (!run->jobs->watching || run->jobs->count == 1 || stop_requested())
        return false;
    bool may_heal = run->error.kind == ERROR_STORE && !store_opens(run->job);
    log_say(&run->log, LOG_ERROR, "this job stands still until %s; the others go on",
            may_heal ? "its store can be opened" : "watch is started again");
    while (may_heal && pause_a_while())
        if (store_opens(run->job))
            return true;
    return false;
}

static void work(void *argument)
{
    struct job_run *run = argument;
    int64_t start = world_ticks();
    while (!work_once(run) && wait_for_store(run))
        error_clear(&run->error);
    run->took = world_ticks() - start;
}

static int64_t last_glance(const void *job)
{
    return glance_latest(job);
}

static bool have_one_login(struct location a, struct location b)
{
    return text_equal(a.state, b.state) && text_equal(a.password.file, b.password.file) &&
           text_equal(a.password.env, b.password.env);
}

static void offer_to_hold(struct jobs *jobs, struct job_run *run)
{
    struct location location = settings_location(run->job);
    struct job_run *first = jobs->runs;
    while (!have_one_login(settings_location(first->job), location))
        first++;
    if (!first->keeper)
        first->keeper = keeper_new(lease_tables_board(location),
                                   holder_of_process(jobs->watching ? "watch" : "run"), &world_real,
                                   &jobs->log);
    run->lease =
        keeper_offer(first->keeper, (struct lease_offer){run->job->name, run->job->fingerprint.hex,
                                                         &run->log, last_glance, run->job});
}

void jobs_work(struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++)
        if (location_is_url(jobs->runs[i].job->state))
            offer_to_hold(jobs, &jobs->runs[i]);
    for (size_t i = 0; i < jobs->count; i++)
        jobs->runs[i].thread = world_real.spawn(&world_real, work, &jobs->runs[i]);
    for (size_t i = 0; i < jobs->count; i++)
        world_real.join(&world_real, jobs->runs[i].thread);
    for (size_t i = 0; i < jobs->count; i++)
        keeper_free(jobs->runs[i].keeper);
}

void jobs_free(struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        job_free(jobs->runs[i].job);
        free(jobs->runs[i].result.targets);
        error_clear(&jobs->runs[i].error);
    }
    free(jobs->runs);
    gate_free(jobs->gate);
}
