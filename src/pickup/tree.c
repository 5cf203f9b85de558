#include "eoio/pickup/tree.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/pickup/staged_name.h"

#include <stdlib.h>
#include <string.h>

enum {
    FOLDER_LIMIT = 1024 /* With a file's name, a path has to fit an index of the store's. */
};

static const char is_too_long[] = "its path has more than 1,024 bytes. Give it a shorter name, or "
                                  "add it to [staging] ignore.";
static const char is_a_link[] = "it is a link or a special file, and those are never followed. Put "
                                "a folder in its place, or add it to [staging] ignore.";

struct walk {
    const struct settings *job;
    struct fs *fs;
    const struct tree_visitor *visitor;
    struct texts found; /* The folders of the next level. */
};

struct branch {
    struct walk *walk;
    const char *folder;
};

char *tree_path(const struct settings *job, const char *folder)
{
    if (!*folder)
        return text_copy(job->staging.folder.path);
    char *path = file_join(job->staging.folder.path, folder);
    path[strlen(path) - 1] = '\0';
    return path;
}

/* Returns whether the pattern leads through it. */
static bool take_folder(struct walk *walk, const char *path, enum fs_type type)
{
    char *folder = text_format("%s/", path);
    bool polled = staged_name_is_polled(walk->job, folder);
    if (polled && type == FS_FOLDER && strlen(path) <= FOLDER_LIMIT)
        texts_add(&walk->found, folder);
    else if (polled)
        walk->visitor->folder(walk->visitor->context, folder,
                              type == FS_FOLDER ? is_too_long : is_a_link);
    free(folder);
    return polled;
}

static bool take_name(void *context, const char *name, const struct fs_info *info,
                      struct error *err)
{
    const struct branch *branch = context;
    const struct tree_visitor *visitor = branch->walk->visitor;
    char *path = text_format("%s%s", branch->folder, name);
    /* Such a name must not pass for that of a file in another folder. */
    for (char *slash = path + strlen(branch->folder); (slash = strchr(slash, '/'));)
        *slash = '?';
    bool folder = (info->type == FS_FOLDER || info->type == FS_SPECIAL) &&
                  take_folder(branch->walk, path, info->type);
    bool ok = folder || visitor->name(visitor->context, path, info, err);
    free(path);
    return ok;
}

static bool is_no_folder(const struct fs_request *stat)
{
    return !stat->error.kind && stat->info.type == FS_SPECIAL;
}

static void take_result(const struct branch *branch, const struct error *error, struct error *err)
{
    const struct tree_visitor *visitor = branch->walk->visitor;
    if (error->kind == ERROR_UNREACHABLE) {
        error_copy(err, error);
    } else if (!error->kind) {
        visitor->folder(visitor->context, branch->folder, NULL);
    } else if (error->kind != ERROR_NOT_FOUND) {
        char *trouble =
            text_format("%s. Let this login list it, or add it to [staging] ignore.", error->text);
        visitor->folder(visitor->context, branch->folder, trouble);
        free(trouble);
    }
}

/* Some servers' listings follow links, so each folder is looked at first. */
static bool list_level(struct walk *walk, const struct texts *folders, struct error *err)
{
    struct fs_batch looks = {0};
    for (size_t i = 0; i < folders->count; i++)
        fs_batch_add(&looks, FS_STAT, tree_path(walk->job, folders->items[i]), NULL);
    struct branch *branches = memory_new(folders->count, sizeof *branches);
    struct fs_listing *listings = memory_new(folders->count, sizeof *listings);
    size_t count = 0;
    bool ok = fs_batch_ask(&looks, walk->fs, err);
    for (size_t i = 0; ok && i < folders->count; i++) {
        if (is_no_folder(&looks.requests[i])) {
            walk->visitor->folder(walk->visitor->context, folders->items[i], is_a_link);
            continue;
        }
        branches[count] = (struct branch){walk, folders->items[i]};
        listings[count] =
            (struct fs_listing){looks.requests[i].path, take_name, .context = &branches[count]};
        count++;
    }
    fs_list_many(walk->fs, listings, count);
    for (size_t i = 0; i < count; i++) {
        take_result(&branches[i], &listings[i].error, err);
        error_clear(&listings[i].error);
    }
    free(listings);
    free(branches);
    fs_batch_free(&looks);
    return !err->kind;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Each folder once, and in an order that does not depend on the server's. */
static struct texts next_level(struct walk *walk)
{
    struct texts level = {0};
    char **found = walk->found.items;
    qsort((void *)found, walk->found.count, sizeof *found, by_name);
    for (size_t i = 0; i < walk->found.count; i++)
        if (!i || !text_equal(found[i], found[i - 1]))
            texts_add(&level, found[i]);
    texts_free(&walk->found);
    return level;
}

bool tree_walk(const struct settings *job, struct fs *fs, const struct tree_visitor *visitor,
               struct error *err)
{
    const char *top = job->staging.folder.path;
    if (!pattern_depth(job->pattern))
        return fs->calls->list(fs, top, visitor->name, visitor->context, err);
    struct walk walk = {job, fs, .visitor = visitor};
    bool ok = fs->calls->list(fs, top, take_name, &(struct branch){&walk, ""}, err);
    while (ok && walk.found.count) {
        struct texts level = next_level(&walk);
        ok = list_level(&walk, &level, err);
        texts_free(&level);
    }
    texts_free(&walk.found);
    return ok;
}

/* Steps to the end of the next folder on the way to a path in staging, or gives NULL. */
static const char *next_slash(const struct settings *job, const char *path, const char *slash)
{
    const char *top = job->staging.folder.path;
    return strchr(slash ? slash + 1 : path + strlen(top) + !text_ends(top, "/"), '/');
}

/* They are asked about last, so a folder that is still there was so for its files. */
static void ask_about_folders(const struct settings *job, struct fs_batch *batch)
{
    struct table asked = {0};
    for (size_t i = 0, count = batch->count; i < count; i++) {
        const char *path = batch->requests[i].path;
        for (const char *slash = NULL; (slash = next_slash(job, path, slash));) {
            char *folder = text_slice(path, (size_t)(slash - path));
            if (table_get(&asked, folder) || text_ends(folder, "/" CLAIM_SHELF)) {
                free(folder);
                continue;
            }
            table_put(&asked, folder, batch);
            fs_batch_add(batch, FS_STAT, folder, NULL);
        }
    }
    table_free(&asked, NULL);
}

static void judge_by_folder(const struct fs_request *folder, struct fs_batch *files, unsigned care)
{
    bool gone = care & TREE_LASTING && folder->error.kind == ERROR_NOT_FOUND;
    if (!gone && !is_no_folder(folder))
        return;
    for (struct fs_request *file = files->requests; file < files->requests + files->count; file++) {
        bool below =
            text_starts(file->path, folder->path) && file->path[strlen(folder->path)] == '/';
        if (below && (!gone || file->error.kind == ERROR_NOT_FOUND))
            error_set(&file->error, ERROR_INVALID, "its folder %s while it was being picked up",
                      gone ? "went away" : "became a link");
    }
}

bool tree_look(const struct settings *job, struct fs *fs, struct fs_batch *batch, unsigned care)
{
    size_t count = batch->count;
    if (pattern_depth(job->pattern))
        ask_about_folders(job, batch);
    fs_batch_run(batch, fs);
    struct fs_batch files = {batch->requests, count};
    bool sighted =
        !(care & TREE_SETTLE) || fs_batch_settle(&files, fs, job->staging.folder.path, false);
    while (batch->count > count) {
        struct fs_request *folder = &batch->requests[--batch->count];
        judge_by_folder(folder, &files, care);
        error_clear(&folder->error);
        free((char *)folder->path);
    }
    return sighted;
}

void tree_sync(struct tree_sync *sync, const char *name, struct error *err)
{
    char *folder = staged_name_folder(name);
    if (!err->kind && !table_get(&sync->done, folder)) {
        char *path = tree_path(sync->job, folder);
        table_put(&sync->done, folder, sync);
        if (!sync->fs->calls->sync(sync->fs, path, err) && *folder &&
            (err->kind == ERROR_NOT_FOUND || err->kind == ERROR_DENIED))
            error_clear(err);
        free(path);
    }
    free(folder);
}

void tree_sync_end(struct tree_sync *sync)
{
    table_free(&sync->done, NULL);
}
