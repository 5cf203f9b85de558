#ifndef EOIO_JOB_JOB_H
#define EOIO_JOB_JOB_H

/* The job file. */

#include "eoio/ledger/settings.h"
#include "eoio/store/store.h"

/* Reads the file, its rules and holidays, and nothing else. Every mistake is ERROR_USAGE, with file
 * and line. */
struct settings *job_load(const char *path, struct error *err);

/* Proves that what a run will need is there and sound: secrets, key and certificate files, schema,
 * stylesheets. Without this, a slip in the set-up would turn entries into dead letters. A PGP key
 * that has only expired passes, so that the job can start and raise an alert. */
bool job_verify(const struct settings *job, struct error *err);

/* ERROR_USAGE if the store belongs to another job file, which is still there and has other folders.
 * One that has gone, or has another store now, is forgotten. A store that cannot be read is
 * left for whoever needs it to report. */
bool job_own_store(const struct settings *job, struct store *store, struct error *err);
/* The same for a caller that has not opened the store, which need not exist. */
bool job_may_use_store(const struct settings *job, struct error *err);
/* Whether its store names this very file as its own. */
bool job_is_on_record(const struct settings *job);
/* For a file that was at work as `former`: ERROR_USAGE if it would now begin a new store, while the
 * old one has files or is still that of a job of this name. Either would be a slip. */
bool job_may_follow(const struct settings *former, const struct settings *job, struct error *err);

void job_free(struct settings *job);

#endif
