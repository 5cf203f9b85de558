#include "eoio/pickup/glance.h"

#include "eoio/base/digest.h"
#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/store/staging.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* From this many on, shelved claims take turns, so the next poll asks about others. */
    MOST_STATS = 128
};

/* An empty file in the state folder. Its time is that of the latest glance. */
static const char stamp_name[] = "polled";

enum question_kind {
    QUESTION_CONNECT,
    QUESTION_LIST,
    QUESTION_LIST_MANY,
    QUESTION_STAT,
};

struct question {
    enum question_kind kind;
    struct texts paths;
};

struct glance {
    struct fs fs; /* Passes each call on to `staging`. */
    struct fs *staging;
    const struct settings *job;
    const struct world *world;
    char *stamp;

    bool noting;
    struct question *questions;
    size_t count;
    size_t stats;
    struct digester *hearing;
    struct digest answers; /* Of the last poll. */
    bool reached;          /* It got a listing. */
    /* Once this is false the calls only pass through, so any thread may make them. */
    atomic_bool repeatable;
    atomic_bool steady;

    struct task task;
    struct bell cancelled;
    int64_t next;
    _Atomic int64_t since;
};

static struct glance *glance_of(const struct fs *fs)
{
    return (struct glance *)fs;
}

static void spoil(struct glance *glance)
{
    glance->repeatable = false;
    glance->steady = false;
}

static bool is_noting(const struct glance *glance)
{
    return glance->repeatable && glance->noting;
}

static void note_question(struct glance *glance, enum question_kind kind)
{
    if (!is_noting(glance))
        return;
    glance->questions = memory_grow(glance->questions, glance->count, sizeof *glance->questions);
    glance->questions[glance->count++] = (struct question){.kind = kind};
}

static void note_path(struct glance *glance, const char *path)
{
    if (is_noting(glance))
        texts_add(&glance->questions[glance->count - 1].paths, path);
}

static void forget_questions(struct glance *glance)
{
    while (glance->count)
        texts_free(&glance->questions[--glance->count].paths);
    glance->stats = 0;
}

static void hear_text(struct glance *glance, const char *text)
{
    if (glance->repeatable)
        digester_add(glance->hearing, text, strlen(text) + 1);
}

/* A folder's size and time tell only of what is in it. */
static void hear_name(const struct glance *glance, struct digester *hearing, const char *name,
                      const struct fs_info *info)
{
    bool folder = info->type == FS_FOLDER;
    int64_t figures[] = {info->type, folder ? 0 : (int64_t)info->size, folder ? 0 : info->modified};
    if (!glance->repeatable)
        return;
    digester_add(hearing, name, strlen(name) + 1);
    digester_add(hearing, figures, sizeof figures);
}

static bool pass_connect(struct fs *fs, struct error *err)
{
    struct glance *glance = glance_of(fs);
    note_question(glance, QUESTION_CONNECT);
    bool ok = glance->staging->calls->connect(glance->staging, err);
    hear_text(glance, ok ? "" : err->text);
    return ok;
}

static unsigned pass_features(const struct fs *fs)
{
    const struct fs *staging = glance_of(fs)->staging;
    return staging->calls->features(staging);
}

struct listener {
    struct glance *glance;
    fs_visitor *visit; /* May be NULL. */
    void *context;
    struct digester *hearing;
};

static bool pass_name(void *context, const char *name, const struct fs_info *info,
                      struct error *err)
{
    const struct listener *listener = context;
    hear_name(listener->glance, listener->hearing, name, info);
    return !listener->visit || listener->visit(listener->context, name, info, err);
}

static bool pass_list(struct fs *fs, const char *folder, fs_visitor *visit, void *context,
                      struct error *err)
{
    struct glance *glance = glance_of(fs);
    struct listener listener = {glance, visit, context, glance->hearing};
    note_question(glance, QUESTION_LIST);
    note_path(glance, folder);
    bool ok = glance->staging->calls->list(glance->staging, folder, pass_name, &listener, err);
    hear_text(glance, ok ? "" : err->text);
    if (ok && is_noting(glance))
        glance->reached = true;
    return ok;
}

/* The folders' names interleave in any way, so each folder is heard by itself. */
static void pass_list_many(struct fs *fs, struct fs_listing *listings, size_t count)
{
    struct glance *glance = glance_of(fs);
    struct listener *listeners = memory_new(count, sizeof *listeners);
    note_question(glance, QUESTION_LIST_MANY);
    for (size_t i = 0; i < count; i++) {
        note_path(glance, listings[i].folder);
        listeners[i] =
            (struct listener){glance, listings[i].visit, listings[i].context, digester_new()};
        listings[i].visit = pass_name;
        listings[i].context = &listeners[i];
    }
    fs_list_many(glance->staging, listings, count);
    for (size_t i = 0; i < count; i++) {
        listings[i].visit = listeners[i].visit;
        listings[i].context = listeners[i].context;
        hear_text(glance, listings[i].error.kind ? listings[i].error.text
                                                 : digester_result(listeners[i].hearing).hex);
        digester_free(listeners[i].hearing);
    }
    free(listeners);
}

static void pass_request(struct fs *fs, struct fs_request *requests, size_t count)
{
    struct glance *glance = glance_of(fs);
    glance->staging->calls->request(glance->staging, requests, count);
    note_question(glance, QUESTION_STAT);
    for (const struct fs_request *item = requests; item < requests + count; item++) {
        bool folder = !item->error.kind && item->info.type == FS_FOLDER;
        if (item->verb != FS_STAT ||
            (is_noting(glance) && !folder && ++glance->stats >= MOST_STATS))
            spoil(glance);
        note_path(glance, item->path);
        if (item->error.kind)
            hear_text(glance, item->error.text);
        else
            hear_name(glance, glance->hearing, item->path, &item->info);
    }
}

static void pass_download(struct fs *fs, struct fs_download *downloads, size_t count)
{
    struct glance *glance = glance_of(fs);
    spoil(glance);
    glance->staging->calls->download(glance->staging, downloads, count);
}

static void pass_upload(struct fs *fs, struct fs_upload *uploads, size_t count)
{
    struct glance *glance = glance_of(fs);
    spoil(glance);
    glance->staging->calls->upload(glance->staging, uploads, count);
}

static bool pass_sync(struct fs *fs, const char *folder, struct error *err)
{
    struct glance *glance = glance_of(fs);
    bool ok = glance->staging->calls->sync(glance->staging, folder, err);
    if (!ok)
        spoil(glance);
    return ok;
}

static struct fs *pass_another(struct fs *fs)
{
    struct glance *glance = glance_of(fs);
    spoil(glance);
    return glance->staging->calls->another(glance->staging);
}

static void pass_expect_large(struct fs *fs, enum fs_direction direction, uint64_t size)
{
    fs_expect_large(glance_of(fs)->staging, direction, size);
}

static const struct fs_calls calls = {
    .connect = pass_connect,
    .features = pass_features,
    .list = pass_list,
    .list_many = pass_list_many,
    .request = pass_request,
    .download = pass_download,
    .upload = pass_upload,
    .sync = pass_sync,
    .another = pass_another,
    .expect_large = pass_expect_large,
};

struct glance *glance_new(const struct settings *job, const struct world *world, struct fs *staging)
{
    struct glance *glance = memory_new(1, sizeof *glance);
    *glance = (struct glance){.fs.calls = &calls,
                              .staging = staging,
                              .job = job,
                              .world = world,
                              .stamp = file_join(settings_local_folder(job), stamp_name),
                              .hearing = digester_new()};
    bell_open(&glance->cancelled, world, NULL);
    return glance;
}

void glance_free(struct glance *glance)
{
    glance_cancel(glance);
    task_join(&glance->task);
    bell_close(&glance->cancelled);
    forget_questions(glance);
    free(glance->questions);
    digester_free(glance->hearing);
    free(glance->stamp);
    free(glance);
}

struct fs *glance_staging(struct glance *glance)
{
    return &glance->fs;
}

void glance_note(struct glance *glance)
{
    if (!glance->repeatable)
        glance->answers = (struct digest){0};
    forget_questions(glance);
    digester_result(glance->hearing);
    glance->noting = true;
    glance->repeatable = true;
    glance->reached = false;
}

void glance_noted(struct glance *glance)
{
    struct digest answers = digester_result(glance->hearing);
    glance->noting = false;
    glance->steady = glance->repeatable && digest_equal(&answers, &glance->answers);
    glance->answers = answers;
}

bool glance_is_steady(const struct glance *glance)
{
    return glance->steady;
}

struct prospect {
    const struct settings *job;
    int64_t polled;
    int64_t until;
};

static void foresee(void *context, struct staging_note *note)
{
    struct prospect *prospect = context;
    const struct settings *job = prospect->job;
    int64_t due = note->changed + job->staging.linger;
    /* A name that is dated in the future becomes good by itself, and a disk may get room. */
    bool dated = pattern_has_periods(job->pattern) || job->order.gaps == GAPS_IGNORE;
    if ((note->kind == STAGED_STRAY && dated) || note->kind == STAGED_NO_ROOM)
        prospect->until = prospect->polled;
    else if (!staging_note_is_folder(note) && due > prospect->polled && due < prospect->until)
        prospect->until = due;
}

int64_t glance_good_until(const struct settings *job, struct store *store, int64_t polled)
{
    struct prospect prospect = {job, polled, TIME_NEVER};
    staging_each(store, foresee, &prospect);
    staging_each_shelved(store, 0, MOST_STATS, foresee, &prospect);
    return prospect.until;
}

static void list_again(struct glance *glance, const struct texts *folders)
{
    struct fs_listing *listings = memory_new(folders->count, sizeof *listings);
    for (size_t i = 0; i < folders->count; i++)
        listings[i].folder = folders->items[i];
    pass_list_many(&glance->fs, listings, folders->count);
    for (size_t i = 0; i < folders->count; i++)
        error_clear(&listings[i].error);
    free(listings);
}

static void ask_again(struct glance *glance, const struct question *question)
{
    struct error heard = {0};
    struct fs_batch batch = {0};
    if (question->kind == QUESTION_CONNECT) {
        pass_connect(&glance->fs, &heard);
    } else if (question->kind == QUESTION_LIST) {
        pass_list(&glance->fs, question->paths.items[0], NULL, NULL, &heard);
    } else if (question->kind == QUESTION_LIST_MANY) {
        list_again(glance, &question->paths);
    } else {
        for (size_t i = 0; i < question->paths.count; i++)
            fs_batch_add(&batch, FS_STAT, text_copy(question->paths.items[i]), NULL);
        fs_batch_run(&batch, &glance->fs);
    }
    fs_batch_free(&batch);
    error_clear(&heard);
}

/* Without the stamp, `status` only names an earlier poll as the last. */
static void stamp(const struct glance *glance, int64_t time)
{
    struct timespec moment = {(time_t)(time / 1000), (long)(time % 1000 * 1000000)};
    const struct timespec times[] = {moment, moment};
    if (utimensat(AT_FDCWD, glance->stamp, times, 0) == 0)
        return;
    int descriptor = open(glance->stamp, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return;
    futimens(descriptor, times);
    close(descriptor);
}

int64_t glance_latest(const struct settings *job)
{
    char *path = file_join(settings_local_folder(job), stamp_name);
    struct stat info;
    bool there = stat(path, &info) == 0;
    free(path);
    return there ? (int64_t)info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1000000 : 0;
}

static bool is_as_before(struct glance *glance)
{
    int64_t began = glance->world->now(glance->world);
    glance->since = began;
    for (size_t i = 0; i < glance->count; i++)
        ask_again(glance, &glance->questions[i]);
    glance->since = 0;
    struct digest answers = digester_result(glance->hearing);
    bool same = digest_equal(&answers, &glance->answers);
    if (same && glance->reached)
        stamp(glance, began);
    return same;
}

static void keep_glancing(void *argument)
{
    struct glance *glance = argument;
    const struct world *world = glance->world;
    digester_result(glance->hearing);
    while (glance->steady && !bell_has_rung(&glance->cancelled)) {
        int64_t left = glance->next - world->ticks(world);
        if (left > 0)
            world->wait(world, &glance->cancelled, left);
        else if (is_as_before(glance))
            glance->next = world->ticks(world) + glance->job->staging.interval;
        else
            spoil(glance);
    }
}

void glance_start(struct glance *glance, int64_t first, struct bell *bell)
{
    glance->next = first;
    bell_has_rung(&glance->cancelled);
    task_start(&glance->task, bell, keep_glancing, glance);
}

void glance_cancel(struct glance *glance)
{
    bell_ring(&glance->cancelled);
}

bool glance_is_running(const struct glance *glance)
{
    return task_is_running(&glance->task);
}

bool glance_collect(struct glance *glance, int64_t *poll_at)
{
    if (!task_collect(&glance->task))
        return false;
    *poll_at = glance->next;
    return true;
}

int64_t glance_since(const struct glance *glance)
{
    return glance->since;
}
