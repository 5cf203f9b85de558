#ifndef EOIO_OPERATE_RESTORE_H
#define EOIO_OPERATE_RESTORE_H

#include "eoio/flow/ledger.h"

/* Makes the backup in `folder` the job's store, held, since files may have gone out after the copy.
 * A state folder that is already there is kept beside it under a new name, which the log tells. */
bool restore_store(const struct settings *job, const char *folder, const struct log *log,
                   const struct decider *decider, struct error *err);

#endif
