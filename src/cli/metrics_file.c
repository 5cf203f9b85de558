#include "eoio/cli/metrics_file.h"

#include "eoio/base/memory.h"
#include "eoio/operate/holder_status.h"
#include "eoio/operate/status.h"
#include "eoio/pickup/glance.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    FIRST_AFTER = 1000,
    EVERY = 10000,
};

/* A job's status as it was last read. */
struct reading {
    json_t *status;
    enum standing standing;
    struct store *store; /* At rest, and only asked for news. */
    uint64_t news;
};

struct metrics_file {
    const char *path;
    const struct jobs *jobs;
    const struct log *log;
    struct reading *readings;
    void *thread;
    struct bell finishing;
    bool failing;
};

static bool write_new(const char *path, const char *text)
{
    FILE *file = fopen(path, "wxe");
    if (!file)
        return false;
    bool written = fputs(text, file) >= 0;
    return fclose(file) == 0 && written;
}

static bool replace(const char *path, const char *text, struct error *err)
{
    /* A rename would do away with /dev/null as readily as with a file. */
    struct stat info;
    if (lstat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return error_set(err, ERROR_FAILED, "cannot keep metrics in %s: not a regular file", path);
    /* Collectors read *.prom, which this name does not end in. */
    char *temporary = text_format("%s.%" PRIx64, path, world_real.random(&world_real));
    bool ok = write_new(temporary, text) && rename(temporary, path) == 0;
    if (!ok) {
        error_system(err, errno, "cannot write the metrics to %s", path);
        remove(temporary);
    }
    free(temporary);
    return ok;
}

static bool has_news(struct reading *reading, const struct settings *job)
{
    if (!reading->store) {
        struct error unread = {0};
        reading->store = store_open(settings_location(job), job->name, &unread);
        error_clear(&unread);
        if (!reading->store)
            return true;
        store_rest(reading->store);
    }
    return store_has_news(reading->store, &reading->news);
}

static bool follows_the_clock(const struct settings *job)
{
    bool follows = job->expectation_count > 0;
    for (const struct settings *view = job; view; view = view->next)
        follows |= view->target.hours != NULL;
    return follows;
}

/* Brings up to date what changes without a commit. Returns whether that is all that has changed. */
static bool touch_up(struct reading *reading, const struct settings *job)
{
    struct store *store = reading->store;
    bool running = json_get_flag(reading->status, "running");
    if (store_is_shared(store)) {
        struct error unread = {0};
        store_view(store);
        holder_status_put(reading->status, job, store);
        bool read = store_end(store, &unread);
        error_clear(&unread);
        return read && running == json_get_flag(reading->status, "running");
    }
    const char *polled = json_get_text(reading->status, "last_poll");
    char *glanced = text_time(glance_latest(job));
    if (polled && strcmp(glanced, polled) > 0)
        json_put_text(reading->status, "last_poll", glanced);
    free(glanced);
    return running == store_is_running(store);
}

/* Opening a store costs more than all else that an idle job does. While nothing waits, time alone
 * changes no metric of most jobs. */
static json_t *status_of(struct reading *reading, const struct settings *job)
{
    if (has_news(reading, job) || !reading->status || reading->standing != STANDING_CLEAR ||
        follows_the_clock(job) || !touch_up(reading, job)) {
        json_decref(reading->status);
        reading->status = status_of_job(job, NULL, world_real.now(&world_real), &reading->standing);
    }
    return reading->status;
}

static void refresh(struct metrics_file *file)
{
    json_t *statuses = memory_must(json_array());
    for (size_t i = 0; i < file->jobs->count; i++)
        json_array_append(statuses, status_of(&file->readings[i], file->jobs->runs[i].job));
    char *text = metrics_text(statuses);
    struct error err = {0};
    bool ok = replace(file->path, text, &err);
    if (!ok && !file->failing)
        log_advise(file->log, LOG_ERROR, err.text, NULL);
    file->failing = !ok;
    error_clear(&err);
    free(text);
    json_decref(statuses);
}

static void keep_fresh(void *argument)
{
    struct metrics_file *file = argument;
    for (int64_t pause = FIRST_AFTER; !bell_wait(&file->finishing, pause); pause = EVERY)
        refresh(file);
}

struct metrics_file *metrics_file_start(const char *path, const struct jobs *jobs,
                                        const struct log *log)
{
    if (!path)
        return NULL;
    struct metrics_file *file = memory_new(1, sizeof *file);
    *file = (struct metrics_file){.path = path, .jobs = jobs, .log = log};
    file->readings = memory_new(jobs->count, sizeof *file->readings);
    bell_open(&file->finishing, &world_real, NULL);
    file->thread = world_real.spawn(&world_real, keep_fresh, file);
    return file;
}

bool metrics_file_finish(struct metrics_file *file)
{
    if (!file)
        return true;
    bell_ring(&file->finishing);
    world_real.join(&world_real, file->thread);
    refresh(file);
    bool ok = !file->failing;
    for (size_t i = 0; i < file->jobs->count; i++) {
        json_decref(file->readings[i].status);
        store_close(file->readings[i].store);
    }
    free(file->readings);
    bell_close(&file->finishing);
    free(file);
    return ok;
}
