#ifndef EOIO_PICKUP_OWNER_H
#define EOIO_PICKUP_OWNER_H

/* The owner mark: a dot file in staging that tells a store whether it is the job's only one, and
 * the newest. It is named .eoio-owner-JOB-STORE-COUNT-NONCE; where listings hide dot files, it is
 * .eoio-owner/JOB-STORE-COUNT-NONCE, in a folder that can be listed.
 *
 * 1. A rename advances it, as a compare-and-swap: before work begins, about once a second while it
 *    goes on, and after it has ended.
 * 2. The store commits each name before asking for it. So a mark that the store does not know, and
 *    that is not one of its own earlier ones, was made by a copy or by another store.
 * 3. A store that has once seen such a mark does nothing more until a takeover.
 * 4. A promoted replica may know the mark, and lack the second of work that followed. So a shared
 *    store that has moved must also have been quiet, or mirrored, or have the version that its last
 *    holder has added to the mark's name, as ...-NONCEvVERSION, on losing the database.
 *
 * The poller's thread has the connection and makes the calls that take `err`. Delivery runs beside
 * it, and uses the rest. */

#include "eoio/core/claim.h"
#include "eoio/fs/fs.h"
#include "eoio/ledger/ledger.h"

#include <stdatomic.h>

enum ownership {
    OWNERSHIP_UNASKED,
    OWNERSHIP_OURS,
    OWNERSHIP_ASSUMED, /* There is no mark to go by, or none that can be advanced just now. */
    OWNERSHIP_UNKNOWN, /* It cannot be read, and the store may be a copy. */
    OWNERSHIP_LOST,
};

struct owner {
    struct ledger *ledger;
    struct fs *fs;
    bool moved;       /* See store_has_moved(). */
    bool exposed;     /* Its store is shared, and a commit does not wait for a replica. */
    atomic_bool open; /* See MARK_OWNER_OPEN. */
    char *current;    /* The mark as last seen. */
    int64_t rest;     /* Ticks before which a refused write is not tried again. */
    _Atomic enum ownership ownership;
    _Atomic int64_t advanced; /* Ticks. */
    _Atomic int64_t asked;    /* Since when work has been asking for an advance, or TIME_NEVER. */
};

/* Call owner_close() either way. */
bool owner_open(struct owner *owner, struct ledger *ledger, struct fs *fs, struct error *err);
void owner_close(struct owner *owner);

/* Judges the names of a listing that start with OWNER_MARK, and writes the mark if it is gone.
 * Another's mark is ERROR_STOPPED. */
bool owner_check(struct owner *owner, const struct texts *listed, struct error *err);
/* Advances the mark if that is due; with `ending`, if there has been any work since. */
bool owner_keep(struct owner *owner, bool ending, struct error *err);
/* Finds a time that the server's clock has reached, or 0. It adds its requests to `batch`, which
 * may be empty, and runs that. `folder` is one in staging that has just changed, or "". Only a lost
 * connection makes it fail, or the store before any is sent. */
bool owner_read_clock(struct owner *owner, const char *folder, struct fs_batch *batch,
                      int64_t *clock, struct error *err);
/* Inside a transaction: no work follows without an advance. */
void owner_note_quiet(const struct owner *owner, struct store *store);
/* Once the store has failed and all work has ended. `version` is that of the run's last commit. */
void owner_leave_word(struct owner *owner, struct fs *fs, int64_t version);
/* Tells it how an attempt to use staging has ended. */
void owner_note_trouble(struct owner *owner, const struct error *trouble);

/* Says that work is to be done, or has been. */
void owner_ask(struct owner *owner);
bool owner_is_due(const struct owner *owner);
/* Whether the store may act at all, ... */
bool owner_may_act(const struct owner *owner);
/* ... and whether a send need not wait for an advance. */
bool owner_may_send(const struct owner *owner);

/* Inside a transaction, for owner_seize() and `restore`: the next listing takes over what `former`
 * left in staging. */
void owner_inherit(struct store *store, const char *former);

/* What staging says of a store, for those who change nothing. */
struct owner_view {
    struct texts marks; /* The job's own, as paths in staging. */
    char *current;      /* The newest that is the store's, or NULL. */
    char *objection;    /* Against one that is not, or NULL. */
};

/* `store` is NULL for a job that has never run. Call owner_view_free() either way. */
bool owner_look(const struct settings *job, struct store *store, struct fs *fs,
                struct owner_view *view, struct error *err);
void owner_view_free(struct owner_view *view);
/* Inside a transaction: makes the marks in view the store's own. owner_check() then advances them
 * out of their former owner's reach. */
void owner_seize(struct store *store, const struct owner_view *view);

#endif
