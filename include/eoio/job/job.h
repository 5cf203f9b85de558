#ifndef EOIO_JOB_JOB_H
#define EOIO_JOB_JOB_H

/* The job file. */

#include "eoio/flow/settings.h"

/* Reads the file and its rules file, and nothing else. Every mistake is ERROR_USAGE, with file and
 * line. */
struct settings *job_load(const char *path, struct error *err);

/* Proves that what a run will need is there and sound: secrets, key and certificate files, schema,
 * stylesheet. Without this, a slip in the set-up would turn entries into dead letters. */
bool job_verify(const struct settings *job, struct error *err);

void job_free(struct settings *job);

#endif
