#include "eoio/base/file.h"
#include "eoio/cli/call.h"
#include "eoio/cli/output.h"
#include "eoio/job/overlap.h"
#include "eoio/operate/decide.h"
#include "eoio/store/backup.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A store of an earlier release is not migrated, so that its copy is a way back to that release. */
static bool open_as_it_is(struct call *call, struct error *err)
{
    call->store = store_open_backup(settings_location(call->job), call->job->name, err);
    if (call->store && store_awaits_migration(call->store))
        return true;
    store_close(call->store);
    error_clear(err);
    return call_open_store(call, OPEN_EXISTING, err);
}

static bool names_a_folder(const struct call *call, struct error *err)
{
    return !strstr(call->arguments[1], "://") ||
           error_set(err, ERROR_USAGE,
                     "a backup is a local folder. To move a job, back it up, change its [job] "
                     "state, and restore it");
}

static bool stays_there(const struct call *call, struct error *err)
{
    char *keys = file_join(call->arguments[1], "keys.db");
    bool stays = overlap_check_file(call->job, keys, err);
    free(keys);
    return stays;
}

static bool backup(struct call *call, struct error *err)
{
    if (!names_a_folder(call, err) || !call_load(call, call->arguments[0], err) ||
        !stays_there(call, err) || !open_as_it_is(call, err) ||
        !backup_write(call->store, call->arguments[1], err))
        return false;
    output_line("%s: copied the store to %s", call->job->name, call->arguments[1]);
    return true;
}

static bool restore(struct call *call, struct error *err)
{
    struct decider decider = call_decider(call);
    if (!names_a_folder(call, err) || !call_open(call, call->arguments[0], OPEN_JOB, err) ||
        !restore_store(call->job, call->arguments[1], &call->log, &decider, err))
        return false;
    char *path = text_shell_word(call->job->path);
    output_line("%s: restored from %s, and held: files may have gone out after the copy.",
                call->job->name, call->arguments[1]);
    output_line("  To go on, with all that is unsent in doubt: eoio takeover %s --reason \"...\"",
                path);
    output_line(
        "  Or, if the job was stopped before the copy and has not run since: eoio release %s",
        path);
    free(path);
    return true;
}

static void tell_of_doubts(const struct call *call, int64_t doubts)
{
    char *path = text_shell_word(call->job->path);
    const char *lane = settings_have_lanes(call->job) ? " --lane L" : "";
    output_line("%s: this store now owns staging; %" PRId64 " unsent %s in doubt.", call->job->name,
                doubts, doubts == 1 ? "file is" : "files are");
    output_line("  A run puts what the former owner left in staging in doubt too: eoio run %s",
                path);
    const char *target = call->job->next ? " --target T" : "";
    output_line("  Ask %s receiver for the last number that it has.", *target ? "each" : "the");
    output_line("  Up to there: eoio dlq confirm %s --through N%s%s --reason \"...\"", path, lane,
                target);
    output_line("  For the rest: eoio dlq retry %s --through N%s%s --reason \"...\"", path, lane,
                target);
    free(path);
}

static bool is_left_to_keys(const struct settings *job)
{
    while (job && settings_keys_settle_takeover(job))
        job = job->next;
    return !job;
}

static bool takeover(struct call *call, struct error *err)
{
    if (!call_open(call, call->arguments[0], OPEN_CREATE, err))
        return false;
    struct desk desk = call_desk(call);
    struct fs *staging = fs_new(&call->job->staging.folder);
    struct takeover result;
    bool ok = takeover_staging(&desk, staging, &result, err);
    fs_free(staging);
    if (ok && result.needed && !result.doubts && is_left_to_keys(call->job))
        output_line("%s: this store now owns staging. The next run asks the database for each "
                    "unsent file, and loads those that it lacks.",
                    call->job->name);
    else if (ok && result.needed)
        tell_of_doubts(call, result.doubts);
    else if (ok)
        output_line("%s: this store owns staging already; nothing changed", call->job->name);
    return ok;
}

const struct command backup_commands[] = {
    {.name = "backup",
     .arguments = "JOB DIR",
     .summary = "Copy the store as of one moment, also during a run",
     .details = "DIR must be new or empty. The copy can be restored to SQLite or PostgreSQL.",
     .run = backup},
    {.name = "restore",
     .arguments = "JOB DIR",
     .summary = "Make a backup the job's store",
     .details = "The job is then held, since files may have gone out after the copy. A store\n"
                "that is there already is kept in a folder, which is named.",
     .options = {{"reason", "TEXT", command_reason_help}},
     .run = restore},
    {.name = "takeover",
     .arguments = "JOB",
     .summary = "Make this store the owner of the staging folder",
     .details = "For a store that was restored or copied, or that replaces a lost one. Stop the\n"
                "other copy first. It may have delivered what this store holds as unsent, so all\n"
                "of that is then in doubt. The hold of a restore ends.",
     .required = "reason",
     .options = {{"reason", "TEXT", command_reason_help}},
     .run = takeover},
    {0},
};
