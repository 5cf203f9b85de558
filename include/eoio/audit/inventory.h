#ifndef EOIO_AUDIT_INVENTORY_H
#define EOIO_AUDIT_INVENTORY_H

/* Holds what a store shows beside its log against where that log ends: each target's lanes, its
 * queue and dead letters, and its archive; and the files that are not sorted yet. */

#include "eoio/audit/replay.h"
#include "eoio/store/store.h"

/* Inside the view in which `replay` has read the store's log. Fails with the first difference.
 * `only` is one target as users call it, or NULL for all. */
bool inventory_check(struct store *store, const struct replay *replay, const char *only,
                     struct error *err);

#endif
