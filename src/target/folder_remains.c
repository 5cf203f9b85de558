#include "eoio/target/folder.h"

#include "eoio/base/fence.h"
#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/core/recovery.h"

#include <stdlib.h>
#include <string.h>

static bool digest_bytes(void *context, const void *bytes, size_t size, struct error *err)
{
    (void)err;
    digester_add(context, bytes, size);
    return true;
}

/* Fails the parcel if the server cannot say whether the name is there. */
static void examine_final(struct folder *folder, struct parcel *parcel, struct evidence *evidence)
{
    evidence->final_checked = true;
    if (folder->settings->write_only)
        return;
    struct fs_batch batch = {0};
    fs_batch_add(&batch, FS_STAT, folder_final_name(folder, parcel), NULL);
    folder_look(folder, &batch);
    const struct fs_request *final = &batch.requests[0];
    struct digester *digester = digester_new();
    bool trigger = folder_is_trigger(parcel);
    uint64_t size = trigger ? 0 : parcel->body.size;
    struct fs_download download = {final->path, size, .sink = {digest_bytes, digester}};
    bool alike = !final->error.kind && final->info.type == FS_FILE && final->info.size == size;
    if (alike && !trigger)
        folder->fs->calls->download(folder->fs, &download, 1);
    if (!request_is_settled(final))
        folder_fail(parcel, &final->error);
    else if (download.error.kind == ERROR_UNREACHABLE || download.error.kind == ERROR_STOPPED)
        folder_fail(parcel, &download.error);
    struct digest digest = digester_result(digester);
    evidence->final_unread = download.error.kind != ERROR_NONE;
    evidence->final_matches =
        alike && !evidence->final_unread && (trigger || digest_equal(&digest, &parcel->sha256));
    error_clear(&download.error);
    digester_free(digester);
    fs_batch_free(&batch);
}

static void doubt(struct parcel *parcel, const char *why)
{
    parcel->arrival = ARRIVAL_DOUBT;
    error_set(&parcel->failure.error, ERROR_FAILED, "%s", why);
}

static const char untold[] = "a write_only target cannot be asked whether it arrived";

static void explain_doubt(struct folder *folder, struct parcel *parcel,
                          const struct evidence *evidence)
{
    bool there = evidence->first_name || evidence->second_name;
    if (evidence->final_unread) {
        doubt(parcel, "a file of its name and size is on the target, but could not be read");
    } else if (there && !evidence->atomic_rename) {
        doubt(parcel, FOLDER_MAY_HAVE_COPIED);
    } else if (there) {
        doubt(parcel, "the server refused to rename its temporary file out of the way");
    } else if (folder->settings->write_only) {
        doubt(parcel, untold);
    } else {
        char *path = folder_first_name(folder, parcel);
        parcel->arrival = ARRIVAL_DOUBT;
        folder_lose_trust(folder, evidence->witness ? parcel->window : NULL, path,
                          &parcel->failure.error);
        free(path);
    }
}

static void conclude(struct folder *folder, struct parcel *parcel, struct evidence *evidence)
{
    if (recovery_conclude(evidence) == CONCLUDE_CHECK_FINAL) {
        examine_final(folder, parcel, evidence);
        if (parcel->failure.error.kind)
            return;
    }
    enum conclusion conclusion = recovery_conclude(evidence);
    if (conclusion == CONCLUDE_NOT_DELIVERED)
        parcel->arrival = ARRIVAL_NEVER;
    else if (conclusion == CONCLUDE_INFERRED)
        parcel->arrival = ARRIVAL_INFERRED;
    else if (conclusion == CONCLUDE_PROVEN)
        parcel->arrival = ARRIVAL_PROVEN;
    else
        explain_doubt(folder, parcel, evidence);
}

/* Taking a file back and publishing it are both renames of one name, so where those are atomic
 * only one can ever win, however late a request from a dead connection runs. Servers differ in how
 * they refuse a rename, so what counts is the names that are there afterwards. */
static void ask_for_evidence(const struct folder *folder, const struct parcel *parcel,
                             struct fs_batch *batch)
{
    fs_batch_add(batch, FS_RENAME, folder_first_name(folder, parcel),
                 folder_second_name(folder, parcel));
    if (folder->settings->write_only)
        return;
    fs_batch_add(batch, FS_STAT, folder_first_name(folder, parcel), NULL);
    fs_batch_add(batch, FS_STAT, folder_second_name(folder, parcel), NULL);
    if (folder_is_trigger(parcel))
        fs_batch_add(batch, FS_STAT, folder_empty_witness(folder, parcel->window), NULL);
    fs_batch_add(batch, FS_STAT, folder_witness(folder, parcel->window), NULL);
}

/* Goes through the answers to those requests, in the order of a lane's sends. */
struct hearing {
    struct folder *folder;
    const struct fs_request *next;
    bool earlier_waits;
    const struct table *unwitnessed; /* The windows whose chain folder has lost its witness. */
};

static const struct publishing *publishing_of(const struct folder *folder,
                                              const struct parcel *parcel)
{
    const struct chain_folder *home = folder_chain_of(folder, parcel->window);
    char *path = folder_first_name(folder, parcel);
    const struct publishing *known = home ? table_get(&home->unconfirmed, path) : NULL;
    known = known ? known : table_get(&folder->unacknowledged, path);
    free(path);
    return known;
}

/* Returns the first answer that said neither "there" nor "not there": denied is not absent. */
static const struct error *gather_evidence(struct hearing *hearing, const struct parcel *parcel,
                                           struct evidence *evidence)
{
    const struct folder *folder = hearing->folder;
    const struct fs_request *rename = hearing->next++;
    const struct publishing *known = publishing_of(folder, parcel);
    bool trigger = folder_is_trigger(parcel);
    evidence->taken_back = !rename->error.kind;
    /* A file is shown only while its trigger's name is free. */
    evidence->name_was_free = known || trigger;
    evidence->refused = known && known->answer != ERROR_UNREACHABLE && !known->was_there;
    evidence->atomic_rename =
        (known && known->harmless) ||
        (folder_is_atomic(folder) && (!known || folder_rename_did_nothing(folder, known->answer)));
    if (folder->settings->write_only) {
        evidence->second_name = evidence->taken_back;
        return rename->error.kind == ERROR_UNREACHABLE ? &rename->error : NULL;
    }
    hearing->next += trigger ? 4 : 3;
    evidence->first_name = !rename[1].error.kind;
    evidence->second_name = !rename[2].error.kind;
    evidence->witness = !rename[3].error.kind && !hearing->next[-1].error.kind &&
                        !table_get(hearing->unwitnessed, parcel->window);
    for (const struct fs_request *look = rename + 1; look < hearing->next; look++)
        if (!request_is_settled(look))
            return &look->error;
    return NULL;
}

static void hear(struct hearing *hearing, struct parcel *parcel)
{
    struct evidence evidence = {.earlier_waits = hearing->earlier_waits};
    const struct error *error = gather_evidence(hearing, parcel, &evidence);
    const struct publishing *known = publishing_of(hearing->folder, parcel);
    char *final = folder_final_name(hearing->folder, parcel);
    if (!error)
        table_remove(&hearing->folder->contested, final);
    free(final);
    if (known && !known->answer)
        parcel->arrival = ARRIVAL_PROVEN;
    /* Nobody is harmed by a trigger that was taken under its dot name. */
    else if (folder_is_trigger(parcel) && evidence.earlier_waits)
        parcel->arrival = ARRIVAL_NEVER;
    else if (error)
        folder_fail(parcel, error);
    else
        conclude(hearing->folder, parcel, &evidence);
    hearing->earlier_waits |= evidence.taken_back || evidence.first_name || evidence.second_name;
}

/* Makes one result of those of a file and its trigger, and uses up the latter. */
static void join_trigger(struct parcel *parcel, struct parcel *trigger)
{
    bool arrived = parcel->arrival == ARRIVAL_PROVEN || parcel->arrival == ARRIVAL_INFERRED;
    bool unasked = parcel->arrival == ARRIVAL_DOUBT && trigger->arrival == ARRIVAL_UNASKED;
    if (arrived) {
        parcel->step = TRIGGER_OWED;
        parcel->inferred = parcel->arrival == ARRIVAL_INFERRED;
    }
    if (arrived || unasked) {
        parcel->arrival = trigger->arrival;
        if (folder_has_failed(trigger))
            folder_fail(parcel, &trigger->failure.error);
    } else if (trigger->arrival == ARRIVAL_NEVER) {
        parcel->step = TRIGGER_UNSENT;
    }
    error_clear(&trigger->failure.error);
}

/* Sets `witnesses`, for each parcel, to the place in the batch of the look at its witness. */
static struct fs_batch ask_about_all(struct folder *folder, struct parcel **parcels, size_t count,
                                     size_t *witnesses)
{
    struct fs_batch batch = {0};
    for (size_t i = 0; i < count; i++) {
        struct parcel trigger = folder_trigger_of(parcels[i]);
        folder_note_change(folder, parcels[i]);
        ask_for_evidence(folder, parcels[i], &batch);
        if (parcels[i]->step == TRIGGER_PAIRED)
            ask_for_evidence(folder, &trigger, &batch);
        witnesses[i] = batch.count - 1;
    }
    folder_look(folder, &batch);
    return batch;
}

/* Fences each window that may have chains, and lists those that have, or should. A job may have
 * ceased to ask for chains since. */
static bool fence_windows(struct folder *folder, struct parcel **parcels, size_t count,
                          const struct fs_batch *batch, const size_t *witnesses,
                          struct texts *chained, struct error *err)
{
    struct table seen = {0};
    for (size_t i = 0; i < count && !folder->settings->write_only && !err->kind; i++) {
        const char *window = parcels[i]->window;
        const struct fs_request *look = &batch->requests[witnesses[i]];
        bool told = !look->error.kind && folder_witness_tells_of_chains(look->info.size);
        if ((!told && !look->error.kind) || table_get(&seen, window))
            continue;
        table_put(&seen, window, folder);
        if (!request_is_settled(look))
            error_copy(err, &look->error);
        else if (folder_fence(folder, window, err) && (told || folder_chain_of(folder, window)))
            texts_add(chained, window);
    }
    table_free(&seen, NULL);
    return !err->kind;
}

static bool find_chain_witnesses(struct folder *folder, const struct texts *windows,
                                 struct table *unwitnessed, struct error *err)
{
    struct fs_batch batch = {0};
    for (size_t i = 0; i < windows->count; i++)
        fs_batch_add(&batch, FS_STAT, folder_chain_witness(folder, windows->items[i], true), NULL);
    folder_look(folder, &batch);
    for (size_t i = 0; i < batch.count; i++) {
        const struct chain_folder *home = folder_chain_of(folder, windows->items[i]);
        if (!request_is_settled(&batch.requests[i]))
            error_copy(err, &batch.requests[i].error);
        else if (batch.requests[i].error.kind || !home || !home->fenced)
            table_put(unwitnessed, windows->items[i], folder);
    }
    fs_batch_free(&batch);
    return !err->kind;
}

/* Files that lay in a chain have their second names only after the fence, so there all is asked
 * again. */
static bool ask(struct folder *folder, struct parcel **parcels, size_t count,
                struct fs_batch *batch, struct table *unwitnessed, struct error *err)
{
    size_t *witnesses = memory_new(count, sizeof *witnesses);
    struct texts chained = {0};
    *batch = ask_about_all(folder, parcels, count, witnesses);
    bool ok = fence_windows(folder, parcels, count, batch, witnesses, &chained, err);
    if (ok && chained.count) {
        struct fs_batch first = *batch;
        *batch = ask_about_all(folder, parcels, count, witnesses);
        for (size_t i = 0; i < first.count; i++)
            if (first.requests[i].verb == FS_RENAME && !first.requests[i].error.kind)
                error_clear(&batch->requests[i].error);
        fs_batch_free(&first);
        ok = find_chain_witnesses(folder, &chained, unwitnessed, err);
    }
    texts_free(&chained);
    free(witnesses);
    return ok;
}

void folder_resolve(struct target *target, struct parcel **parcels, size_t count)
{
    struct folder *folder = (struct folder *)target;
    if (!folder_connect(folder, parcels, count))
        return;
    folder_forget_names(folder);
    struct fs_batch batch = {0};
    struct table unwitnessed = {0};
    struct error error = {0};
    bool asked = ask(folder, parcels, count, &batch, &unwitnessed, &error);
    for (size_t i = 0; !asked && i < count; i++)
        folder_fail(parcels[i], &error);

    struct hearing hearing = {folder, batch.requests, .unwitnessed = &unwitnessed};
    for (size_t i = 0; asked && i < count; i++) {
        struct parcel *parcel = parcels[i];
        struct parcel trigger = folder_trigger_of(parcel);
        hear(&hearing, parcel);
        if (parcel->step == TRIGGER_PAIRED)
            hear(&hearing, &trigger);
        if (parcel->step == TRIGGER_UNSENT) {
            trigger.arrival = ARRIVAL_NEVER;
            hearing.earlier_waits = true;
        }
        if (parcel->step == TRIGGER_PAIRED || parcel->step == TRIGGER_UNSENT)
            join_trigger(parcel, &trigger);
        hearing.earlier_waits &= parcel->behind != NULL;
    }
    error_clear(&error);
    table_free(&unwitnessed, NULL);
    fs_batch_free(&batch);
}

static void look_in_place(struct folder *folder, struct parcel *parcel)
{
    struct evidence evidence = {0};
    examine_final(folder, parcel, &evidence);
    if (evidence.final_matches)
        parcel->arrival = ARRIVAL_PROVEN;
    else if (folder->settings->write_only)
        doubt(parcel, untold);
    else if (!folder_has_failed(parcel))
        doubt(parcel, "it was being written under its final name, where it is not now whole");
}

void folder_resolve_direct(struct target *target, struct parcel **parcels, size_t count)
{
    struct folder *folder = (struct folder *)target;
    if (!folder_connect(folder, parcels, count))
        return;
    folder_forget_names(folder);
    for (size_t i = 0; i < count; i++) {
        struct parcel *parcel = parcels[i];
        struct parcel trigger = folder_trigger_of(parcel);
        folder_note_change(folder, parcel);
        look_in_place(folder, parcel);
        if (parcel->step == TRIGGER_PAIRED)
            look_in_place(folder, &trigger);
        if (parcel->step == TRIGGER_UNSENT)
            trigger.arrival = ARRIVAL_NEVER;
        if (parcel->step == TRIGGER_PAIRED || parcel->step == TRIGGER_UNSENT)
            join_trigger(parcel, &trigger);
    }
}

/* Cleaning can wait, so it never sits out a second time-out on a server that is down. */
static bool can_clean(struct folder *folder)
{
    return !folder->down && folder_connect(folder, NULL, 0);
}

/* Leaves the batch to be read and freed. */
static bool remove_all(struct folder *folder, struct fs_batch *batch)
{
    bool clean = !batch->count || can_clean(folder);
    if (clean)
        folder_remove(folder, batch);
    for (size_t i = 0; !clean && i < batch->count; i++)
        error_set(&batch->requests[i].error, ERROR_UNREACHABLE, "the target cannot be reached");
    for (size_t i = 0; i < batch->count; i++)
        clean = clean && request_is_settled(&batch->requests[i]);
    return clean;
}

/* A file that may not be removed stays as litter, and holds nothing up. */
static bool may_work_later(const struct folder *folder, const struct error *error)
{
    return error->kind == ERROR_UNREACHABLE ||
           (error->kind == ERROR_FAILED && !folder->settings->write_only);
}

/* The last answer about a witness, which serves all parcels of its window. */
struct testimony {
    const char *window;
    struct error error;
};

/* A file that eoio did not remove itself was never written, or went earlier, or has been taken. */
static void judge_removal(struct folder *folder, struct parcel *parcel,
                          const struct fs_request *names, struct testimony *witness)
{
    for (size_t i = 0; i < 2; i++) {
        if (!may_work_later(folder, &names[i].error))
            continue;
        folder_fail(parcel, &names[i].error);
        error_wrap(&parcel->failure.error, "its last temporary file has to be removed first");
        return;
    }
    bool removed = !names[0].error.kind || !names[1].error.kind;
    if (!removed && !text_equal(witness->window, parcel->window)) {
        error_clear(&witness->error);
        witness->window = parcel->window;
        folder_find_witness(folder, parcel->window, &witness->error);
    }
    enum error_kind kind = removed ? ERROR_NONE : witness->error.kind;
    if (!kind) {
        parcel->arrival = ARRIVAL_NEVER;
    } else if (kind == ERROR_NOT_FOUND ||
               (folder->settings->write_only && kind != ERROR_UNREACHABLE)) {
        parcel->arrival = ARRIVAL_DOUBT;
        folder_lose_trust(folder, NULL, names[0].path, &parcel->failure.error);
    } else {
        folder_fail(parcel, &witness->error);
    }
}

bool folder_take_back(struct target *target, struct parcel **parcels, size_t count)
{
    struct folder *folder = (struct folder *)target;
    struct fs_batch batch = {0};
    for (size_t i = 0; i < count; i++) {
        fs_batch_add(&batch, FS_REMOVE, folder_first_name(folder, parcels[i]), NULL);
        fs_batch_add(&batch, FS_REMOVE, folder_second_name(folder, parcels[i]), NULL);
    }
    /* A trigger under a dot name is nothing but litter, whoever may have taken it. */
    for (size_t i = 0; i < count && folder->settings->marker; i++) {
        struct parcel trigger = folder_trigger_of(parcels[i]);
        fs_batch_add(&batch, FS_REMOVE, folder_first_name(folder, &trigger), NULL);
        fs_batch_add(&batch, FS_REMOVE, folder_second_name(folder, &trigger), NULL);
    }
    bool clean = remove_all(folder, &batch);
    /* A file that a power cut brought back could still be taken. */
    struct error unsynced = {0};
    folder->fs->calls->sync(folder->fs, folder->temporary, &unsynced);
    struct testimony witness = {0};
    for (size_t i = 0; i < count; i++)
        if (unsynced.kind && unsynced.kind != ERROR_NOT_FOUND)
            folder_fail(parcels[i], &unsynced);
        else
            judge_removal(folder, parcels[i], &batch.requests[2 * i], &witness);
    error_clear(&witness.error);
    error_clear(&unsynced);
    fs_batch_free(&batch);
    return clean;
}

bool folder_retire(struct target *target, const char *window, struct error *taken)
{
    struct folder *folder = (struct folder *)target;
    struct fs_batch batch = {0};
    folder_drop_witness(folder, window, &batch);
    folder_drop_chains(folder, window, &batch);
    bool clean = remove_all(folder, &batch) && !folder->chains.littered;
    if (taken && batch.requests[0].error.kind == ERROR_NOT_FOUND)
        folder_lose_trust(folder, NULL, batch.requests[0].path, taken);
    fs_batch_free(&batch);
    return clean;
}

struct sweep {
    const struct folder *folder;
    char *prefix;
    struct fs_batch batch;
    struct texts chain_folders;
};

static bool gather(void *context, const char *name, const struct fs_info *info, struct error *err)
{
    struct sweep *sweep = context;
    (void)err;
    if (info->type == FS_MISNAMED || !text_starts(name, sweep->prefix) ||
        !text_ends(name, ".tmp") ||
        fence_is_successors(sweep->folder->target.fence, name + strlen(sweep->prefix)))
        return true;
    char *path = file_join(sweep->folder->temporary, name);
    if (info->type == FS_FOLDER)
        texts_add(&sweep->chain_folders, path);
    else
        fs_batch_add(&sweep->batch, FS_REMOVE, text_copy(path), NULL);
    free(path);
    return true;
}

bool folder_sweep(struct target *target, const char *prefix)
{
    struct folder *folder = (struct folder *)target;
    if (!can_clean(folder))
        return false;
    struct sweep sweep = {folder, text_format(".eoio-%s", prefix), {0}, {0}};
    struct error error = {0};
    folder->fs->calls->list(folder->fs, folder->temporary, gather, &sweep, &error);
    /* A folder that may not be listed will not be listed next time either. */
    bool listed = !error.kind || error.kind == ERROR_DENIED || error.kind == ERROR_UNSUPPORTED;
    error_clear(&error);
    free(sweep.prefix);
    bool clean = remove_all(folder, &sweep.batch);
    fs_batch_free(&sweep.batch);
    for (size_t i = 0, files = 0; i < sweep.chain_folders.count; i++) {
        clean &= folder_clear_chains(folder, sweep.chain_folders.items[i], &files, &error);
        error_clear(&error);
    }
    texts_free(&sweep.chain_folders);
    folder->chains.littered = false;
    return clean && listed;
}
