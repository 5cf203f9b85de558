#ifndef EOIO_PICKUP_OWN_DELIVERY_H
#define EOIO_PICKUP_OWN_DELIVERY_H

/* Until a folder target is known not to be staging under another address, a staged file may be the
 * job's own delivery. To take that for a duplicate would remove it from the receiver. Call these
 * inside a transaction. */

#include "eoio/pickup/poll.h"

bool own_delivery_is_possible(struct store *store, const struct settings *job);
/* If the file has the name and size of one that such a target has or may have had, and dates from
 * when that was on its way: says so, in words that the caller frees. Otherwise NULL. */
char *own_delivery_cause(struct ledger *ledger, const struct staged *file);

#endif
