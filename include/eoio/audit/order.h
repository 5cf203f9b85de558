#ifndef EOIO_AUDIT_ORDER_H
#define EOIO_AUDIT_ORDER_H

/* Replays what one target's records say of entries and lanes. It shares no logic with core/lane.c
 * on purpose, so that it can catch that code's faults.
 *
 * 1. A lane starts at `first` (anywhere under `lowest`; at 0 too if `first` is 1), and so does each
 *    later period. Only a decision, or a change of `first` since it came, lets a file lie below.
 * 2. Each `delivered`, `passed` and `skipped` takes up exactly where the last one ended. Under
 *    `gaps = ignore`, positions only have to ascend.
 * 3. A `reset` starts a later cycle. So does `restated`, at the number where the lane stood.
 * 4. An entry is delivered once, after it was received, with the place and bytes it came with.
 * 5. A delivery behind its lane is marked as out of order, and follows a decision.
 * 6. A resend is asked for by a person, of a delivery that was archived. It happens once, moves no
 *    lane, and keeps the order of its request unless a person decides otherwise.
 * 7. A further target is given its lanes' places only as it joins, and never an earlier one than it
 *    had. It does nothing after it has left. */

#include "eoio/audit/sieve.h"
#include "eoio/audit/verdict.h"
#include "eoio/core/position.h"

struct order_check;

/* Keeps the counts of `verdict` up to date. Borrows it and `archived`, which targets may share.
 * Until its own `config` record it has the rules of `main`, which is NULL for the main target. */
struct order_check *order_check_new(struct verdict *verdict, struct sieve *archived,
                                    const struct order_check *main);
void order_check_free(struct order_check *check);

/* Fails with the rule that the record breaks. It counts as having happened all the same, so that
 * one fault does not bring a train of others. */
bool order_check_record(struct order_check *check, const json_t *record, struct error *err);

/* Appends to a checkpoint all that it knows of the target. order_check_record() takes it back. */
void order_check_save(const struct order_check *check, const char *target, json_t *checkpoint);

/* Lanes that have a place, and entries that are not settled. */
struct order_counts {
    int64_t lanes;
    int64_t waiting;
};

/* These say where the records so far leave the target; a NULL `check` is one without any. */
bool order_check_has_left(const struct order_check *check);
struct order_counts order_check_counts(const struct order_check *check);
/* Both add what they find to `found`. `lane` is spelled as in a record. */
bool order_check_has_lane(const struct order_check *check, const char *lane,
                          const struct position *next, struct order_counts *found);
bool order_check_has_entry(const struct order_check *check, const json_t *received,
                           struct order_counts *found);
/* True too for any delivery from the time of pruned records. */
bool order_check_has_archived(const struct order_check *check, const json_t *delivered);

#endif
