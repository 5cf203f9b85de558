#include "eoio/pickup/release.h"

#include "eoio/base/memory.h"
#include "eoio/fs/fs.h"
#include "eoio/pickup/folders.h"
#include "eoio/pickup/tree.h"
#include "eoio/store/payloads.h"

#include <stdlib.h>
#include <string.h>

static const char undated[] = "its age is not known yet";

void release_date(const struct poll *poll, const struct staged *file, int64_t clock,
                  struct staging_note *note)
{
    int64_t linger = poll->ledger->job->staging.linger;
    int64_t age = file->written > 0 && clock > file->written ? clock - file->written : 0;
    int64_t since = age < linger ? poll->ledger->now - age : poll->now - linger;
    note->changed = since < note->changed ? since : note->changed;
    note->detail = linger && file->written > 0 && !clock ? (char *)undated : NULL;
}

static bool is_undated(const struct poll *poll, const struct staged *file)
{
    return poll_is_stored(poll, file) && text_equal(poll_recall(poll, file->name)->detail, undated);
}

bool release_date_late(struct poll *poll, struct owner *owner, const struct stageds *files,
                       struct error *err)
{
    size_t at = 0;
    while (at < files->count && !is_undated(poll, &files->items[at]))
        at++;
    int64_t clock = 0;
    struct fs_batch batch = {0};
    bool ok = at == files->count || owner_read_clock(owner, "", &batch, &clock, err);
    fs_batch_free(&batch);
    if (!ok || !clock)
        return ok;
    ledger_begin(poll->ledger);
    for (const struct staged *file = files->items + at; file < files->items + files->count;
         file++) {
        if (!is_undated(poll, file))
            continue;
        struct staging_note note = *poll_recall(poll, file->name);
        release_date(poll, file, clock, &note);
        poll_write(poll, &note);
    }
    return ledger_end(poll->ledger, err);
}

enum step {
    STEP_LOOK,
    STEP_MARKER, /* Before its file: left behind, it would vouch for the next upload. */
    STEP_FILE,
    STEP_COUNT,
};

struct leaving {
    struct staged *file;
    bool halted;
    bool gone;
    char *refusal;
};

static const char *subject(const struct leaving *leaving, enum step step)
{
    const struct staged *file = leaving->file;
    if (leaving->halted || (!file->due && !file->marker))
        return NULL;
    if (step == STEP_MARKER)
        return file->marker;
    return !leaving->gone && (step == STEP_LOOK || file->due) ? file->name : NULL;
}

static void take_answer(struct poll *poll, struct leaving *leaving, enum step step,
                        const struct fs_request *answer, struct error *err)
{
    const struct staged *file = leaving->file;
    if (answer->error.kind == ERROR_UNREACHABLE) {
        error_copy(err, &answer->error);
        leaving->halted = true;
    } else if (!request_is_settled(answer)) {
        leaving->refusal = text_copy(answer->error.text);
        leaving->halted = true;
    } else if (step == STEP_FILE && answer->error.kind && strchr(file->name, '/')) {
        /* Its folder may only have been moved aside, which the next listing will tell. */
        leaving->halted = true;
    } else if (step == STEP_FILE || (step == STEP_LOOK && answer->error.kind)) {
        leaving->gone = true;
    } else if (step == STEP_LOOK &&
               (answer->info.size != file->size || answer->info.modified != file->modified)) {
        /* The next listing no longer knows it as stored, and takes it again. */
        leaving->halted = true;
        poll->unsteady = true;
    }
}

static void take_step(struct poll *poll, struct fs *fs, struct leaving *all, size_t count,
                      enum step step, struct error *err)
{
    const struct settings *job = poll->ledger->job;
    struct fs_batch batch = {0};
    for (size_t i = 0; i < count; i++)
        if (subject(&all[i], step))
            fs_batch_add(&batch, step == STEP_LOOK ? FS_STAT : FS_REMOVE,
                         staging_path(job, subject(&all[i], step)), NULL);
    for (size_t i = 0; i < batch.count; i++)
        batch.requests[i].unordered = step != STEP_LOOK;
    if (step == STEP_LOOK)
        tree_look(job, fs, &batch, TREE_SETTLE | TREE_LASTING);
    else
        fs_batch_run(&batch, fs);
    struct tree_sync sync = {job, .fs = fs};
    for (size_t i = 0, asked = 0; i < count; i++) {
        const char *name = subject(&all[i], step);
        if (name)
            take_answer(poll, &all[i], step, &batch.requests[asked++], err);
        if (name && step != STEP_LOOK)
            tree_sync(&sync, name, err);
    }
    tree_sync_end(&sync);
    fs_batch_free(&batch);
}

static void forget_emptied(struct poll *poll, struct fs *fs, const struct leaving *all,
                           size_t count, struct error *err)
{
    struct texts gone = {0};
    struct texts staying = {0};
    for (size_t i = 0; i < count; i++)
        texts_add(all[i].gone ? &gone : &staying, all[i].file->name);
    folders_forget_emptied(poll, fs, &gone, &staying, err);
    texts_free(&staying);
    texts_free(&gone);
}

/* A refusal makes a file stuck. One that was stuck only by its marker goes on lingering. */
static void note_refusal(struct poll *poll, const struct leaving *leaving)
{
    const struct staged *file = leaving->file;
    const struct staging_note *before = poll_recall(poll, file->name);
    bool freed = !leaving->halted && before && before->kind == STAGED_STUCK;
    struct staging_note note = {0};
    if ((leaving->refusal || freed) && staging_find(poll->ledger->store, file->name, &note)) {
        note.kind = freed ? STAGED_TO_REREAD : STAGED_STUCK;
        text_replace(&note.detail, leaving->refusal);
        poll_write(poll, &note);
    }
    staging_note_free(&note);
}

static void note_results(struct poll *poll, const struct leaving *all, size_t count,
                         struct error *err)
{
    ledger_begin(poll->ledger);
    for (size_t i = 0; i < count; i++) {
        if (all[i].gone && !all[i].refusal)
            poll_forget(poll, all[i].file->name);
        else
            note_refusal(poll, &all[i]);
    }
    ledger_end(poll->ledger, err);
}

bool release_files(struct poll *poll, struct fs *fs, struct staged **files, size_t count,
                   struct error *err)
{
    if (!count)
        return true;
    struct leaving *all = memory_new(count, sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = (struct leaving){files[i], .gone = files[i]->gone};
    for (enum step step = 0; step < STEP_COUNT && !err->kind; step++)
        take_step(poll, fs, all, count, step, err);
    if (!err->kind && pattern_home_depth(poll->ledger->job->pattern))
        forget_emptied(poll, fs, all, count, err);
    if (!err->kind)
        note_results(poll, all, count, err);
    for (size_t i = 0; i < count; i++)
        free(all[i].refusal);
    free(all);
    return !err->kind;
}

static bool clear_orphans(struct poll *poll, struct fs *fs, struct error *err)
{
    if (!poll->orphans.count)
        return true;
    struct fs_batch batch = {0};
    for (size_t i = 0; i < poll->orphans.count; i++)
        fs_batch_add(&batch, FS_REMOVE, staging_path(poll->ledger->job, poll->orphans.items[i]),
                     NULL);
    bool connected = fs_batch_ask(&batch, fs, err);
    ledger_begin(poll->ledger);
    for (size_t i = 0; i < batch.count; i++)
        if (request_is_settled(&batch.requests[i]))
            poll_forget(poll, poll->orphans.items[i]);
    fs_batch_free(&batch);
    return ledger_end(poll->ledger, err) && connected;
}

bool release_spent(struct poll *poll, struct fs *fs, struct error *err)
{
    struct stageds *spent = &poll->spent;
    if (!clear_orphans(poll, fs, err))
        return false;
    if (!spent->count)
        return true;
    struct staged **files = memory_new(spent->count, sizeof(struct staged *));
    for (size_t i = 0; i < spent->count; i++)
        files[i] = &spent->items[i];
    bool ok = payloads_stamp(poll->ledger->store, err) &&
              release_files(poll, fs, files, spent->count, err);
    free(files);
    return ok;
}
