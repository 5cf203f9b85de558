#include "eoio/target/folder.h"

#include "eoio/base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    TRIAL_RENAMES = 2,
    REMAKINGS = 4, /* A receiver may remove each folder as soon as it is empty. */
};

static bool has_folders(const struct parcel *parcel)
{
    return strchr(parcel->name, '/') != NULL;
}

static enum error_kind look_for(struct folder *folder, const char *path)
{
    struct fs_batch batch = {0};
    fs_batch_add(&batch, FS_STAT, text_copy(path), NULL);
    folder_look(folder, &batch);
    enum error_kind kind = batch.requests[0].error.kind;
    fs_batch_free(&batch);
    return kind;
}

/* For a file that is gone after a rename that was refused. */
static bool has_moved(struct folder *folder, const struct parcel *parcel, bool was_there)
{
    struct error error = {0};
    bool moved = was_there && folder_find_witness(folder, parcel->window, &error);
    error_clear(&error);
    return moved;
}

/* A write-only folder shows a file only by letting it be renamed, there and back again. */
static enum error_kind feel_for(struct folder *folder, const struct parcel *parcel)
{
    struct fs_batch batch = {0};
    fs_batch_add(&batch, FS_RENAME, folder_first_name(folder, parcel),
                 folder_second_name(folder, parcel));
    fs_batch_add(&batch, FS_RENAME, folder_second_name(folder, parcel),
                 folder_first_name(folder, parcel));
    fs_batch_run(&batch, folder->fs);
    enum error_kind kind = batch.requests[1].error.kind;
    fs_batch_free(&batch);
    return kind;
}

/* `was_there`: the file was seen just before. What may still be found out is left to resolve(). */
static void fail_rename(struct folder *folder, struct parcel *parcel,
                        const struct fs_request *rename, bool was_there)
{
    bool looks = !folder->settings->write_only;
    enum error_kind kind = rename->error.kind;
    folder_fail(parcel, &rename->error);
    enum error_kind left = kind == ERROR_NOT_FOUND ? kind : ERROR_NONE;
    if ((kind == ERROR_NOT_FOUND || kind == ERROR_FAILED) && looks)
        left = look_for(folder, rename->path);
    else if (kind == ERROR_NOT_FOUND && has_folders(parcel))
        left = feel_for(folder, parcel);
    if (!left && kind != ERROR_UNREACHABLE && folder_rename_did_nothing(folder, kind))
        return;
    parcel->failure.unknown = true;
    struct error *error = &parcel->failure.error;
    if (left == ERROR_NOT_FOUND && has_moved(folder, parcel, was_there)) {
        folder->has_published = true;
        error_set(error, ERROR_FAILED, "the file has moved, but the server says: %s",
                  rename->error.text);
        return;
    }
    struct publishing *publishing = memory_new(1, sizeof *publishing);
    publishing->answer = kind;
    table_put(&folder->unacknowledged, rename->path, publishing);
    if (kind == ERROR_UNREACHABLE)
        table_put(&folder->contested, rename->to, folder);
    if (kind == ERROR_UNREACHABLE || (looks && look_for(folder, rename->to) == ERROR_NONE))
        return;
    parcel->arrival = ARRIVAL_DOUBT;
    if (left == ERROR_NOT_FOUND)
        folder_lose_trust(folder, parcel->window, rename->path, error);
    else
        error_set(error, kind, "%s; " FOLDER_MAY_HAVE_COPIED, rename->error.text);
}

/* The parcel whose name is given next in its lane, unless this one's trigger comes first. */
static struct parcel *next_of(const struct folder *folder, const struct parcel *parcel)
{
    bool last = !parcel->trigger || folder_is_trigger(parcel);
    bool looks = !folder->settings->write_only && !folder_has_failed(parcel);
    return last && looks ? parcel->behind : NULL;
}

/* Renames those from `from` up to `to`. The check on each lane's next name rides along with the
 * last of all `count`, since any rename may take a name that another lane has found free. */
static void rename_some(struct folder *folder, struct parcel **parcels, size_t from, size_t to,
                        size_t count)
{
    bool wary = folder_is_wary(folder);
    struct name_check check = {0};
    struct fs_batch *batch = &check.batch;
    folder_mind_hours(folder, parcels + from, to - from);
    for (size_t i = from; i < to; i++) {
        if (folder_has_failed(parcels[i]))
            continue;
        if (wary)
            fs_batch_add(batch, FS_STAT, folder_first_name(folder, parcels[i]), NULL);
        fs_batch_add(batch, FS_RENAME, folder_first_name(folder, parcels[i]),
                     folder_final_name(folder, parcels[i]));
        folder_expect_name(folder, batch->requests[batch->count - 1].to);
        folder_note_change(folder, parcels[i]);
    }
    folder->round++;
    for (size_t i = 0; to == count && i < count; i++)
        if (next_of(folder, parcels[i]))
            folder_ask_names(folder, &check, parcels[i]->behind);
    folder_look(folder, batch);
    for (size_t i = 0; to == count && i < count; i++)
        if (next_of(folder, parcels[i]))
            folder_note_names(folder, &check, parcels[i]->behind);

    for (size_t i = from, next = 0; i < to; i++) {
        if (folder_has_failed(parcels[i]))
            continue;
        bool was_there = wary && !batch->requests[next++].error.kind;
        const struct fs_request *rename = &batch->requests[next++];
        if (rename->error.kind)
            fail_rename(folder, parcels[i], rename, was_there);
        else
            folder->has_published = true;
    }
    name_check_free(&check);
}

/* Until one rename has worked they go singly, so that a folder which takes none does not leave the
 * head of every lane in doubt. Returns how many parcels are dealt with. */
static size_t rename_first(struct folder *folder, struct parcel **parcels, size_t count)
{
    size_t done = 0;
    while (done < count && !folder->has_published) {
        struct parcel *parcel = parcels[done++];
        rename_some(folder, parcels, done - 1, done, count);
        struct error *error = &parcel->failure.error;
        if (folder->has_published || !parcel->failure.unknown)
            continue;
        /* One partner's folder says nothing of the others. */
        if (parcel->arrival == ARRIVAL_DOUBT && error->kind != ERROR_REFUSED &&
            !has_folders(parcel) && ++folder->doubtful_renames >= TRIAL_RENAMES)
            error_set(error, ERROR_REFUSED, "no file can be renamed into %s: %s",
                      folder->settings->folder.path, error->text);
        while (done < count && (error->kind == ERROR_UNREACHABLE || error->kind == ERROR_REFUSED))
            folder_fail(parcels[done++], error);
    }
    return done;
}

void folder_move_in(struct folder *folder, struct parcel **parcels, size_t count)
{
    size_t done = rename_first(folder, parcels, count);
    if (done < count)
        rename_some(folder, parcels, done, count, count);
}

void folder_mind_hours(const struct folder *folder, struct parcel **parcels, size_t count)
{
    struct error closed = {0};
    if (target_is_open(&folder->target, &closed))
        return;
    for (size_t i = 0; i < count; i++)
        if (!folder_has_failed(parcels[i]) && !folder_is_trigger(parcels[i]))
            folder_fail(parcels[i], &closed);
    error_clear(&closed);
}

/* Moves those to the front whose folder was gone, and returns how many they are. */
static size_t keep_stranded(struct parcel **parcels, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const struct failure *failure = &parcels[i]->failure;
        if (failure->error.kind == ERROR_NOT_FOUND && !failure->unknown && has_folders(parcels[i]))
            parcels[kept++] = parcels[i];
    }
    return kept;
}

static size_t keep_sound(struct parcel **parcels, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!folder_has_failed(parcels[i]))
            parcels[kept++] = parcels[i];
    return kept;
}

/* Uses up the list. */
static void insist(struct folder *folder, struct parcel **parcels, size_t count, folder_deed *deed)
{
    for (int remakings = 0; (count = keep_sound(parcels, count)); remakings++) {
        deed(folder, parcels, count);
        count = keep_stranded(parcels, count);
        if (!count || remakings == REMAKINGS)
            break;
        for (size_t i = 0; i < count; i++) {
            error_clear(&parcels[i]->failure.error);
            parcels[i]->mark = 0;
        }
        table_free(&folder->presumed, NULL);
        folder_claim_names(folder, parcels, count);
    }
    /* It could be made each time, so it is not missing for good. */
    for (size_t i = 0; i < count && !folder->settings->write_only; i++)
        parcels[i]->failure.error.kind = ERROR_BUSY;
}

void folder_show(struct folder *folder, struct parcel **parcels, size_t count, folder_deed *deed)
{
    struct parcel **chosen = memory_new(count, sizeof(struct parcel *));
    size_t files = 0;
    for (size_t i = 0; i < count; i++)
        if (!folder_is_trigger(parcels[i]))
            chosen[files++] = parcels[i];
    insist(folder, chosen, files, deed);

    const struct error *lost = NULL;
    size_t triggers = 0;
    for (size_t i = 0; i < count; i++) {
        struct parcel *parcel = parcels[i];
        if (parcel->failure.error.kind == ERROR_UNREACHABLE)
            lost = &parcel->failure.error;
        if (parcel->trigger && !folder_is_trigger(parcel))
            parcel->step = folder_has_failed(parcel) ? TRIGGER_UNSENT : TRIGGER_OWED;
        if (parcel->trigger && !folder_has_failed(parcel))
            chosen[triggers++] = parcel;
    }
    /* A request on a connection that is lost would only leave them in doubt. */
    for (size_t i = 0; lost && i < triggers; i++)
        folder_fail(chosen[i], lost);
    insist(folder, chosen, triggers, deed);
    free(chosen);
}
