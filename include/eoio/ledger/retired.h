#ifndef EOIO_LEDGER_RETIRED_H
#define EOIO_LEDGER_RETIRED_H

/* Lanes that a person has told eoio to forget. Such a lane is neither shown nor expected, but keeps
 * its position and receipts: without them, an old file that came again would be delivered again. It
 * is back as soon as it moves, by a new file or a reset, and while it is held or has entries.
 *
 * Call these inside a transaction. They concern the selected target. */

#include "eoio/core/lane.h"
#include "eoio/ledger/ledger.h"

/* With its record. Returns false, and does nothing, if it is retired already. */
bool retired_add(struct ledger *ledger, const struct lane *lane, const struct decider *decider);
/* lanes_all() without the retired ones. */
struct texts retired_lanes_in_use(struct store *store);

#endif
