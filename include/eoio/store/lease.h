#ifndef EOIO_STORE_LEASE_H
#define EOIO_STORE_LEASE_H

/* Which of the processes that share a database holds a job. Each has one keeper, whose thread
 * renews its leases, takes those that should be its own, and expels holders that have expired.
 *
 * 1. A lease only says who may raise the job's epoch. The epoch keeps a former holder from
 *    committing, whatever any clock does; see store.h.
 * 2. A holder's fence falls before its lease can expire: it counts a shorter time, from before the
 *    renewal was asked for.
 * 3. A lease that its holder has given up, or that has ended with its process on this machine, is
 *    free at once.
 *
 * One thread makes the calls on a lease. Any may use its fence. */

#include "eoio/base/fence.h"
#include "eoio/base/log.h"
#include "eoio/base/task.h"
#include "eoio/store/lease_board.h"
#include "eoio/store/store.h"

struct keeper;
struct lease;

/* Takes over `board` and `self`, and borrows the rest. Jobs spread only over those whose command is
 * "watch". It does nothing until a lease is asked for. */
struct keeper *keeper_new(struct lease_board *board, struct holder self, const struct world *world,
                          const struct log *log);
/* Once no lease is held: leaves the board, and frees the leases. Takes NULL. */
void keeper_free(struct keeper *keeper);

/* All of it is borrowed. */
struct lease_offer {
    const char *job;
    const char *fingerprint; /* Of the job file. */
    const struct log *log;
    /* May be NULL. When the job was last polled without the store's hearing of it. */
    int64_t (*polled)(const void *context);
    const void *context;
    const atomic_bool *stop; /* May be NULL. What the job's threads heed; see world_heed(). */
};

/* At any time, but for one job only once until it is withdrawn. */
struct lease *keeper_offer(struct keeper *keeper, struct lease_offer offer);
/* Releases it for good. The keeper borrows nothing of its offer any more. */
void lease_withdraw(struct lease *lease);

/* Waits for the job's turn to be held here. Fails only at a stop, with ERROR_STOPPED. */
bool lease_await(struct lease *lease, struct error *err);
/* Takes it if it is free. Otherwise ERROR_BUSY, or ERROR_STORE. */
bool lease_try(struct lease *lease, struct error *err);
/* After the run's last request and commit. With `offering`, lease_await() follows at once. */
void lease_release(struct lease *lease, bool offering);
/* After a run has failed: asks the board whether the lease had been taken away. */
bool lease_was_taken(struct lease *lease);

/* While it is held: `bell` rings when the run should end, for the fence, a stop or this: ... */
void lease_listen(struct lease *lease, struct bell *bell);
/* ... another process has so few jobs that it should have this one. */
bool lease_is_wanted(const struct lease *lease);
struct fence *lease_fence(struct lease *lease);
const struct holder *lease_self(const struct lease *lease);
/* The store's version after the last commit of this term. */
int64_t lease_last_commit(const struct lease *lease);

/* These two are for lease_lock.c, on any thread of the run. */
void lease_note_commit(struct lease *lease, int64_t version);
/* Inside a writing transaction: whether it is still held. */
bool lease_confirm(struct lease *lease, struct store *store);

#endif
