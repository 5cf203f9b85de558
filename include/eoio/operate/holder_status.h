#ifndef EOIO_OPERATE_HOLDER_STATUS_H
#define EOIO_OPERATE_HOLDER_STATUS_H

/* The part of a job's status that tells who holds it. */

#include "eoio/base/json.h"
#include "eoio/ledger/settings.h"
#include "eoio/store/store.h"

/* Inside a transaction: sets or replaces `running` and `last_poll`, and for a shared store
 * `holder`, `standby`, `handover` and `handovers_total`; see status.h. */
void holder_status_put(json_t *status, const struct settings *job, struct store *store);

#endif
