#include "eoio/target/folder.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEPTH = 3,  /* The chain folder, one in it, and one in a gate. */
    ROUNDS = 4, /* Of moving files out. The last only sees that none is left. */
};

char *folder_chain_witness(const struct folder *folder, const char *window, bool fenced)
{
    char *root = folder_chain_path(folder, window, fenced);
    char *first = folder_witness(folder, window);
    char *path = file_join(root, basename(first));
    free(first);
    free(root);
    return path;
}

struct chain_folder *folder_chain_of(const struct folder *folder, const char *window)
{
    return table_get(&folder->chains.folders, window);
}

static struct chain_folder *remember(struct folder *folder, const char *window)
{
    if (!folder_chain_of(folder, window))
        table_put(&folder->chains.folders, window, memory_new(1, sizeof(struct chain_folder)));
    return folder_chain_of(folder, window);
}

bool folder_open_chains(struct folder *folder, const char *window, size_t longest,
                        struct error *err)
{
    if (!folder->settings->chain || longest < CHAIN_SHORTEST)
        return true;
    if (!folder_probe(folder, window, err))
        return false;
    if (!folder->chains.trusted)
        return true;
    struct fs_batch batch = {0};
    fs_batch_add(&batch, FS_MAKE_FOLDER, folder_chain_path(folder, window, false), NULL);
    bool ok = fs_batch_ask(&batch, folder->fs, err);
    folder->chains.littered |= !ok;
    if (ok && batch.requests->error.kind)
        folder_distrust_chains(folder, batch.requests->error.text);
    else if (ok)
        remember(folder, window);
    fs_batch_free(&batch);
    return ok;
}

/* What lies in a chain folder. */
struct contents {
    struct texts files;   /* Those that are eoio's. */
    struct texts folders; /* Each before those in it. */
};

struct visit {
    struct contents *contents;
    const char *folder;
};

static bool gather(void *context, const char *name, const struct fs_info *info, struct error *err)
{
    (void)err;
    const struct visit *visit = context;
    if (!text_starts(name, ".eoio-") || (info->type != FS_FOLDER && info->type != FS_FILE))
        return true;
    char *path = file_join(visit->folder, name);
    if (info->type == FS_FOLDER)
        texts_add(&visit->contents->folders, path);
    else if (text_ends(name, ".tmp"))
        texts_add(&visit->contents->files, path);
    free(path);
    return true;
}

static bool list_level(struct fs *fs, struct contents *contents, size_t from, struct error *err)
{
    size_t count = contents->folders.count - from;
    struct visit *visits = memory_new(count, sizeof *visits);
    struct fs_listing *listings = memory_new(count, sizeof *listings);
    for (size_t i = 0; i < count; i++) {
        visits[i] = (struct visit){contents, contents->folders.items[from + i]};
        listings[i] = (struct fs_listing){visits[i].folder, gather, .context = &visits[i]};
    }
    fs_list_many(fs, listings, count);
    for (struct fs_listing *listing = listings; listing < listings + count; listing++) {
        if (listing->error.kind && listing->error.kind != ERROR_NOT_FOUND)
            error_copy(err, &listing->error);
        error_clear(&listing->error);
    }
    free(listings);
    free(visits);
    return !err->kind;
}

static bool list_contents(struct fs *fs, const char *root, struct contents *contents,
                          struct error *err)
{
    texts_add(&contents->folders, root);
    for (size_t depth = 0, from = 0; depth < DEPTH && from < contents->folders.count; depth++) {
        size_t next = contents->folders.count;
        if (!list_level(fs, contents, from, err))
            return false;
        from = next;
    }
    return true;
}

static void contents_free(struct contents *contents)
{
    texts_free(&contents->files);
    texts_free(&contents->folders);
}

static void remove_folders(const struct contents *contents, size_t kept, struct fs_batch *batch)
{
    for (size_t i = contents->folders.count; i-- > kept;)
        fs_batch_add(batch, FS_REMOVE_FOLDER, text_copy(contents->folders.items[i]), NULL);
}

/* Fails with the first answer that says neither "done" nor "not there". */
static bool is_settled(const struct fs_batch *batch, struct error *err)
{
    for (size_t i = 0; i < batch->count; i++)
        if (!request_is_settled(&batch->requests[i]))
            return error_copy(err, &batch->requests[i].error);
    return true;
}

bool folder_clear_chains(struct folder *folder, const char *root, size_t *files, struct error *err)
{
    struct contents contents = {0};
    struct fs_batch batch = {0};
    bool ok = list_contents(folder->fs, root, &contents, err);
    for (size_t i = 0; i < contents.files.count; i++)
        fs_batch_add(&batch, FS_REMOVE, text_copy(contents.files.items[i]), NULL);
    remove_folders(&contents, 0, &batch);
    if (ok)
        fs_batch_run(&batch, folder->fs);
    *files = contents.files.count;
    ok = ok && is_settled(&batch, err);
    fs_batch_free(&batch);
    contents_free(&contents);
    return ok;
}

/* A listing that lacks the witness may hide other files too. */
static bool plan_rescue(struct folder *folder, const char *window, bool witnessed,
                        struct fs_batch *batch, struct error *err)
{
    char *root = folder_chain_path(folder, window, true);
    char *witness = folder_chain_witness(folder, window, true);
    struct contents contents = {0};
    bool ok = list_contents(folder->fs, root, &contents, err);
    bool listed = false;
    for (size_t i = 0; i < contents.files.count; i++) {
        const char *path = contents.files.items[i];
        listed |= text_equal(path, witness);
        if (!text_equal(path, witness))
            fs_batch_add(batch, FS_RENAME, text_copy(path), folder_second_of(folder, path));
    }
    remove_folders(&contents, 1, batch);
    if (ok && witnessed && !listed)
        ok = error_set(err, ERROR_FAILED, "its listing lacks %s", witness);
    contents_free(&contents);
    free(witness);
    free(root);
    return ok;
}

/* Only a listing that finds nothing proves that no file is left, since a request that the server
 * had begun before the fence may yet move one inside. */
static bool rescue(struct folder *folder, const char *window, bool witnessed, struct error *err)
{
    bool ok = true;
    for (int round = 1; ok; round++) {
        struct fs_batch batch = {0};
        ok = plan_rescue(folder, window, witnessed, &batch, err);
        bool empty = !batch.count;
        ok = ok && fs_batch_ask(&batch, folder->fs, err);
        if (ok && !empty && round == ROUNDS)
            ok = is_settled(&batch, err) &&
                 error_set(err, ERROR_FAILED, "%s stays", batch.requests->path);
        fs_batch_free(&batch);
        if (empty)
            break;
    }
    return ok;
}

bool folder_fence(struct folder *folder, const char *window, struct error *err)
{
    struct fs_batch batch = {0};
    fs_batch_add(&batch, FS_RENAME, folder_chain_path(folder, window, false),
                 folder_chain_path(folder, window, true));
    fs_batch_add(&batch, FS_STAT, folder_chain_path(folder, window, false), NULL);
    fs_batch_add(&batch, FS_STAT, folder_chain_path(folder, window, true), NULL);
    fs_batch_add(&batch, FS_STAT, folder_chain_witness(folder, window, true), NULL);
    folder_look(folder, &batch);
    const struct fs_request *steps = batch.requests;
    struct chain_folder *known = folder_chain_of(folder, window);
    if (known)
        known->broken = true;
    bool ok = is_settled(&(struct fs_batch){batch.requests + 1, 2}, err);
    if (ok && !steps[1].error.kind)
        ok = steps[0].error.kind ? error_copy(err, &steps[0].error)
                                 : error_set(err, ERROR_FAILED, "its old name stays");
    if (ok && !steps[2].error.kind) {
        known = remember(folder, window);
        known->broken = known->fenced = true;
        ok = is_settled(&(struct fs_batch){batch.requests + 3, 1}, err) &&
             rescue(folder, window, !steps[3].error.kind, err);
    }
    if (!ok && err->kind != ERROR_UNREACHABLE)
        error_wrap(err,
                   "cannot take its files back from the folder %s, in which nothing may lie but "
                   "eoio's own",
                   steps[0].path);
    fs_batch_free(&batch);
    return ok;
}

static void chain_folder_free(void *item)
{
    struct chain_folder *home = item;
    texts_free(&home->spare);
    table_free(&home->unconfirmed, free);
    free(home);
}

void folder_drop_chains(struct folder *folder, const char *window, struct fs_batch *batch)
{
    struct chain_folder *home = folder_chain_of(folder, window);
    if (!home)
        return;
    for (size_t i = 0; !home->fenced && i < home->spare.count; i++)
        fs_batch_add(batch, FS_REMOVE_FOLDER, text_copy(home->spare.items[i]), NULL);
    fs_batch_add(batch, FS_REMOVE, folder_chain_witness(folder, window, home->fenced), NULL);
    fs_batch_add(batch, FS_REMOVE_FOLDER, folder_chain_path(folder, window, home->fenced), NULL);
    folder->chains.littered |= home->broken && !home->fenced;
    table_remove(&folder->chains.folders, window);
    chain_folder_free(home);
}

void chains_free(struct chains *chains)
{
    table_free(&chains->folders, chain_folder_free);
    free(chains->objection);
}
