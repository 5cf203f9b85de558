#ifndef EOIO_AUDIT_REPLAY_H
#define EOIO_AUDIT_REPLAY_H

/* Hands each record to the order check of its target, and follows the staged files that have no
 * place yet: each must enter a lane with the bytes that were stored, or leave by a decision or a
 * correction. */

#include "eoio/audit/order.h"

struct replay;

/* Keeps the counts of `verdict` up to date, and heeds its `only`. */
struct replay *replay_new(struct verdict *verdict);
void replay_free(struct replay *replay);

/* Fails as order_check_record() does, and says what the record is about. */
bool replay_record(struct replay *replay, const json_t *record, struct error *err);

/* Of a target as the store calls it, which is NULL for the main one. NULL if it has no records. */
const struct order_check *replay_order(const struct replay *replay, const char *target);
/* Whether the record's entry is stored with its bytes, and still without a place. */
bool replay_has_unsorted(const struct replay *replay, const json_t *record);
size_t replay_unsorted_count(const struct replay *replay);

/* Appends all that it knows to a checkpoint, whose lines replay_record() takes like records. */
void replay_save(const struct replay *replay, json_t *checkpoint);

#endif
