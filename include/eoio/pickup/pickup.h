#ifndef EOIO_PICKUP_PICKUP_H
#define EOIO_PICKUP_PICKUP_H

/* Moves files from staging into the store: note, claim, read, commit, release. A file that cannot
 * be taken is noted in the poll; the calls fail only if staging or the store as a whole does.
 *
 * 1. The store knows a claim's name before it is asked for, and until its file is stored or known
 *    to be where it was. So no claim is stranded, and no file vanishes unnoticed.
 * 2. A file that was read to its end is thrown away only if it is known to be still there. */

#include "eoio/fs/fs.h"
#include "eoio/pickup/owner.h"
#include "eoio/pickup/poll.h"
#include "eoio/store/payloads.h"

#include <stdatomic.h>

/* What reading does to a staged file. Stored as these numbers. Unless it is known to leave the
 * file there, files are taken one at a time. */
enum reading {
    READING_UNKNOWN = 0,
    READING_LEAVES = 1,
    READING_CONSUMES = 2, /* A mailbox. */
};

/* The detail of a file that kept others waiting. */
#define PICKUP_TOO_SLOW "it comes in slowly, and is read again by itself"

/* Start with the first two. Each batch has a copy, with the next five filled in. */
struct pickup {
    const atomic_bool *cancel;
    struct owner *owner;

    struct poll *poll;
    struct fs *fs;
    struct payload_writer *writer;
    uint64_t room;    /* On the disk of the store. */
    bool holds_polls; /* They wait for it however long it takes, and its files can be read again. */

    int64_t next_id; /* Reserved. */
    int64_t taken;
    struct staged **leaving; /* Stored, and due for their release. */
    size_t leaving_count;
    bool left; /* A file was given up. */
    enum reading reading;
    bool misleads;  /* A mailbox has denied having a file that it lists. */
    bool wary;      /* It may remove files some time after they were opened. */
    bool no_claims; /* See MARK_NO_CLAIMS. */
};

/* A batch on its way in. */
struct group;

/* Gets ready for the poll's ready files. */
bool pickup_begin(struct pickup *pickup, const struct poll *poll, struct error *err);
/* Looks, notes and claims, on the poller's thread. The arguments must last until ... */
struct group *pickup_claim(struct pickup *pickup, struct stageds *files, struct error *err);
/* ... the first of these has read, committed and freed the group, and the second has released its
 * files. Call both, on any thread, whether `err` is set or not. */
void pickup_read(struct group *group);
void pickup_release(struct pickup *copy, struct error *err);
/* Takes in what a batch's copy has done, and has found out about the server. */
void pickup_learn(struct pickup *pickup, const struct pickup *copy);

#endif
