#ifndef EOIO_LEDGER_HANDOVER_H
#define EOIO_LEDGER_HANDOVER_H

/* Who has held a leased job, and how it passed from one to the next. Call inside a transaction. */

#include "eoio/ledger/ledger.h"
#include "eoio/store/lease.h"

/* In the transaction that raises the epoch: notes the new holder, records the handover, and
 * completes the lease's fence. `place` is the same for runs that see each other's commands. */
void handover_begin(struct ledger *ledger, struct lease *lease, const char *place);
/* The holder leaves nothing on its way. `reason` is "stopped", "spread" or "lapsed"; the next
 * holder of one that never gets here records "lost". */
void handover_end(struct ledger *ledger, const char *reason);

/* These are NULL if there has been none. {command, host, pid, since, epoch, ...} */
json_t *handover_last_holder(struct store *store);
/* {at, from, to, reason} */
json_t *handover_last(struct store *store);

#endif
