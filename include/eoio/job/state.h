#ifndef EOIO_JOB_STATE_H
#define EOIO_JOB_STATE_H

/* Where a job keeps its store: in a folder, or in PostgreSQL. Mistakes are noted in the form, and
 * never quote a URL. */

#include "eoio/job/form.h"
#include "eoio/ledger/settings.h"

/* From [job], once its name and [staging] are read. */
void state_read(struct page page, struct settings *job);
void state_free(struct settings *job);

#endif
