#ifndef EOIO_PICKUP_FOLDERS_H
#define EOIO_PICKUP_FOLDERS_H

/* What the store knows of the folders in staging, where the pattern has any.
 *
 * 1. A folder is unlisted if it cannot be listed, or has gone although it is a lane's home or had a
 *    claim in the making. Its note stands for every number of the lanes that it could hold.
 * 2. Nothing in or below it is taken, looked for or forgotten meanwhile.
 * 3. A takeover reaches it when it is listed again.
 * 4. A folder that has given no file yet may be a home under another name. It is unlisted while
 *    one has gone, and a file in it that is like one which was stored in place needs a person. */

#include "eoio/pickup/poll.h"

/* How the detail of one that has gone begins. */
#define FOLDERS_GONE "it has gone"

/* As one listing finds them. The unlisted ones go into the poll, ... */
struct folders {
    struct poll *poll;
    struct texts names; /* ... and are these. */
    bool taken_over;    /* Since the last listing. */
    struct table listed;
    struct table doubted; /* They have been unlisted since a takeover. */
    struct table given_up;
    struct table in_place; /* The names of stored files that are no claims, by their looks. */
};

void folders_open(struct folders *folders, struct poll *poll, bool taken_over);
/* See struct tree_visitor. */
void folders_see(struct folders *folders, const char *folder, const char *trouble);
/* After the listing, which found `files`: finds those that have gone, and notes all that are
 * unlisted. */
bool folders_conclude(struct folders *folders, const struct stageds *files, struct error *err);
/* Leaves a file that may be a stored one in a renamed or copied folder. Returns whether it has. */
bool folders_leave_double(struct folders *folders, const struct staged *file);
/* Whether the former owner of staging may have been the last to see this name, ... */
bool folders_inherit(const struct folders *folders, const char *name);
/* ... or any that has been listed. */
bool folders_inherit_any(const struct folders *folders);
void folders_free(struct folders *folders);

/* Inside a transaction: the home of this file is to stay. */
void folders_remember(struct ledger *ledger, const char *name);
/* An object store has a folder only while it has files. So the homes that have gone with the
 * removal of these `names` are not missed, unless one of those `staying` lay there. */
bool folders_forget_emptied(struct poll *poll, struct fs *fs, const struct texts *names,
                            const struct texts *staying, struct error *err);

#endif
