#ifndef EOIO_JOB_DATABASES_H
#define EOIO_JOB_DATABASES_H

/* What a job says about a database target. Mistakes are noted in the form, and never quote the
 * connection string. */

#include "eoio/job/form.h"
#include "eoio/ledger/settings.h"

/* For a page that has `odbc`. It comes after the job's name and contents. */
void databases_read_target(struct page page, const struct settings *job,
                           struct target_settings *target);
/* Takes NULL. */
void databases_free_target(struct database_settings *database);

#endif
