#ifndef EOIO_AUDIT_PRUNE_H
#define EOIO_AUDIT_PRUNE_H

/* Moves the start of a store's log into a sealed file.
 *
 * 1. Only a log that is as it was written is pruned.
 * 2. The file is whole and durable under its name before a record goes, and replaces no other.
 * 3. One commit deletes the records, puts their checkpoint in their place, and logs the prune with
 *    the checkpoint's hash. So a crash leaves all or nothing, and at worst a file that the same
 *    command takes up again.
 * 4. What eoio reads from the log stays: the records of files that were not settled, the latest of
 *    each event in each lane, and a short hash of each delivery (see receipts_outlast()). */

#include "eoio/audit/seal.h"
#include "eoio/base/source.h"
#include "eoio/ledger/ledger.h"

struct prune {
    int64_t before;
    int64_t most;     /* No record after this one; 0 for no such limit. */
    const char *path; /* Of the file. */
    const char *key;  /* Signs its seal; may be NULL. */

    /* What goes: nothing while `seal.records` is 0. */
    int64_t first;
    struct seal seal;
    struct texts checkpoint;
    int64_t *kept;
    size_t kept_count;
};

void prune_free(struct prune *prune);

/* All steps, with the room given back. `ledger` is at the main target. */
bool prune_run(struct prune *prune, struct ledger *ledger, const struct decider *decider,
               struct error *err);

/* Its steps on the store. The first writes the file's bytes, and deletes nothing. The second is
 * ERROR_BUSY if the log has been pruned or replaced since. */
bool prune_write(struct prune *prune, struct ledger *ledger, const struct sink *sink,
                 struct error *err);
bool prune_commit(const struct prune *prune, struct ledger *ledger, const struct decider *decider,
                  struct error *err);

#endif
