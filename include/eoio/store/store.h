#ifndef EOIO_STORE_STORE_H
#define EOIO_STORE_STORE_H

/* A job's keys, which are the truth, and its payloads. On SQLite they are keys.db and payloads.db,
 * and on PostgreSQL rows of tables that jobs share.
 *
 * 1. A payload is durable before its key, and is deleted only after its key.
 * 2. Keys and payloads belong together. On SQLite both carry one store id, and each remembers how
 *    far the other had got: a foreign, older or missing half is refused before anything is touched.
 *    For PostgreSQL, see pg_job.h.
 * 3. An id is never used twice.
 * 4. Writers of the keys queue on one lock. On SQLite those of the payloads have one too, which is
 *    taken second.
 * 5. Each run raises the epoch, and each of its writing transactions checks it first.
 * 6. A change of an entry names the state in which it was read, and fails if that is gone.
 * 7. A payload stays for as long as its file has a user: a delivery or a hold.
 *
 * The calls of this folder that take no `err` belong between store_begin() or store_view() and
 * store_end(). The first failure is kept, later calls then do nothing and find nothing, and
 * store_end() reports it. So act on nothing that was read until store_end() has succeeded.
 *
 * One thread uses a handle at a time; any number of handles and processes may share a store. */

#include "eoio/base/error.h"
#include "eoio/base/text.h"
#include "eoio/base/world.h"
#include "eoio/store/location.h"

struct store;

/* Migrates a store of an earlier format, unless a run has it, which is ERROR_BUSY. ERROR_NOT_FOUND
 * if there is no store yet, and ERROR_STORE for all else. */
struct store *store_open(struct location location, const char *job, struct error *err);
/* Leaves its format as it is, so it only serves backup_write(). */
struct store *store_open_backup(struct location location, const char *job, struct error *err);
/* Whether that has left it in an earlier format. */
bool store_awaits_migration(const struct store *store);
/* Makes the store if there is none, and sets *created if it did. */
struct store *store_create(struct location location, const char *job, const struct world *world,
                           bool *created, struct error *err);
/* One more handle, for another thread. It connects when it is first used. */
struct store *store_another(const struct store *store);
/* Between transactions: closes the handle's files until its next use. It keeps the run lock. */
void store_rest(struct store *store);
/* Takes NULL. */
void store_close(struct store *store);

/* Whether it is on PostgreSQL, where other hosts reach it too. */
bool store_is_shared(const struct store *store);
/* Twelve hex digits. */
const char *store_id(const struct store *store);

/* Starts a transaction that may write. */
void store_begin(struct store *store);
/* Starts one that only reads, sees one moment, and holds nobody up. */
void store_view(struct store *store);
/* Commits. When it returns true, all is durable; when false, all or nothing is. */
bool store_end(struct store *store, struct error *err);
/* Ends the transaction with nothing written. Fails only if something in it had failed. */
bool store_abandon(struct store *store, struct error *err);
/* Whether anything may have been committed, by any handle, since the last call with this `seen`,
 * which starts as 0. It costs no query, and works on a handle that rests. */
bool store_has_news(struct store *store, uint64_t *seen);
/* After store_end() of a writing transaction: all up to that commit is no news any more. */
void store_hear_own_news(const struct store *store, uint64_t *seen);
/* Whether a failure is being kept; for loops that would not end otherwise. */
bool store_failed(const struct store *store);

/* From here on, also in later transactions, the handle sees the deliveries, lanes, receipts and
 * marks of this target. A new one is added, or in a view is empty. At first it sees those of NULL,
 * the job's main target, to which it may also return between transactions. */
void store_select_target(struct store *store, const char *name);

/* The names of all that were ever added. */
struct texts store_further_targets(struct store *store);

/* Whether the folder was copied or restored since store_settle_in(). A snapshot of its whole disk
 * does not show. */
bool store_has_moved(struct store *store);
void store_settle_in(struct store *store);

/* Takes the run lock until store_close(); the next commit raises the epoch. ERROR_BUSY if another
 * holds it. */
bool store_lock_run(struct store *store, struct error *err);
/* Whether a run holds it, found out without taking it. */
bool store_is_running(struct store *store);

#endif
