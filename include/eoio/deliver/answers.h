#ifndef EOIO_DELIVER_ANSWERS_H
#define EOIO_DELIVER_ANSWERS_H

/* What a process knows of its sends, and its store has not taken yet. Where only the answer tells
 * what became of a send, a store that fails would leave it in doubt. So the answer is kept beyond
 * the run, for the same process's next one to record. A send that never left has an answer too. */

#include "eoio/deliver/delivery.h"

/* Those of one target. Start as {0}. */
struct answers {
    struct answer *items;
    size_t count;
};

/* For a turn that will send no more, and is not busy. What the target has shown must be synced. */
void answers_keep(struct delivery *delivery, const struct turn *turn);
/* Inside a transaction, before any turn: records those whose sends the store still calls prepared.
 */
void answers_record(struct delivery *delivery);
void answers_forget(struct answers *answers);

#endif
