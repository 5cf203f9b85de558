#include "eoio/flow/release.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/endpoint/errands.h"

#include <stdlib.h>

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
    if (leaving->halted)
        return NULL;
    return step == STEP_MARKER ? leaving->file->marker : leaving->file->name;
}

static void take_answer(struct census *census, struct leaving *leaving, enum step step,
                        const struct fs_request *answer, struct error *err)
{
    const struct staged *file = leaving->file;
    if (answer->error.kind == ERROR_UNREACHABLE) {
        error_copy(err, &answer->error);
        leaving->halted = true;
    } else if (!request_is_settled(answer)) {
        leaving->refusal = text_copy(answer->error.text);
        leaving->halted = true;
    } else if (step == STEP_FILE) {
        leaving->gone = true;
    } else if (step == STEP_LOOK && answer->error.kind) {
        leaving->gone = leaving->halted = true;
    } else if (step == STEP_LOOK &&
               (answer->info.size != file->size || answer->info.modified != file->modified)) {
        /* The next listing no longer knows it as stored, and takes it again. */
        leaving->halted = true;
        census->unsteady = true;
    }
}

static void take_step(struct census *census, struct fs *fs, struct leaving *all, size_t count,
                      enum step step, struct error *err)
{
    const char *folder = census->ledger->job->staging.folder.path;
    struct errands batch = {0};
    for (size_t i = 0; i < count; i++)
        if (subject(&all[i], step))
            errands_add(&batch, step == STEP_LOOK ? FS_STAT : FS_REMOVE,
                        file_join(folder, subject(&all[i], step)), NULL);
    errands_run(&batch, fs);
    for (size_t i = 0, asked = 0; i < count; i++)
        if (subject(&all[i], step))
            take_answer(census, &all[i], step, &batch.requests[asked++], err);
    if (batch.count && step != STEP_LOOK && !err->kind)
        fs->calls->sync(fs, folder, err);
    errands_free(&batch);
}

bool release_files(struct census *census, struct fs *fs, struct staged **files, size_t count,
                   struct error *err)
{
    if (!count)
        return true;
    struct leaving *all = memory_new(count, sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i].file = files[i];
    for (enum step step = 0; step < STEP_COUNT && !err->kind; step++)
        take_step(census, fs, all, count, step, err);

    if (!err->kind) {
        ledger_begin(census->ledger);
        for (size_t i = 0; i < count; i++) {
            if (all[i].gone)
                sightings_remove(census->ledger->store, files[i]->name);
            else if (all[i].refusal)
                census_stored(census, files[i], SIGHTING_STUCK, all[i].refusal);
        }
        ledger_end(census->ledger, err);
    }
    for (size_t i = 0; i < count; i++)
        free(all[i].refusal);
    free(all);
    return !err->kind;
}
