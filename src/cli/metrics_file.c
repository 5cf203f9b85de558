#include "eoio/cli/metrics_file.h"

#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/operate/holder_status.h"
#include "eoio/operate/status.h"
#include "eoio/pickup/glance.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LOOK_EVERY = 1000,
    EVERY = 10000,
};

/* A job's status as it was last read. */
struct reading {
    struct edition *edition; /* NULL for a job file that is wrong. */
    json_t *status;
    enum standing standing;
    struct store *store; /* At rest, and only asked for news. */
    uint64_t news;
};

struct readings {
    struct reading *items;
    size_t count;
};

struct metrics_file {
    const char *path;
    const struct log *log;
    struct readings *readings;
    _Atomic(struct readings *) coming; /* To take their place, or NULL. */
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
static json_t *status_of(struct reading *reading)
{
    if (!reading->edition)
        return reading->status;
    const struct settings *job = reading->edition->job;
    if (has_news(reading, job) || !reading->status || reading->standing != STANDING_CLEAR ||
        follows_the_clock(job) || !touch_up(reading, job)) {
        json_decref(reading->status);
        reading->status = status_of_job(job, NULL, world_real.now(&world_real), &reading->standing);
    }
    return reading->status;
}

static void readings_free(struct readings *readings)
{
    if (!readings)
        return;
    for (struct reading *at = readings->items; at < readings->items + readings->count; at++) {
        json_decref(at->status);
        store_close(at->store);
        edition_free(at->edition);
    }
    free(readings->items);
    free(readings);
}

void metrics_file_cover(struct metrics_file *file, const struct metrics_subject *subjects,
                        size_t count)
{
    if (!file)
        return;
    struct readings *readings = memory_new(1, sizeof *readings);
    readings->items = memory_new(2 * count, sizeof *readings->items);
    for (const struct metrics_subject *at = subjects; at < subjects + count; at++) {
        if (at->edition)
            readings->items[readings->count++].edition = edition_share(at->edition);
        if (at->refusal->kind)
            readings->items[readings->count++].status = status_of_failure(at->path, at->refusal);
    }
    readings_free(atomic_exchange(&file->coming, readings));
}

/* What is known of a job that has not changed is kept. */
static void take_coming(struct metrics_file *file)
{
    struct readings *coming = atomic_exchange(&file->coming, NULL);
    if (!coming)
        return;
    struct table known = {0};
    for (size_t i = 0; i < file->readings->count; i++)
        if (file->readings->items[i].edition)
            table_put(&known, file->readings->items[i].edition->job->name,
                      &file->readings->items[i]);
    for (struct reading *at = coming->items; at < coming->items + coming->count; at++) {
        struct reading *old = at->edition ? table_get(&known, at->edition->job->name) : NULL;
        if (old && old->edition == at->edition) {
            struct reading blank = *at;
            *at = *old;
            *old = blank;
        }
    }
    table_free(&known, NULL);
    readings_free(file->readings);
    file->readings = coming;
}

static void refresh(struct metrics_file *file)
{
    take_coming(file);
    json_t *statuses = memory_must(json_array());
    for (size_t i = 0; i < file->readings->count; i++)
        json_array_append(statuses, status_of(&file->readings->items[i]));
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
    for (int64_t waited = 0; !bell_wait(&file->finishing, LOOK_EVERY);) {
        waited += LOOK_EVERY;
        if (waited >= EVERY || file->coming) {
            refresh(file);
            waited = 0;
        }
    }
}

struct metrics_file *metrics_file_start(const char *path, const struct log *log)
{
    if (!path)
        return NULL;
    struct metrics_file *file = memory_new(1, sizeof *file);
    *file = (struct metrics_file){.path = path, .log = log};
    file->readings = memory_new(1, sizeof *file->readings);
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
    readings_free(file->readings);
    bell_close(&file->finishing);
    free(file);
    return ok;
}
