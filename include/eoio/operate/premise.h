#ifndef EOIO_OPERATE_PREMISE_H
#define EOIO_OPERATE_PREMISE_H

/* The state on which a person has decided. Whatever shows such a state gives its version with it.
 * A decision that names a version is refused, in its own transaction, once there is another. A
 * version covers all that bears on the decision's effect, and nothing that ordinary work changes.
 */

#include "eoio/ledger/sequencer.h"
#include "eoio/operate/selection.h"

enum premise_kind {
    PREMISE_LETTER,  /* The entry `id`. */
    PREMISE_LETTERS, /* The rejected and exhausted ones that match `filter`. */
    PREMISE_GAP,     /* What `lane` of the target `view` waits for, and whether that is at hand. */
    PREMISE_HOLD,    /* Of `lane`, or of whole targets for NULL. */
    PREMISE_REFUSAL,
    PREMISE_RESENDS, /* Which have been asked for. */
};

/* Borrows all. */
struct premise {
    enum premise_kind kind;
    const char *seen; /* The version. */
    int64_t id;
    struct letter_filter filter;
    const char *lane; /* As typed. */
    const struct settings *view;
};

/* The version now, over the selection's targets. Call these two inside a transaction. They leave
 * the main target selected. */
struct version premise_version(const struct premise *premise, const struct selection *selection,
                               int64_t now);
/* ERROR_FAILED, and what has changed, unless that is the one seen. */
bool premise_holds(const struct premise *premise, const struct selection *selection, int64_t now,
                   struct error *err);

/* The same versions, for a lane of one target that has been looked at. */
struct version premise_of_gap(const struct outlook *outlook);
struct version premise_of_hold(const struct lane *lane);

#endif
