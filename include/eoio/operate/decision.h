#ifndef EOIO_OPERATE_DECISION_H
#define EOIO_OPERATE_DECISION_H

/* The transaction in which a person's decision is carried out, by the ordering rules in force. */

#include "eoio/core/lane.h"
#include "eoio/operate/decide.h"
#include "eoio/operate/selection.h"
#include "eoio/store/store.h"

/* Must not move between its beginning and its end. */
struct decision {
    struct ledger ledger;
    struct order_rules rules;
    const struct decider *decider;
    struct selection selection;
    const struct settings *turn; /* Whose it is in decision_next_target(). */
    struct error refusal;        /* Why no decision can be made, which its end tells. */
};

/* The ledger starts at the main target. Targets that are new in the job file join, unless a run is
 * at work, which would give them no files; until then no decision covers them. It is false if
 * the desk's premise no longer holds, which the end then tells. */
bool decision_begin(struct decision *decision, const struct desk *desk);
/* Moves the ledger to each target of the decision in turn. After the last it is false, and the
 * ledger is back at the main one. */
bool decision_next_target(struct decision *decision);
/* Where the job has several, says that the ledger's target is the cause of `err`. Returns false. */
bool decision_blame_target(const struct decision *decision, struct error *err);
/* Commits if `ok`. Otherwise `err` says why not, and stays unless the store had failed. */
bool decision_end(struct decision *decision, bool ok, struct error *err);
/* Loads the lane that a person means, which is new to a target that has had no file of it. Free its
 * name either way. */
bool decision_find_lane(struct decision *decision, const char *typed, struct lane *lane,
                        struct error *err);

/* Puts a lane at another place, in a new cycle: for a sender that counts anew, or to bring the lane
 * back after a wild number or date. `next` is the request's place, without its cycle. */
bool reset_lane(struct decision *decision, struct lane *lane, struct position next,
                const struct reset *request, struct error *err);

/* The stored name of the lane that a person means, who may use any letter case, and may spell a
 * byte that is not UTF-8 as listings do: \xNN. A lane of exactly the typed name comes first.
 * Call inside a transaction, and free the result. */
char *lane_name_meant(struct store *store, const char *typed);

#endif
