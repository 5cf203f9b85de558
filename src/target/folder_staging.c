#include "eoio/target/folder.h"

#include "eoio/base/file.h"
#include "eoio/core/claim.h"

#include <stdlib.h>
#include <string.h>

enum {
    NAMES_LOOKED_AT = 10000
};

struct search {
    const char *store;
    size_t names;
    bool shows_dots;
    bool among_marks;
    bool found;
};

static bool seek_own_name(void *context, const char *name, const struct fs_info *info,
                          struct error *err)
{
    (void)info;
    struct search *search = context;
    struct claim claim;
    bool mark = search->among_marks || text_starts(name, OWNER_MARK);
    search->shows_dots |= text_starts(name, ".eoio-") && !text_equal(name, OWNER_MARK);
    search->found |= claim_parse(name, &claim) ? text_equal(claim.store, search->store)
                                               : mark && strstr(name, search->store);
    return ++search->names < NAMES_LOOKED_AT || error_set(err, ERROR_STOPPED, "seen enough");
}

static bool refuse(const struct folder *folder, struct error *err)
{
    return error_set(err, ERROR_REFUSED,
                     "%s is this job's staging folder under another address, from which eoio would "
                     "take its own files. Give the target another folder",
                     folder->settings->label);
}

/* Where listings hide dot files, the mark lies in a folder. */
static bool seek_staging_here(struct folder *folder, enum comparison *found, struct error *err)
{
    struct search search = {.store = folder->target.store};
    struct error error = {0};
    bool listed = folder->fs->calls->list(folder->fs, folder->settings->folder.path, seek_own_name,
                                          &search, &error);
    if (listed && !search.shows_dots) {
        char *marks = file_join(folder->settings->folder.path, OWNER_MARK);
        search.among_marks = true;
        folder->fs->calls->list(folder->fs, marks, seek_own_name, &search, &error);
        free(marks);
    }
    if (search.found)
        refuse(folder, err);
    else if (error.kind == ERROR_UNREACHABLE)
        error_copy(err, &error);
    else if (listed && folder->target.staging.marked)
        *found = COMPARISON_APART;
    error_clear(&error);
    return !err->kind;
}

/* Staging that cannot be reached is the poller's concern, and is compared in a later run. */
static bool seek_witness_there(struct folder *folder, const char *window, enum comparison *found,
                               struct error *err)
{
    const struct fs_settings *staging = folder->target.staging.folder;
    char *witness = folder_witness(folder, window);
    struct fs *fs = folder->new_fs(staging);
    struct fs_batch batch = {0};
    fs_batch_add(&batch, FS_STAT, file_join(staging->path, basename(witness)), NULL);
    struct error unreached = {0};
    const struct error *answer = &batch.requests->error;
    if (!fs->calls->connect(fs, &unreached) || !fs_batch_ask(&batch, fs, &unreached))
        *found = COMPARISON_DUE;
    else if (answer->kind == ERROR_NOT_FOUND)
        *found = COMPARISON_APART;
    else if (!answer->kind)
        refuse(folder, err);
    error_clear(&unreached);
    fs_batch_free(&batch);
    fs_free(fs);
    free(witness);
    return !err->kind;
}

bool folder_is_not_staging(struct folder *folder, const char *window, bool again,
                           enum comparison *found, struct error *err)
{
    const struct staging_view *staging = &folder->target.staging;
    bool due = staging->comparison == COMPARISON_DUE;
    *found = staging->comparison;
    if (!folder->target.store || (!due && !again))
        return true;
    *found = due ? COMPARISON_UNTOLD : *found;
    if (!folder->settings->write_only && !seek_staging_here(folder, found, err))
        return false;
    bool visible = window && !folder->settings->temp_dir && staging->folder && folder->new_fs;
    return !due || *found == COMPARISON_APART || !visible ||
           seek_witness_there(folder, window, found, err);
}
