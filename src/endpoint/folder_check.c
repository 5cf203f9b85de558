#include "eoio/endpoint/folder_check.h"

#include "eoio/base/file.h"
#include "eoio/base/world.h"
#include "eoio/endpoint/errands.h"

#include <inttypes.h>
#include <stdlib.h>

static char *trial_path(const char *folder)
{
    char *name = text_format(".eoio-check-%016" PRIx64 ".tmp", world_real.random(&world_real));
    char *path = file_join(folder, name);
    free(name);
    return path;
}

static bool try_writing(struct fs *fs, const char *folder, const char *temporary,
                        enum renaming renaming, struct texts *notes, struct error *err)
{
    struct buffer text = {0};
    buffer_text(&text, "eoio check\n");
    struct source source = source_of_buffer(&text);
    char *first = trial_path(temporary);
    char *second = trial_path(folder);
    struct fs_upload upload = {.path = first, .source = &source};
    fs->calls->upload(fs, &upload, 1);

    struct errands batch = {0};
    errands_add(&batch, FS_RENAME, text_copy(first), text_copy(second));
    errands_add(&batch, FS_REMOVE, first, NULL);
    errands_add(&batch, FS_REMOVE, second, NULL);
    errands_run(&batch, fs);
    bool renamed = !batch.requests[0].error.kind;
    const struct fs_request *removal = &batch.requests[renamed ? 2 : 1];
    bool ok = false;
    if (upload.error.kind) {
        error_copy(err, &upload.error);
        error_wrap(err, "cannot write in %s", temporary);
    } else if (!renamed && renaming != RENAMING_OPTIONAL) {
        error_copy(err, &batch.requests[0].error);
        error_wrap(err, "cannot rename into %s%s", folder,
                   renaming == RENAMING_OR_DIRECT
                       ? " (if the server forbids it, set publish = direct)"
                       : "");
    } else if (removal->error.kind) {
        error_copy(err, &removal->error);
        error_wrap(err, "cannot remove the test file %s", removal->path);
    } else {
        texts_add(notes, renamed ? "can create, rename and remove files"
                                 : "can remove files but not rename them, so size and time must "
                                   "show that one was replaced");
        ok = true;
    }
    errands_free(&batch);
    error_clear(&upload.error);
    buffer_free(&text);
    return ok;
}

/* A mailbox takes whatever is written to it, so there only looking is safe. */
static bool try_looking(struct fs *fs, const char *folder, struct texts *notes, struct error *err)
{
    struct fs_request request = {.verb = FS_STAT, .path = folder};
    fs->calls->request(fs, &request, 1);
    bool ok = !request.error.kind || error_copy(err, &request.error);
    if (ok)
        texts_add(notes, "the folder is there; writing was not tried, as that would deliver");
    error_clear(&request.error);
    return ok;
}

bool folder_check(struct fs *fs, const char *folder, const char *temporary, enum renaming renaming,
                  struct texts *notes, struct error *err)
{
    if (!fs->calls->connect(fs, err))
        return false;
    if (!(temporary ? try_writing(fs, folder, temporary, renaming, notes, err)
                    : try_looking(fs, folder, notes, err)))
        return false;
    unsigned features = fs->calls->features(fs);
    texts_add(notes, features & FS_ATOMIC_RENAME ? "renames are atomic"
                                                 : "no posix-rename: plain renames are used");
    texts_add(notes, features & FS_FSYNC
                         ? "files are synced to disk"
                         : "no fsync: the server is trusted to keep what it accepts");
    return true;
}
