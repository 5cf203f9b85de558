#include "eoio/target/folder.h"

#include "eoio/base/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static char *dot_name(const struct folder *folder, const char *window, int64_t id, const char *tag)
{
    char *name = text_format(".eoio-%s-%" PRId64 "%s.tmp", window, id, tag);
    char *path = file_join(folder->temporary, name);
    free(name);
    return path;
}

struct parcel folder_trigger_of(const struct parcel *parcel)
{
    return (struct parcel){.id = parcel->id,
                           .name = parcel->name,
                           .trigger = parcel->trigger,
                           .window = parcel->window,
                           .step = TRIGGER_OWED};
}

bool folder_is_trigger(const struct parcel *parcel)
{
    return parcel->step == TRIGGER_OWED;
}

bool folder_has_failed(const struct parcel *parcel)
{
    return parcel->failure.error.kind != ERROR_NONE;
}

char *folder_empty_witness(const struct folder *folder, const char *window)
{
    return dot_name(folder, window, 0, "t");
}

char *folder_witness(const struct folder *folder, const char *window)
{
    return dot_name(folder, window, 0, "");
}

char *folder_trial(const struct folder *folder, const char *window, bool renamed)
{
    return dot_name(folder, window, 0, renamed ? "b" : "a");
}

char *folder_first_name(const struct folder *folder, const struct parcel *parcel)
{
    return dot_name(folder, parcel->window, parcel->id, folder_is_trigger(parcel) ? "t" : "");
}

char *folder_second_name(const struct folder *folder, const struct parcel *parcel)
{
    return dot_name(folder, parcel->window, parcel->id, folder_is_trigger(parcel) ? "tb" : "b");
}

char *folder_second_of(const struct folder *folder, const char *path)
{
    const char *first = basename(path);
    char *name = text_format("%.*sb.tmp", (int)(strlen(first) - strlen(".tmp")), first);
    char *second = file_join(folder->temporary, name);
    free(name);
    return second;
}

char *folder_chain_path(const struct folder *folder, const char *window, bool fenced)
{
    return dot_name(folder, window, 0, fenced ? "cb" : "c");
}

char *folder_final_name(const struct folder *folder, const struct parcel *parcel)
{
    return file_join(folder->settings->folder.path,
                     folder_is_trigger(parcel) ? parcel->trigger : parcel->name);
}

void folder_fail(struct parcel *parcel, const struct error *error)
{
    parcel->failure.source = FAILURE_FOLDER;
    error_copy(&parcel->failure.error, error);
}

bool folder_reach(struct folder *folder, struct error *err)
{
    folder->round++;
    folder->lent = false;
    folder->down = !folder->fs->calls->connect(folder->fs, err);
    return !folder->down;
}

bool folder_connect(struct folder *folder, struct parcel **parcels, size_t count)
{
    struct error error = {0};
    bool ok = folder_reach(folder, &error);
    for (size_t i = 0; !ok && i < count; i++)
        folder_fail(parcels[i], &error);
    error_clear(&error);
    return ok;
}

bool folder_is_atomic(const struct folder *folder)
{
    enum atomic atomic = folder->settings->atomic;
    return atomic == ATOMIC_YES || (atomic == ATOMIC_AS_KNOWN &&
                                    folder->fs->calls->features(folder->fs) & FS_ATOMIC_RENAME);
}

bool folder_is_wary(const struct folder *folder)
{
    return !folder->settings->write_only &&
           !(folder->fs->calls->features(folder->fs) & FS_ATOMIC_RENAME);
}

bool folder_rename_did_nothing(const struct folder *folder, enum error_kind kind)
{
    if (kind == ERROR_NOT_FOUND || kind == ERROR_EXISTS || kind == ERROR_UNSUPPORTED)
        return true;
    /* Even an operating system's rename copies on a mounted object store, and then fails thus. */
    if (kind == ERROR_FAILED)
        return folder->settings->atomic == ATOMIC_YES;
    return folder_is_atomic(folder);
}
