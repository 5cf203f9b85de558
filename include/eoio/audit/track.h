#ifndef EOIO_AUDIT_TRACK_H
#define EOIO_AUDIT_TRACK_H

/* How far the log has moved one lane: rules 1 to 3 of order.h. A move that breaks them fails, and
 * is made all the same. */

#include "eoio/base/error.h"
#include "eoio/base/json.h"
#include "eoio/core/position.h"

/* Start as {0}. */
struct track {
    bool started;
    struct position next;
    int64_t cycle; /* Of the last move. */
};

/* Uses up the positions `from` to `through`. */
bool track_move(struct track *track, const struct order_rules *rules, const struct position *from,
                const struct position *through, struct error *err);
bool track_reset(struct track *track, const struct position *next, struct error *err);
bool track_is_moved_by(const json_t *record);
/* Makes the move of such a record, whether that is right or not. */
void track_follow(struct track *track, const struct order_rules *rules, const json_t *record);
/* From a checkpoint's line about the lane. */
void track_restore(struct track *track, const json_t *line);

bool track_has_passed(const struct track *track, const struct position *position);
/* Also what lies below `first` where the lane has yet to begin. */
bool track_is_behind(const struct track *track, const struct order_rules *rules,
                     const struct position *position);
/* Whose turn it is, when the lowest position on offer is one that the lane has not passed. */
struct position track_due(const struct track *track, const struct order_rules *rules,
                          const struct position *offered);

#endif
