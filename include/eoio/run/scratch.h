#ifndef EOIO_RUN_SCRATCH_H
#define EOIO_RUN_SCRATCH_H

/* The local folder of a job whose store is in a database. It holds what only this host needs, and
 * can do without: the signs of running commands, login back-offs, passed probations and the time of
 * the last glance. */

#include "eoio/ledger/settings.h"

/* Makes it, private, if the job has one. Others may write to the folder above its own parent, so
 * both must belong to this user. Fails with ERROR_USAGE. */
bool scratch_enter(const struct settings *job, struct error *err);
/* Text that is the same for runs that share the folder. The caller frees it. */
char *scratch_place(const struct settings *job, const char *host);
/* Ends this host's login back-offs if `retry` has been given anywhere since they were last ended.
 * `resumes` is the store's MARK_RESUMES. */
void scratch_follow_retry(const struct settings *job, int64_t resumes);

#endif
