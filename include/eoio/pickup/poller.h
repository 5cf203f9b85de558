#ifndef EOIO_PICKUP_POLLER_H
#define EOIO_PICKUP_POLLER_H

/* Drains staging into the store. One poll goes through these steps, in poller.c:
 *
 *   1. readers.h    Collect what has been read beside the polls.
 *   2. poll.h       Load the staging notes: what earlier polls saw and did.
 *   3. tree.h       List staging and its folders, ...
 *      owner.h      ... check that the owner mark is ours, ...
 *      folders.h    ... note the folders that could not be listed, ...
 *      missing.h    ... find the claims that were not listed, ...
 *      pairing.h    ... give markers to their files, ...
 *      listing.h    ... and sort out what is ready.
 *   4. screening.h  Hold back the names that are not to be believed.
 *   5. release.h    Remove the stored files that have lingered, and markers without a file.
 *   6. admission.h  Put the ready files in order, and cut batches that the store has room for.
 *   7. claiming.h   For each batch: look, note, claim, ...
 *      pickup.h     ... read, look again, commit, release.
 *      readers.h    A large or slow batch goes on beside the polls, from its reading on.
 *   8. shelf.h      Shelve the lingering claims, if there are many.
 *   9. poll.h       Save the notes, and mark the listing as complete for the lanes that wait. */

#include "eoio/ledger/ledger.h"
#include "eoio/pickup/owner.h"
#include "eoio/pickup/readers.h"

#include <stdatomic.h>

/* Start with the first four. One thread uses it at a time, but for its atomic fields. */
struct poller {
    struct ledger *ledger;
    struct fs *fs; /* While a reader has the first, this and the owner's are another. */
    struct owner *owner;
    struct bell *bell; /* To ring when it wants to poll ahead of its time. */
    atomic_bool cancel;
    atomic_bool found;        /* Files are about to be taken, ... */
    _Atomic uint64_t largest; /* ... of up to this size. */
    struct readers readers;
};

struct poll_report {
    int64_t taken;
    int64_t left;       /* Ready, and waiting for room or for their turn. */
    int64_t settles_at; /* When an unfinished file may have settled, or TIME_NEVER. */
    bool pending;       /* Work goes on beside the polls, and rings the bell when it has ended. */
    bool interrupted;   /* The connection was lost midway, or a file changed: look again. */
};

/* One pass. Trouble with staging is noted in the store; only the store makes the call fail. */
bool poller_poll(struct poller *poller, struct poll_report *report, struct error *err);
/* Cancels the work beside the polls, and waits for it. */
void poller_close(struct poller *poller);

#endif
