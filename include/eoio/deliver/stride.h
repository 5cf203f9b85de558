#ifndef EOIO_DELIVER_STRIDE_H
#define EOIO_DELIVER_STRIDE_H

/* How many entries of a lane are prepared at once for an idempotent target. They are sent one at a
 * time, and recorded together. After a crash each of them may have arrived, so each keeps its key
 * and its bytes, and all are sent again in order.
 *
 * That is worth it only while a commit costs about as much as a send. So the stride grows from one
 * while turns are quick, and a turn that is overdue gives back what it has not begun to send. */

#include "eoio/deliver/delivery.h"

/* Sets the stride's clock. The time since the last call counts only if it was spent `sending`. */
void stride_tick(struct delivery *delivery, bool sending);

size_t stride_length(const struct delivery *delivery);
/* Whether the store's picture of a turn is too old, and has to be brought up to date. */
bool stride_is_overdue(const struct delivery *delivery, const struct turn *turn);
/* For a turn that has ended, or is overdue. */
void stride_learn(struct delivery *delivery, const struct turn *turn);

#endif
