#include "eoio/run/scratch.h"

#include "eoio/base/file.h"
#include "eoio/base/json.h"
#include "eoio/sftp/backoff.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool enter(const char *folder, struct error *err)
{
    struct stat info;
    const char *why = NULL;
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &info) != 0)
        why = strerror(errno);
    else if (!S_ISDIR(info.st_mode) || info.st_uid != geteuid() || info.st_mode & 022)
        why = "it is not a folder of this user's alone";
    return !why || error_set(err, ERROR_USAGE,
                             "cannot keep scratch files in %s: %s. Set TMPDIR to a local folder "
                             "that this user may write to",
                             folder, why);
}

bool scratch_enter(const struct settings *job, struct error *err)
{
    char *copy = text_copy(job->scratch);
    bool ok = !copy || (enter(dirname(copy), err) && enter(job->scratch, err));
    free(copy);
    return ok;
}

char *scratch_place(const struct settings *job, const char *host)
{
    struct stat info = {0};
    if (job->scratch)
        stat(job->scratch, &info);
    return text_format("%s %ju", host, (uintmax_t)info.st_ino);
}

void scratch_follow_retry(const struct settings *job, int64_t resumes)
{
    if (!job->scratch)
        return;
    /* A clean-up job may have removed it. Whoever needs it says so if this fails. */
    struct error unmade = {0};
    char *path = file_join(job->scratch, "resumes");
    json_t *note = scratch_enter(job, &unmade) ? json_load_file(path, 0, NULL) : NULL;
    if (!unmade.kind && json_get_number(note, "count") != resumes) {
        backoff_end_all(job->scratch);
        json_decref(note);
        note = json_pack("{sI}", "count", (json_int_t)resumes);
        json_dump_file(note, path, 0);
    }
    json_decref(note);
    free(path);
    error_clear(&unmade);
}
