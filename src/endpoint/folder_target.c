#include "eoio/endpoint/folder_target.h"

#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/endpoint/folder_check.h"
#include "eoio/endpoint/folder_remains.h"

#include <stdlib.h>

enum {
    LANES = 1024,
    DIRECT_LANES = 16, /* Each may be in doubt after a crash. */
};

static bool has_failed(const struct parcel *parcel)
{
    return parcel->failure.error.kind != ERROR_NONE;
}

static void fail_taken(struct parcel *parcel)
{
    parcel->failure.source = FAILURE_FOLDER;
    error_set(&parcel->failure.error, ERROR_EXISTS, "the target still holds a file named %s",
              parcel->name);
}

static bool is_known_free(const struct folder *folder, const struct parcel *parcel)
{
    return parcel->mark == folder->round;
}

/* A rename may replace what is there, so a parcel fails unless its name is known to be free. */
static void check_names(struct folder *folder, struct parcel **parcels, size_t count)
{
    struct errands batch = {0};
    for (size_t i = 0; i < count; i++)
        if (!is_known_free(folder, parcels[i]))
            errands_add(&batch, FS_STAT, folder_final_name(folder, parcels[i]), NULL);
    errands_run(&batch, folder->fs);

    struct table names = {0};
    for (size_t i = 0, asked = 0; i < count; i++) {
        const struct error *error =
            is_known_free(folder, parcels[i]) ? NULL : &batch.requests[asked++].error;
        if ((error && !error->kind) || table_get(&names, parcels[i]->name))
            fail_taken(parcels[i]);
        else if (error && error->kind != ERROR_NOT_FOUND)
            folder_fail(parcels[i], error);
        table_put(&names, parcels[i]->name, parcels[i]);
    }
    table_free(&names, NULL);
    errands_free(&batch);
}

typedef char *namer(const struct folder *folder, const struct parcel *parcel);

static void upload(struct folder *folder, struct parcel **parcels, size_t count, namer *name)
{
    struct fs_upload *uploads = memory_new(count, sizeof *uploads);
    for (size_t i = 0; i < count; i++)
        uploads[i] =
            (struct fs_upload){.path = name(folder, parcels[i]), .source = &parcels[i]->body};
    folder->fs->calls->upload(folder->fs, uploads, count);
    for (size_t i = 0; i < count; i++) {
        parcels[i]->mark = uploads[i].touched ? MARK_PLACED : 0;
        if (uploads[i].error.kind)
            folder_fail(parcels[i], &uploads[i].error);
        error_clear(&uploads[i].error);
        free((char *)uploads[i].path);
    }
    free(uploads);
}

static bool place_witness(struct folder *folder, const char *window, struct error *err)
{
    struct buffer text = {0};
    buffer_text(&text, "eoio is delivering here. Leave its dot files alone.\n");
    struct source source = source_of_buffer(&text);
    char *path = folder_witness(folder, window);
    struct fs_upload witness = {.path = path, .source = &source};
    folder->fs->calls->upload(folder->fs, &witness, 1);
    if (witness.error.kind == ERROR_NOT_FOUND)
        error_wrap(&witness.error, "no such folder as %s", folder->temporary);
    *err = witness.error;
    free(path);
    buffer_free(&text);
    return !err->kind;
}

static void expect(struct target *target)
{
    struct folder *folder = (struct folder *)target;
    if (!folder->down)
        folder_connect(folder, NULL, 0);
}

static void prepare(struct target *target, struct parcel **parcels, size_t count)
{
    struct folder *folder = (struct folder *)target;
    struct error error = {0};
    if (!folder_connect(folder, parcels, count))
        return;
    if (place_witness(folder, parcels[0]->window, &error))
        upload(folder, parcels, count, folder_first_name);
    for (size_t i = 0; error.kind && i < count; i++)
        folder_fail(parcels[i], &error);
    error_clear(&error);
}

static void fail_rename(struct folder *folder, struct parcel *parcel, const struct error *error)
{
    folder_fail(parcel, error);
    parcel->failure.unknown = error->kind == ERROR_UNREACHABLE;
    if (error->kind != ERROR_FAILED && error->kind != ERROR_NOT_FOUND)
        return;

    struct errands batch = {0};
    errands_add(&batch, FS_STAT, folder_first_name(folder, parcel), NULL);
    errands_run(&batch, folder->fs);
    enum error_kind left = batch.requests[0].error.kind;
    /* A server that renames by copying can fail after the new name has appeared. */
    if (error->kind == ERROR_FAILED)
        parcel->failure.unknown = left != ERROR_NONE;
    else if (left != ERROR_NONE)
        error_set(&parcel->failure.error, ERROR_FAILED,
                  "somebody removed the temporary file %s before its turn", batch.requests[0].path);
    errands_free(&batch);
}

static void publish(struct target *target, struct parcel **parcels, size_t count)
{
    struct folder *folder = (struct folder *)target;
    check_names(folder, parcels, count);
    folder->round++;

    /* The check on each lane's next name rides along, behind all the renames. */
    struct errands batch = {0};
    for (size_t i = 0; i < count; i++)
        if (!has_failed(parcels[i]))
            errands_add(&batch, FS_RENAME, folder_first_name(folder, parcels[i]),
                        folder_final_name(folder, parcels[i]));
    size_t check = batch.count;
    for (size_t i = 0; i < count; i++)
        if (!has_failed(parcels[i]) && parcels[i]->behind)
            errands_add(&batch, FS_STAT, folder_final_name(folder, parcels[i]->behind), NULL);
    errands_run(&batch, folder->fs);

    for (size_t i = 0, rename = 0; i < count; i++) {
        if (has_failed(parcels[i]))
            continue;
        if (parcels[i]->behind && batch.requests[check++].error.kind == ERROR_NOT_FOUND)
            parcels[i]->behind->mark = folder->round;
        const struct error *error = &batch.requests[rename++].error;
        if (error->kind)
            fail_rename(folder, parcels[i], error);
    }
    errands_free(&batch);
}

static void prepare_direct(struct target *target, struct parcel **parcels, size_t count)
{
    struct folder *folder = (struct folder *)target;
    if (folder_connect(folder, parcels, count))
        check_names(folder, parcels, count);
}

static void publish_direct(struct target *target, struct parcel **parcels, size_t count)
{
    upload((struct folder *)target, parcels, count, folder_final_name);
    for (size_t i = 0; i < count; i++)
        parcels[i]->failure.unknown = has_failed(parcels[i]) && parcels[i]->mark == MARK_PLACED;
}

static bool sync_names(struct target *target, struct error *err)
{
    struct folder *folder = (struct folder *)target;
    const char *final = folder->settings->folder.path;
    struct fs *fs = folder->fs;
    return fs->calls->sync(fs, final, err) &&
           (folder->temporary == final || fs->calls->sync(fs, folder->temporary, err));
}

static bool check(struct target *target, struct texts *notes, struct error *err)
{
    struct folder *folder = (struct folder *)target;
    return folder_check(folder->fs, folder->settings->folder.path,
                        folder->settings->direct ? NULL : folder->temporary, RENAMING_OR_DIRECT,
                        notes, err);
}

static void release(struct target *target)
{
    fs_free(((struct folder *)target)->fs);
    free(target);
}

static const struct target_calls by_rename = {
    .expect = expect,
    .prepare = prepare,
    .publish = publish,
    .resolve = folder_resolve,
    .sync = sync_names,
    .take_back = folder_take_back,
    .retire = folder_retire,
    .sweep = folder_sweep,
    .check = check,
    .free = release,
};

static const struct target_calls directly = {
    .prepare = prepare_direct,
    .publish = publish_direct,
    .resolve = folder_resolve_direct,
    .sync = sync_names,
    .check = check,
    .free = release,
};

struct target *folder_target_new(const struct target_settings *settings, struct fs *fs)
{
    struct folder *folder = memory_new(1, sizeof *folder);
    *folder = (struct folder){
        .target = {.calls = settings->direct ? &directly : &by_rename,
                   .staged = !settings->direct,
                   .lanes = settings->direct ? DIRECT_LANES : LANES},
        .settings = settings,
        .fs = fs,
        .temporary = settings->temp_dir ? settings->temp_dir : settings->folder.path,
        .round = MARK_PLACED + 1,
    };
    return &folder->target;
}
