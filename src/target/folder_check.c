#include "eoio/target/folder.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"

#include <inttypes.h>
#include <stdlib.h>

static char *trial_word(void)
{
    return text_format("check-%016" PRIx64, world_real.random(&world_real));
}

static char *trial_path(const char *folder)
{
    char *word = trial_word();
    char *name = text_format(".eoio-%s.tmp", word);
    char *path = file_join(folder, name);
    free(name);
    free(word);
    return path;
}

static bool fail_by(const struct fs_request *request, const char *deed, const char *folder,
                    struct error *err)
{
    error_copy(err, &request->error);
    return error_wrap(err, "cannot %s %s", deed, folder);
}

static bool try_writing(struct fs *fs, const char *folder, enum renaming renaming,
                        struct texts *notes, struct error *err)
{
    struct buffer text = {0};
    buffer_text(&text, "eoio check\n");
    struct source source = source_of_buffer(&text);
    char *first = trial_path(folder);
    char *second = trial_path(folder);
    struct fs_upload upload = {.path = first, .source = &source};
    fs->calls->upload(fs, &upload, 1);

    struct fs_batch batch = {0};
    fs_batch_add(&batch, FS_RENAME, text_copy(first), text_copy(second));
    fs_batch_add(&batch, FS_REMOVE, text_copy(first), NULL);
    fs_batch_add(&batch, FS_REMOVE, second, NULL);
    fs_batch_add(&batch, FS_STAT, first, NULL);
    fs_batch_run(&batch, fs);
    const struct fs_request *steps = batch.requests;
    bool renamed = !steps[0].error.kind;
    const struct fs_request *removal = &steps[renamed ? 2 : 1];
    bool ok = false;
    if (upload.error.kind) {
        error_copy(err, &upload.error);
        error_wrap(err, "cannot write in %s", folder);
    } else if (!renamed && renaming == RENAMING_NEEDED) {
        fail_by(&steps[0], "rename into", folder, err);
    } else if (removal->error.kind) {
        fail_by(removal, "remove the test file", removal->path, err);
    } else if (renaming == RENAMING_NEEDED && !request_is_settled(&steps[1]) &&
               !request_is_settled(&steps[3]) && steps[3].error.kind != ERROR_FAILED) {
        fail_by(&steps[3], "tell that a file is missing from", folder, err);
    } else {
        texts_add(notes,
                  renamed
                      ? "can create, rename and remove files"
                      : "can remove files but not rename them, so files are read in place, and a "
                        "copy or backup of the store is not noticed");
        ok = true;
    }
    fs_batch_free(&batch);
    error_clear(&upload.error);
    buffer_free(&text);
    return ok;
}

static const char atomic_note[] = "renames are atomic";

static void note_syncing(const struct fs *fs, struct texts *notes)
{
    texts_add(notes, fs->calls->features(fs) & FS_FSYNC
                         ? "files are synced to disk"
                         : "no fsync: the server is trusted to keep what it accepts");
}

bool folder_check(struct fs *fs, const char *folder, enum renaming renaming, struct texts *notes,
                  struct error *err)
{
    if (!fs->calls->connect(fs, err) || !try_writing(fs, folder, renaming, notes, err))
        return false;
    if (fs->calls->features(fs) & FS_ATOMIC_RENAME)
        texts_add(notes, atomic_note);
    note_syncing(fs, notes);
    return true;
}

/* Removes the witness whatever came of it. */
static bool try_witness(struct folder *folder, struct texts *notes, struct error *err)
{
    char *window = trial_word();
    folder->suspect = true;
    bool ok = folder_place_witness(folder, window, err);
    struct fs_batch batch = {0};
    folder_drop_witness(folder, window, &batch);
    folder_remove(folder, &batch);
    const struct fs_request *removal = &batch.requests[0];
    if (ok && removal->error.kind && !folder->settings->write_only)
        ok = fail_by(removal, "remove the test file", removal->path, err);
    else if (ok)
        texts_add(notes, removal->error.kind
                             ? "can create and rename files, but eoio's dot files will stay there"
                             : "can create, rename and remove files; nobody took the test file");
    fs_batch_free(&batch);
    free(window);
    return ok;
}

/* Asks what a run asks before it sends each file. */
static bool try_looking(struct folder *folder, struct error *err)
{
    const char *path = folder->settings->folder.path;
    struct fs_batch batch = {0};
    fs_batch_add(&batch, FS_STAT, folder_absent_path(path), NULL);
    fs_batch_add(&batch, FS_STAT, text_copy(path), NULL);
    folder_look(folder, &batch);
    const struct fs_request *absent = &batch.requests[0];
    const struct fs_request *itself = &batch.requests[1];
    bool tells = !folder->settings->write_only;
    bool ok = true;
    if (itself->error.kind == ERROR_NOT_FOUND)
        ok = error_set(err, ERROR_NOT_FOUND, "no such folder as %s", path);
    else if (tells && !request_is_settled(absent))
        ok = error_copy(err, &absent->error);
    else if (!itself->error.kind && itself->info.type == FS_FILE)
        ok = error_set(err, ERROR_NOT_FOUND, "%s is a file, and no folder", path);
    fs_batch_free(&batch);
    return ok;
}

/* Any file in the target folder might pass for a delivery, so an empty folder stands in for one. It
 * comes from `temp_dir` if the server lets it be made and renamed there. */
static bool try_moving_in(struct folder *folder, struct texts *notes, struct error *err)
{
    const char *path = folder->settings->folder.path;
    char *names[] = {trial_path(folder->temporary), trial_path(folder->temporary),
                     trial_path(path)};
    struct fs_batch batch = {0};
    fs_batch_add(&batch, FS_MAKE_FOLDER, text_copy(names[0]), NULL);
    fs_batch_add(&batch, FS_RENAME, text_copy(names[0]), text_copy(names[1]));
    fs_batch_add(&batch, FS_RENAME, text_copy(names[1]), text_copy(names[2]));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        fs_batch_add(&batch, FS_REMOVE_FOLDER, names[i], NULL);
    fs_batch_run(&batch, folder->fs);
    bool tried = !batch.requests[1].error.kind;
    bool ok =
        !tried || !batch.requests[2].error.kind ||
        fail_by(&batch.requests[2],
                "rename from temp_dir, which has to be on the same file system, into", path, err);
    if (ok)
        texts_add(notes, tried ? "can rename from temp_dir into the folder"
                               : "a rename out of temp_dir was not tried, as that would deliver");
    fs_batch_free(&batch);
    return ok;
}

static bool try_folder(struct folder *folder, const char *deed, struct error *err)
{
    const char *path = folder->settings->folder.path;
    struct fs_batch batch = {0};
    fs_batch_add(&batch, FS_MAKE_FOLDER, trial_path(path), NULL);
    fs_batch_add(&batch, FS_REMOVE_FOLDER, text_copy(batch.requests[0].path), NULL);
    fs_batch_run(&batch, folder->fs);
    bool ok = !batch.requests[0].error.kind || fail_by(&batch.requests[0], deed, path, err);
    fs_batch_free(&batch);
    return ok;
}

/* Only an ordinary file system is sure to allow a file wherever it allows a folder. */
static bool try_creating(struct folder *folder, struct texts *notes, struct error *err)
{
    bool tries =
        folder->fs->calls->features(folder->fs) & FS_ATOMIC_RENAME && !folder->settings->write_only;
    if (tries && !try_folder(folder, "create even an empty test folder in", err))
        return false;
    texts_add(notes,
              tries ? "can write in the folder" : "writing was not tried, as that would deliver");
    return true;
}

bool folder_check_subfolders(struct target *target, struct error *err)
{
    struct folder *folder = (struct folder *)target;
    return folder->settings->write_only || try_folder(folder, "create a folder in", err);
}

bool folder_check_target(struct target *target, struct texts *notes, struct error *err)
{
    struct folder *folder = (struct folder *)target;
    const struct target_settings *settings = folder->settings;
    if (!folder->fs->calls->connect(folder->fs, err))
        return false;
    int64_t start = folder->world->ticks(folder->world);
    if (!try_looking(folder, err))
        return false;
    int64_t round_trip = folder->world->ticks(folder->world) - start;
    if ((settings->direct && !folder_try_direct(folder, err)) ||
        !(settings->direct ? try_creating(folder, notes, err) : try_witness(folder, notes, err)) ||
        (settings->temp_dir && !try_moving_in(folder, notes, err)))
        return false;
    if (settings->write_only)
        texts_add(notes, "write_only: a file of the same name may be replaced, and a send whose "
                         "answer is lost is in doubt");
    if (!settings->direct)
        texts_add(notes, folder_is_atomic(folder)
                             ? atomic_note
                             : "renames are not known to be atomic, so a crash or a failed one "
                               "leaves a file in doubt; if they are, set atomic = yes");
    note_syncing(folder->fs, notes);
    char *window = trial_word();
    bool ok = folder_check_chains(folder, window, round_trip, notes, err);
    free(window);
    return ok;
}
