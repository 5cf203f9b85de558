#include "eoio/target/folder.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SHORT_PROBATION = 250,
    LONG_PROBATION = 1200, /* Outlasts a receiver that looks once a second. */
    PROBATIONS = 8,        /* After these, such a receiver has most likely shown itself. */
};

static const char plain_text[] = "eoio is delivering here. Leave its dot files alone.\n";
static const char chain_text[] =
    "eoio is delivering here, by chains of renames. Leave its dot files alone, and its dot folders "
    "with all that is in them.\n";

bool folder_witness_tells_of_chains(uint64_t size)
{
    return size == sizeof chain_text - 1;
}

static int64_t probation_due(const struct folder *folder)
{
    struct stat passes;
    if (folder->suspect)
        return LONG_PROBATION;
    bool proven =
        folder->passes && stat(folder->passes, &passes) == 0 && passes.st_size >= PROBATIONS;
    return proven ? 0 : SHORT_PROBATION;
}

bool folder_is_on_probation(const struct folder *folder)
{
    return !folder->rehearsed && probation_due(folder) == SHORT_PROBATION;
}

/* A pass that is not noted only costs another probation. Before the first run, `check` has no
 * store, and so cannot look for staging. */
static bool note_pass(const struct folder *folder)
{
    if (!folder->passes || !folder->target.store)
        return false;
    int file = open(folder->passes, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    bool noted = write(file, "+", 1) == 1;
    close(file);
    return noted;
}

bool folder_try_direct(struct folder *folder, struct error *err)
{
    if (folder->rehearsed)
        return true;
    bool on_probation = folder_is_on_probation(folder);
    enum comparison found = COMPARISON_DUE;
    if (!folder_is_not_staging(folder, NULL, on_probation, &found, err))
        return false;
    folder->rehearsed = true;
    folder->target.staging.comparison = found;
    if (on_probation)
        note_pass(folder);
    return true;
}

bool folder_lose_trust(struct folder *folder, const char *window, const char *path,
                       struct error *err)
{
    folder->rehearsed = false;
    folder->suspect = true;
    if (folder->passes)
        unlink(folder->passes);
    struct fs_batch batch = {0};
    if (window)
        fs_batch_add(&batch, FS_REMOVE, folder_witness(folder, window), NULL);
    fs_batch_run(&batch, folder->fs);
    fs_batch_free(&batch);
    return error_set(err, ERROR_REFUSED,
                     "somebody takes dot files from the target: %s has vanished. Under [target], "
                     "set temp_dir to a folder that the receiver leaves alone, or, for a mailbox "
                     "that takes each file once it is closed, publish = direct",
                     path);
}

void folder_drop_witness(const struct folder *folder, const char *window, struct fs_batch *batch)
{
    fs_batch_add(batch, FS_REMOVE, folder_witness(folder, window), NULL);
    fs_batch_add(batch, FS_REMOVE, folder_trial(folder, window, false), NULL);
    fs_batch_add(batch, FS_REMOVE, folder_trial(folder, window, true), NULL);
    if (folder->settings->marker)
        fs_batch_add(batch, FS_REMOVE, folder_empty_witness(folder, window), NULL);
}

/* A write-only folder shows a file only by letting it be renamed, there and back again. The last
 * request tells. */
static void add_look(const struct folder *folder, const char *window, struct fs_batch *batch)
{
    if (!folder->settings->write_only) {
        fs_batch_add(batch, FS_STAT, folder_witness(folder, window), NULL);
        return;
    }
    fs_batch_add(batch, FS_RENAME, folder_witness(folder, window),
                 folder_trial(folder, window, true));
    fs_batch_add(batch, FS_RENAME, folder_trial(folder, window, true),
                 folder_witness(folder, window));
}

bool folder_find_witness(struct folder *folder, const char *window, struct error *err)
{
    struct fs_batch batch = {0};
    add_look(folder, window, &batch);
    folder_look(folder, &batch);
    const struct error *error = &batch.requests[batch.count - 1].error;
    bool found = !error->kind || error_copy(err, error);
    fs_batch_free(&batch);
    return found;
}

static bool write_witness(struct folder *folder, const char *window, struct error *err)
{
    struct buffer text = {0};
    bool chains = folder_chain_of(folder, window);
    buffer_text(&text, chains ? chain_text : plain_text);
    struct source source = source_of_buffer(&text);
    const struct buffer nothing = {0};
    struct source empty = source_of_buffer(&nothing);
    struct fs_upload uploads[4] = {{.path = folder_witness(folder, window), .source = &source}};
    size_t count = 1;
    if (!folder->rehearsed)
        uploads[count++] =
            (struct fs_upload){folder_trial(folder, window, false), .source = &source};
    if (chains)
        uploads[count++] =
            (struct fs_upload){folder_chain_witness(folder, window, false), .source = &source};
    /* Some clean-up jobs remove only empty files. */
    if (folder->settings->marker)
        uploads[count++] =
            (struct fs_upload){folder_empty_witness(folder, window), .source = &empty};
    folder->fs->calls->upload(folder->fs, uploads, count);
    const struct error *error = &uploads->error;
    for (size_t i = 1; i < count && !error->kind; i++)
        error = &uploads[i].error;
    bool ok = !error->kind || error_copy(err, error);
    if (error->kind == ERROR_NOT_FOUND)
        error_wrap(err, "no such folder as %s", folder->temporary);
    for (size_t i = 0; i < COUNT_OF(uploads); i++) {
        error_clear(&uploads[i].error);
        free((char *)uploads[i].path);
    }
    buffer_free(&text);
    return ok;
}

static bool judge_rename(struct folder *folder, const struct fs_request *rename,
                         const struct fs_request *old_name, struct error *err)
{
    enum error_kind kind = rename->error.kind;
    if (kind == ERROR_NOT_FOUND || (kind && old_name && old_name->error.kind == ERROR_NOT_FOUND))
        return folder_lose_trust(folder, NULL, rename->path, err);
    if (kind == ERROR_UNREACHABLE)
        return error_copy(err, &rename->error);
    if (kind || (old_name && !old_name->error.kind))
        return error_set(err, kind == ERROR_FAILED ? kind : ERROR_REFUSED,
                         "cannot rename files in %s (if the server forbids it, set publish = "
                         "direct under [target]): %s",
                         folder->temporary, kind ? rename->error.text : "the old name stays");
    return !old_name || request_is_settled(old_name) || error_copy(err, &old_name->error);
}

/* Also learns how the server answers about a name that is not there. */
static bool rename_trial(struct folder *folder, const char *window, struct error *err)
{
    bool looks = !folder->settings->write_only;
    struct fs_batch batch = {0};
    /* A server that offers posix-rename and then refuses it gets the plain one next. */
    for (int turn = 0; turn < 2 && (!turn || batch.requests[0].error.kind == ERROR_UNSUPPORTED);
         turn++) {
        fs_batch_free(&batch);
        fs_batch_add(&batch, FS_RENAME, folder_trial(folder, window, false),
                     folder_trial(folder, window, true));
        if (looks) {
            fs_batch_add(&batch, FS_STAT, folder_trial(folder, window, false), NULL);
            add_look(folder, window, &batch);
        }
        folder_look(folder, &batch);
    }
    bool ok = judge_rename(folder, &batch.requests[0], looks ? &batch.requests[1] : NULL, err);
    fs_batch_free(&batch);
    return ok;
}

static bool is_left_alone(struct folder *folder, const struct fs_request *look, struct error *err)
{
    if (look->error.kind == ERROR_NOT_FOUND)
        return folder_lose_trust(folder, NULL, look->path, err);
    return !look->error.kind || error_copy(err, &look->error);
}

/* Other trials fill the time. */
static bool serve_probation(struct folder *folder, const char *window, int64_t time,
                            enum comparison *found, struct error *err)
{
    const struct world *world = folder->world;
    int64_t end = world->ticks(world) + time;
    if (!folder_is_not_staging(folder, window, time > 0, found, err) ||
        (time && folder->settings->chain && !folder_probe(folder, window, err)))
        return false;
    int64_t rest = end - world->ticks(world);
    if (rest > 0)
        world->sleep(world, rest);
    return true;
}

static bool try_witness(struct folder *folder, const char *window, struct error *err)
{
    int64_t probation = folder->rehearsed ? 0 : probation_due(folder);
    if (!write_witness(folder, window, err))
        return false;
    struct fs_batch batch = {0};
    enum comparison found = folder->target.staging.comparison;
    if (!folder->rehearsed) {
        if (!rename_trial(folder, window, err))
            return false;
        if (!serve_probation(folder, window, probation, &found, err))
            return false;
        fs_batch_add(&batch, folder->settings->write_only ? FS_RENAME : FS_STAT,
                     folder_trial(folder, window, true), folder_trial(folder, window, false));
    }
    add_look(folder, window, &batch);
    folder_look(folder, &batch);
    bool ok = (folder->rehearsed || is_left_alone(folder, &batch.requests[0], err)) &&
              is_left_alone(folder, &batch.requests[batch.count - 1], err);
    folder->rehearsed |= ok;
    folder->suspect &= !ok;
    /* A witness that has been taken is missing from staging too. */
    if (ok)
        folder->target.staging.comparison = found;
    if (ok && probation == SHORT_PROBATION)
        note_pass(folder);
    fs_batch_free(&batch);
    return ok;
}

bool folder_place_witness(struct folder *folder, const char *window, struct error *err)
{
    bool was_suspect = folder->suspect;
    if (try_witness(folder, window, err))
        return true;
    if (was_suspect || !folder->suspect)
        return false;
    /* A clean-up job comes by now and then. A receiver takes the next witness too. */
    error_clear(err);
    struct fs_batch batch = {0};
    folder_drop_witness(folder, window, &batch);
    folder_drop_chains(folder, window, &batch);
    fs_batch_run(&batch, folder->fs);
    fs_batch_free(&batch);
    return try_witness(folder, window, err);
}
