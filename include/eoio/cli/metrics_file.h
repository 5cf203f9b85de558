#ifndef EOIO_CLI_METRICS_FILE_H
#define EOIO_CLI_METRICS_FILE_H

/* The file of `--metrics`, kept up to date beside the jobs. A reader never sees half of one. */

#include "eoio/base/log.h"
#include "eoio/job/edition.h"

struct metrics_file;

/* One job file. If it is wrong, that shows under its path, as a job that needs a person. */
struct metrics_subject {
    struct edition *edition; /* May be NULL. */
    const char *path;
    const struct error *refusal;
};

/* Gives NULL for a NULL `path`. Borrows both. */
struct metrics_file *metrics_file_start(const char *path, const struct log *log);
/* From now on it tells of these, of which it keeps what it needs. Never waits, and takes NULL. */
void metrics_file_cover(struct metrics_file *file, const struct metrics_subject *subjects,
                        size_t count);
/* Writes it a last time and frees it. False if that failed, which has been logged. Takes NULL. */
bool metrics_file_finish(struct metrics_file *file);

#endif
