#include "eoio/flow/pickup.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/endpoint/errands.h"
#include "eoio/flow/claim.h"
#include "eoio/flow/intake.h"
#include "eoio/flow/release.h"

#include <stdlib.h>

/* One file on its way in. */
struct taking {
    struct pickup *pickup;
    struct staged *file;
    bool given_up;
    bool claimable; /* It is under its own name, and nothing says that renames are forbidden. */
    struct claim claim;
    char *word;
    int64_t id;
    uint64_t got;
    struct digester *digester;
};

/* A batch goes through each step together, so a step costs one round trip. */
struct group {
    struct pickup *pickup;
    struct ledger *ledger;
    struct taking *items;
    size_t count;
    struct error *err; /* Set once staging or the store has failed as a whole. */
};

static char *path_of(const struct group *group, const char *name)
{
    return file_join(group->ledger->job->staging.folder.path, name);
}

static void leave(struct taking *taking, enum sighting_kind kind, const char *detail)
{
    census_leave(taking->pickup->census, taking->file, kind, detail);
    taking->given_up = true;
}

/* Returns whether there was no error. */
static bool succeeded(struct group *group, struct taking *taking, const struct error *error)
{
    enum error_kind kind = error->kind;
    if (kind == ERROR_NONE)
        return true;
    taking->given_up = true;
    if (kind == ERROR_UNREACHABLE || kind == ERROR_STORE || kind == ERROR_STOPPED) {
        if (group->err->kind != ERROR_STORE)
            error_copy(group->err, error);
    } else if (kind != ERROR_NOT_FOUND) {
        leave(taking, SIGHTING_STRAY, error->text);
    }
    return false;
}

/* Takes in what a stat found. With `steady`, any change means that the upload is not over. */
static void inspect(struct group *group, struct taking *taking, const struct fs_request *stat,
                    bool steady)
{
    struct staged *file = taking->file;
    if (!succeeded(group, taking, &stat->error))
        return;
    bool changed = stat->info.size != file->size || stat->info.modified != file->modified;
    file->size = stat->info.size;
    file->modified = stat->info.modified;
    if (stat->info.type != FS_FILE) {
        file->lane = NULL;
        leave(taking, SIGHTING_STRAY, "it is a link or a special file");
    } else if (changed && steady) {
        leave(taking, SIGHTING_UNFINISHED, "it changed while it was being picked up");
        taking->pickup->census->unsteady = true;
    }
}

static void stat_all(struct group *group, bool steady)
{
    struct errands batch = {0};
    for (size_t i = 0; i < group->count; i++)
        if (!group->items[i].given_up)
            errands_add(&batch, FS_STAT, path_of(group, group->items[i].file->name), NULL);
    errands_run(&batch, group->pickup->fs);
    for (size_t i = 0, asked = 0; i < group->count; i++)
        if (!group->items[i].given_up)
            inspect(group, &group->items[i], &batch.requests[asked++], steady);
    errands_free(&batch);
}

static bool is_guessing(const struct group *group)
{
    return group->ledger->job->staging.ready == READY_SETTLE;
}

/* Some servers' listings follow links, so each file is looked at before it is touched. */
static void look(struct group *group)
{
    stat_all(group, is_guessing(group));
}

/* No claim's name is asked for twice, not even for a marker that was claimed before: the first
 * request may still run, and would replace what the second has put there. */
static void name_claims(struct group *group)
{
    struct ledger *ledger = group->ledger;
    uint64_t random = ledger->world->random(ledger->world);
    bool keeping = false;
    for (size_t i = 0; i < group->count; i++) {
        struct taking *taking = &group->items[i];
        const struct staged *file = taking->file;
        taking->claimable = !taking->given_up && !file->original;
        if (!taking->claimable)
            continue;
        taking->claim = claim_new(store_id(ledger->store), random, file->name, &taking->word);
        if (taking->word && !keeping)
            ledger_begin(ledger);
        keeping = keeping || taking->word;
        if (taking->word)
            sightings_keep_name(ledger->store, taking->word, file->name, ledger->now);
    }
    if (keeping)
        ledger_end(ledger, group->err);
}

static char *claimed_name(const struct taking *taking, bool marker)
{
    struct claim claim = taking->claim;
    claim.marker = marker;
    return claim_name(&claim);
}

static void add_claim(const struct group *group, struct errands *batch, const struct taking *taking,
                      bool marker)
{
    char *name = claimed_name(taking, marker);
    errands_add(batch, FS_RENAME,
                path_of(group, marker ? taking->file->marker : taking->file->name),
                path_of(group, name));
    if (!marker)
        errands_add(batch, FS_STAT, path_of(group, name), NULL);
    free(name);
}

/* Where a server refuses the rename, the file is taken under its own name. */
static bool was_renamed(struct group *group, struct taking *taking, const struct error *error)
{
    if (error->kind == ERROR_NOT_FOUND || error->kind == ERROR_UNREACHABLE)
        succeeded(group, taking, error);
    taking->claimable = taking->claimable && !error->kind;
    return !error->kind;
}

/* A claim that ran late has found its marker under another name, and takes it under its own. */
static bool has_open_marker(struct taking *taking)
{
    const struct staged *file = taking->file;
    if (!file->marker || taking->given_up || !file->original)
        return file->marker && taking->claimable;
    claim_parse(file->name, &taking->claim);
    char *own = claimed_name(taking, true);
    bool open = !text_equal(own, file->marker);
    free(own);
    return open;
}

/* The marker goes first: left behind, it would vouch for the next upload of that name. */
static void claim_markers(struct group *group)
{
    struct errands batch = {0};
    for (size_t i = 0; i < group->count; i++)
        if (has_open_marker(&group->items[i]))
            add_claim(group, &batch, &group->items[i], true);
    errands_run(&batch, group->pickup->fs);
    for (size_t i = 0, asked = 0; i < group->count; i++) {
        struct taking *taking = &group->items[i];
        if (has_open_marker(taking) && was_renamed(group, taking, &batch.requests[asked++].error)) {
            free(taking->file->marker);
            taking->file->marker = claimed_name(taking, true);
        }
    }
    errands_free(&batch);
}

static void claim_files(struct group *group)
{
    struct errands batch = {0};
    struct fs *fs = group->pickup->fs;
    for (size_t i = 0; i < group->count; i++)
        if (group->items[i].claimable)
            add_claim(group, &batch, &group->items[i], false);
    errands_run(&batch, fs);
    bool renamed = false;
    for (size_t i = 0, asked = 0; i < group->count; i++) {
        struct taking *taking = &group->items[i];
        if (!taking->claimable)
            continue;
        const struct fs_request *rename = &batch.requests[2 * asked++];
        if (!was_renamed(group, taking, &rename->error))
            continue;
        renamed = true;
        taking->file->original = taking->file->name;
        taking->file->name = claimed_name(taking, false);
        /* Servers that rename by copying give the copy a new time. */
        taking->file->modified = rename[1].info.modified;
        inspect(group, taking, &rename[1], is_guessing(group));
    }
    errands_free(&batch);
    if (renamed && !group->err->kind)
        fs->calls->sync(fs, group->ledger->job->staging.folder.path, group->err);
}

static bool take_bytes(void *context, const void *bytes, size_t size, struct error *err)
{
    struct taking *taking = context;
    if (stop_requested() || atomic_load(taking->pickup->cancel))
        return error_set(err, ERROR_STOPPED, "stopped");
    if (!payload_writer_add(taking->pickup->writer, taking->id, taking->got, bytes, size, err))
        return false;
    digester_add(taking->digester, bytes, size);
    taking->got += size;
    return true;
}

static void read_files(struct group *group)
{
    struct fs_download *downloads = memory_new(group->count, sizeof *downloads);
    size_t count = 0;
    for (size_t i = 0; i < group->count; i++) {
        struct taking *taking = &group->items[i];
        if (taking->given_up)
            continue;
        taking->id = group->pickup->next_id++;
        taking->digester = digester_new();
        downloads[count++] = (struct fs_download){
            path_of(group, taking->file->name), taking->file->size, {take_bytes, taking}, {0}};
    }
    if (count)
        group->pickup->fs->calls->download(group->pickup->fs, downloads, count);
    for (size_t i = 0; i < count; i++) {
        struct taking *taking = downloads[i].sink.context;
        if (succeeded(group, taking, &downloads[i].error) && taking->got != taking->file->size) {
            leave(taking, SIGHTING_UNFINISHED, "it is shorter than the server says");
            group->pickup->census->unsteady = true;
        }
        error_clear(&downloads[i].error);
        free((char *)downloads[i].path);
    }
    free(downloads);
}

static void look_again(struct group *group)
{
    stat_all(group, true);
}

static void enter(struct group *group, struct taking *taking)
{
    const struct staged *file = taking->file;
    struct ledger *ledger = group->ledger;
    struct entry entry = {
        .id = taking->id,
        .file = text_copy(file->original ? file->original : file->name),
        .lane = text_copy(file->lane),
        .position = staged_position(file),
        .size = file->size,
        .sha256 = digester_result(taking->digester),
    };
    if (!intake_accept(ledger, &entry))
        payloads_discard(ledger->store, entry.id, entry.size);
    entry_free(&entry);
    census_stored(group->pickup->census, file, SIGHTING_TAKEN, NULL);
}

static void commit(struct group *group)
{
    if (!payload_writer_flush(group->pickup->writer, group->err))
        return;
    ledger_begin(group->ledger);
    for (size_t i = 0; i < group->count; i++) {
        if (!group->items[i].given_up) {
            enter(group, &group->items[i]);
            group->pickup->taken++;
        }
    }
    /* A commit that reports a failure may have happened, so these payloads are no longer ours to
     * discard. If it did not, the next run sweeps them. */
    for (size_t i = 0; i < group->count; i++)
        if (!group->items[i].given_up)
            group->items[i].id = 0;
    if (ledger_end(group->ledger, group->err))
        payloads_stamp(group->ledger->store, group->err);
}

static void release(struct group *group)
{
    struct staged **files = memory_new(group->count, sizeof(struct staged *));
    size_t count = 0;
    for (size_t i = 0; i < group->count && !is_guessing(group); i++)
        if (!group->items[i].given_up)
            files[count++] = group->items[i].file;
    release_files(group->pickup->census, group->pickup->fs, files, count, group->err);
    free(files);
}

bool pickup_take(struct pickup *pickup, struct staged *files, size_t count, struct error *err)
{
    static void (*const steps[])(struct group *) = {
        look, name_claims, claim_markers, claim_files, read_files, look_again, commit, release,
    };
    struct group group = {pickup, pickup->census->ledger, memory_new(count, sizeof *group.items),
                          count, err};
    for (size_t i = 0; i < count; i++)
        group.items[i] = (struct taking){.pickup = pickup, .file = &files[i]};
    for (size_t i = 0; i < COUNT_OF(steps) && !err->kind; i++)
        steps[i](&group);

    for (size_t i = 0; i < count; i++) {
        if (group.items[i].id)
            payloads_discard(group.ledger->store, group.items[i].id, group.items[i].got);
        digester_free(group.items[i].digester);
        free(group.items[i].word);
    }
    free(group.items);
    return !err->kind;
}
