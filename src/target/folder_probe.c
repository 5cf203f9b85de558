#include "eoio/target/folder.h"

#include "eoio/base/file.h"
#include "eoio/base/log.h"
#include "eoio/base/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* The first is shown, and the second is refused. The others then meet a file in their gate, a
     * file in their path, and a missing folder. */
    LINKS = 5,
    REST = 10 * 60 * 1000, /* Until a server that has failed is probed again. */
    SLOW_LINK = 5,         /* From this round trip on, chains are several times as fast. */
};

static const char trial_text[] = "eoio is trying a chain of renames.\n";

/* A window of its own, whose files never leave its chain folder. */
struct probe {
    struct folder *folder;
    char *root;
    char *fenced;
    struct chain_link *links;
    struct error objection; /* The first, or a lost connection. */
};

static void object(struct probe *probe, const struct error *error)
{
    if (error->kind && (!probe->objection.kind || error->kind == ERROR_UNREACHABLE))
        error_copy(&probe->objection, error);
}

static void demand(struct probe *probe, bool met, const char *lack)
{
    if (!met && !probe->objection.kind)
        error_set(&probe->objection, ERROR_UNSUPPORTED, "%s", lack);
}

static void demand_refusal(struct probe *probe, const struct fs_request *request, const char *deed)
{
    if (request->error.kind == ERROR_UNREACHABLE)
        object(probe, &request->error);
    demand(probe, request->error.kind, deed);
}

/* Under the same name in each run, so that a server which removes no folders is left with one. */
static void try_removal(struct probe *probe, const char *window)
{
    char *word = text_format("%.*s-p", (int)strcspn(window, "-"), window);
    struct fs_batch batch = {0};
    fs_batch_add(&batch, FS_MAKE_FOLDER, folder_chain_path(probe->folder, word, false), NULL);
    fs_batch_add(&batch, FS_REMOVE_FOLDER, text_copy(batch.requests->path), NULL);
    fs_batch_run(&batch, probe->folder->fs);
    if (!request_is_settled(&batch.requests[1])) {
        object(probe, &batch.requests[1].error);
        probe->folder->chains.littered = true;
    }
    fs_batch_free(&batch);
    free(word);
}

static void make_links(struct probe *probe)
{
    struct fs_batch batch = {0};
    fs_batch_add(&batch, FS_MAKE_FOLDER, text_copy(probe->root), NULL);
    for (size_t i = 0; i < LINKS; i++) {
        probe->links[i] = (struct chain_link){
            text_format(".eoio-%zu.tmp", i), text_format("%s/.eoio-%zu", probe->root, i),
            .final = text_format("%s/%s.eoio-%zu-shown.tmp", probe->root,
                                 i == 1 ? ".eoio-missing/" : "", i)};
        fs_batch_add(&batch, FS_MAKE_FOLDER, text_copy(probe->links[i].folder), NULL);
    }
    fs_batch_run(&batch, probe->folder->fs);
    for (size_t i = 0; i < batch.count; i++)
        object(probe, &batch.requests[i].error);
    fs_batch_free(&batch);
}

static void load_links(struct probe *probe)
{
    struct buffer text = {0};
    buffer_text(&text, trial_text);
    struct source source = source_of_buffer(&text);
    struct fs_upload uploads[LINKS];
    for (size_t i = 0; i < LINKS; i++)
        uploads[i] = (struct fs_upload){file_join(probe->links[i].folder, probe->links[i].name),
                                        .source = &source};
    probe->folder->fs->calls->upload(probe->folder->fs, uploads, LINKS);
    for (size_t i = 0; i < LINKS; i++) {
        object(probe, &uploads[i].error);
        error_clear(&uploads[i].error);
        free((char *)uploads[i].path);
    }
    buffer_free(&text);
}

static void judge_chain(struct probe *probe, const struct fs_request *requests)
{
    const struct chain_link *links = probe->links;
    for (size_t i = 0; i < links[1].showing; i++)
        object(probe, &requests[i].error);
    for (size_t i = 1; i < LINKS; i++)
        demand_refusal(probe, &requests[links[i].showing],
                       "a rename that depends on a failed one succeeds");
    for (size_t i = 2; i < LINKS; i++)
        demand_refusal(probe, &requests[links[i].gate],
                       "a folder can be renamed onto a file, or into a missing folder");
}

/* Beside the chain, all that recovery relies on. */
static void run_chain(struct probe *probe)
{
    struct fs_batch batch = {0};
    char *last = text_copy(probe->links[LINKS - 1].folder);
    chain_add(&batch, probe->root, probe->links, LINKS, false);
    size_t chained = batch.count;
    fs_batch_add(&batch, FS_STAT, text_copy(probe->links[0].final), NULL);
    fs_batch_add(&batch, FS_REMOVE_FOLDER, text_copy(last), NULL);
    fs_batch_add(&batch, FS_RENAME, text_copy(probe->root), text_copy(probe->fenced));
    fs_batch_add(&batch, FS_MAKE_FOLDER, last, NULL);
    fs_batch_add(&batch, FS_STAT, text_copy(probe->root), NULL);
    fs_batch_run(&batch, probe->folder->fs);
    judge_chain(probe, batch.requests);
    const struct fs_request *rest = batch.requests + chained;
    object(probe, &rest[0].error);
    demand(probe, rest[0].info.size == sizeof trial_text - 1, "it gives wrong sizes");
    demand_refusal(probe, &rest[1], "a folder can be removed with a file in it");
    object(probe, &rest[2].error);
    demand_refusal(probe, &rest[3], "a folder can be made in a missing one");
    demand_refusal(probe, &rest[4], "a folder that is renamed keeps its old name");
    demand(probe, rest[4].error.kind == ERROR_NOT_FOUND, "it does not say when a file is missing");
    fs_batch_free(&batch);
}

static size_t clear(struct probe *probe, const char *root)
{
    struct error error = {0};
    size_t files = 0;
    probe->folder->chains.littered |= !folder_clear_chains(probe->folder, root, &files, &error);
    if (files == LINKS || error.kind == ERROR_UNREACHABLE)
        object(probe, &error);
    error_clear(&error);
    return files;
}

/* No listing is needed for this, since it may be listings that fail. */
static void remove_by_name(struct probe *probe, const char *root)
{
    static const char *const files[] = {
        ".eoio-0-shown.tmp",   ".eoio-1.tmp",         ".eoio-0/.eoio-0.tmp", ".eoio-1/.eoio-1.tmp",
        ".eoio-2/.eoio-2.tmp", ".eoio-3/.eoio-3.tmp", ".eoio-4/.eoio-4.tmp"};
    static const char *const folders[] = {".eoio-0.tmp", ".eoio-0", ".eoio-1",
                                          ".eoio-2",     ".eoio-3", ".eoio-4"};
    struct fs_batch batch = {0};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        fs_batch_add(&batch, FS_REMOVE, file_join(root, files[i]), NULL);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        fs_batch_add(&batch, FS_REMOVE_FOLDER, file_join(root, folders[i]), NULL);
    fs_batch_run(&batch, probe->folder->fs);
    fs_batch_free(&batch);
    clear(probe, root);
}

static struct error try_chain(struct folder *folder, const char *window)
{
    char *word = text_format("%sp", window);
    struct probe probe = {folder, folder_chain_path(folder, word, false),
                          folder_chain_path(folder, word, true),
                          .links = memory_new(LINKS, sizeof *probe.links)};
    try_removal(&probe, window);
    if (!probe.objection.kind)
        make_links(&probe);
    if (!probe.objection.kind)
        load_links(&probe);
    if (!probe.objection.kind)
        run_chain(&probe);
    if (!probe.objection.kind)
        demand(&probe, clear(&probe, probe.fenced) == LINKS, "its listings leave dot files out");
    if (probe.objection.kind) {
        remove_by_name(&probe, probe.root);
        remove_by_name(&probe, probe.fenced);
    }
    chain_links_free(probe.links, LINKS);
    free(probe.fenced);
    free(probe.root);
    free(word);
    return probe.objection;
}

/* What speaks against chains without a try, or NULL. */
static const char *plain_objection(const struct folder *folder)
{
    const struct target_settings *settings = folder->settings;
    if (!settings->folder.remote)
        return "a local folder has no round trips to save";
    if (settings->write_only)
        return "under write_only, nothing could be found out after a crash";
    if (settings->atomic == ATOMIC_NO)
        return "the job says atomic = no";
    if (!(folder->fs->calls->features(folder->fs) & FS_POSIX_RENAME))
        return "the server lacks posix-rename";
    return NULL;
}

static char *fallback_note(const char *objection)
{
    return text_format("publish = chain is not used, and files go by plain renames: %s", objection);
}

void folder_distrust_chains(struct folder *folder, const char *objection)
{
    struct chains *chains = &folder->chains;
    if (!chains->objection && folder->target.log) {
        char *note = fallback_note(objection);
        log_say(folder->target.log, LOG_WARNING, "%s: %s", folder->settings->label, note);
        free(note);
    }
    text_replace(&chains->objection, objection);
    chains->objected = folder->world->ticks(folder->world);
    chains->trusted = false;
    chains->breaks = 0;
}

bool folder_probe(struct folder *folder, const char *window, struct error *err)
{
    struct chains *chains = &folder->chains;
    const char *plain = plain_objection(folder);
    if (plain)
        folder_distrust_chains(folder, plain);
    if (chains->trusted ||
        (chains->objection && folder->world->ticks(folder->world) - chains->objected < REST))
        return true;
    struct error objection = try_chain(folder, window);
    bool lost = objection.kind == ERROR_UNREACHABLE;
    if (lost)
        error_copy(err, &objection);
    /* Some servers hang up on what they do not allow. */
    if (objection.kind && (!lost || chains->cut_off)) {
        error_wrap(&objection, "the server failed the probe");
        folder_distrust_chains(folder, objection.text);
    } else if (!objection.kind) {
        chains->trusted = true;
        text_replace(&chains->objection, NULL);
    }
    chains->cut_off = lost;
    error_clear(&objection);
    return !err->kind;
}

/* The quickest of several, since any one may have waited for a processor. */
static int64_t confirm_round_trip(struct folder *folder, int64_t least)
{
    const struct world *world = folder->world;
    for (int i = 0; i < 8 && least >= SLOW_LINK; i++) {
        struct fs_request look = {.verb = FS_STAT, .path = folder->settings->folder.path};
        int64_t start = world->ticks(world);
        folder->fs->calls->request(folder->fs, &look, 1);
        int64_t took = world->ticks(world) - start;
        least = took < least ? took : least;
        error_clear(&look.error);
    }
    return least;
}

bool folder_check_chains(struct folder *folder, const char *window, int64_t round_trip,
                         struct texts *notes, struct error *err)
{
    const struct target_settings *settings = folder->settings;
    if (!settings->chain && (settings->direct || plain_objection(folder) ||
                             (round_trip = confirm_round_trip(folder, round_trip)) < SLOW_LINK))
        return true;
    bool probed = folder_probe(folder, window, err);
    if (!probed && settings->chain)
        return error_wrap(err, "trying a chain of renames");
    /* A job that has not asked for chains is none the worse. */
    error_clear(err);
    char *note = NULL;
    if (!folder->chains.trusted)
        note = settings->chain ? fallback_note(folder->chains.objection) : NULL;
    else if (settings->chain)
        note = text_copy("chained renames work: one that fails stops all behind it");
    else
        note = text_format("a round trip takes %" PRId64 " ms, which holds a lane to %.3g files a "
                           "second. This server can do many times that with publish = chain, if "
                           "the receiver leaves dot folders alone",
                           round_trip, 1000.0 / (double)round_trip);
    if (note)
        texts_add(notes, note);
    free(note);
    return true;
}
