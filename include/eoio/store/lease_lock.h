#ifndef EOIO_STORE_LEASE_LOCK_H
#define EOIO_STORE_LEASE_LOCK_H

/* What keeps two runs of a job apart: the run lock of a folder, or a lease, and behind either the
 * epoch. It also has store.h's store_lock_run() and store_is_running(). */

#include "eoio/store/lease.h"

/* In place of store_lock_run(), for a lease that is held and outlasts the handle. The next commit
 * raises the epoch, if it still is. */
void store_hold(struct store *store, struct lease *lease);
/* Whether the handle serves such a run. */
bool store_is_leased(const struct store *store);

/* These two are for a shared store, inside a transaction. Whether a commit waits for a replica. */
bool store_is_mirrored(struct store *store);
/* Its version; after a move, the one that it had then. See lease_last_commit(). */
int64_t store_proven_version(struct store *store);

/* For store.c: at the start of a writing transaction, after its commit, and at the close. */
void lease_lock_check(struct store *store);
void lease_lock_committed(struct store *store);
void lease_lock_close(struct store *store);

#endif
