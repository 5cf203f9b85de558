#ifndef EOIO_DELIVER_FOLLOWERS_H
#define EOIO_DELIVER_FOLLOWERS_H

/* Where each file needs a commit of its own, the entries behind a lane's turn are read once and
 * kept, so that the next turn begins without a query. Only those are kept whose place follows from
 * counting, and only until the lane does anything but deliver, or anybody else changes it. */

#include "eoio/deliver/delivery.h"
#include "eoio/ledger/sequencer.h"

/* Before the first of `front` moves into a turn: takes over those behind it, up to `count`. */
void followers_keep(struct delivery *delivery, struct entries *front, size_t count);
/* If the lane has one, makes it the only entry of a new outlook. */
bool followers_take(struct delivery *delivery, const char *lane, struct outlook *outlook);
void followers_forget(struct delivery *delivery, const char *lane);
void followers_forget_all(struct delivery *delivery);

#endif
