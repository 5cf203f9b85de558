#include "eoio/cli/call.h"
#include "eoio/cli/output.h"
#include "eoio/operate/restore.h"
#include "eoio/store/backup.h"

#include <stdlib.h>

static bool backup(struct call *call, struct error *err)
{
    if (!call_open(call, call->arguments[0], OPEN_EXISTING, err) ||
        !backup_write(call->store, call->arguments[1], err))
        return false;
    output_line("%s: copied both stores to %s", call->job->name, call->arguments[1]);
    return true;
}

static bool restore(struct call *call, struct error *err)
{
    struct decider decider = call_decider(call);
    if (!call_open(call, call->arguments[0], OPEN_JOB, err) ||
        !restore_store(call->job, call->arguments[1], &call->log, &decider, err))
        return false;
    char *path = text_shell_word(call->job->path);
    output_line("%s: restored from %s, and held: files may have gone out after the copy.",
                call->job->name, call->arguments[1]);
    output_line("  Compare 'eoio queue %s' with what the receiver has.", path);
    output_line("  For each that it has: eoio dlq confirm %s ID --reason \"...\"", path);
    output_line("  Then: eoio release %s", path);
    free(path);
    return true;
}

const struct command backup_commands[] = {
    {.name = "backup",
     .arguments = "JOB DIR",
     .summary = "Copy both stores as of one moment, also during a run",
     .details = "DIR must be new or empty.",
     .run = backup},
    {.name = "restore",
     .arguments = "JOB DIR",
     .summary = "Make a backup the job's store",
     .details = "The job is then held, since files may have gone out after the copy. A state\n"
                "folder that is there already is kept beside the restored one.",
     .options = {{"reason", "TEXT", "Why; it goes into the audit log with your login name"}},
     .run = restore},
    {0},
};
