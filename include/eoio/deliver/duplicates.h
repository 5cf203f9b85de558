#ifndef EOIO_DELIVER_DUPLICATES_H
#define EOIO_DELIVER_DUPLICATES_H

/* Business duplicates: files that repeat an order which has gone out, or is on its way. */

#include "eoio/deliver/turn.h"

/* Inside a transaction, for the packed turns that are about to form a window. Sets duplicates at
 * the head of each aside, marks those further back to be passed over, and cuts a turn before an
 * entry that cannot be judged yet. `all` has the turns of other windows too.
 *
 * Returns whether a lane now waits for a twin that is in a window, and may yet drop out of it. */
bool duplicates_judge(const struct key_schemes *schemes, struct ledger *ledger,
                      const struct turns *new_ones, const struct turns *all, bool staged);

#endif
