#ifndef EOIO_PICKUP_RELEASE_H
#define EOIO_PICKUP_RELEASE_H

/* What becomes of staged files once they are stored: they linger, and are then removed.
 *
 * SFTP has no removal on condition. So where size and time could not show a change, or the file
 * lies under its own name, it is read once more before it is removed. */

#include "eoio/fs/fs.h"
#include "eoio/pickup/owner.h"
#include "eoio/pickup/poll.h"

/* Inside a transaction: dates a stored file's note back by as long as the file had stood still at
 * `clock`; see owner_read_clock(). Without a clock, it borrows a detail that says so, ... */
void release_date(const struct poll *poll, const struct staged *file, int64_t clock,
                  struct staging_note *note);
/* ... and a later poll makes up for it, among the files that it has listed. */
bool release_date_late(struct poll *poll, struct owner *owner, const struct stageds *files,
                       struct error *err);

/* Removes the files' markers, and the files that are due, unless they have changed since. One that
 * cannot be removed is remembered, so that it is not taken again. */
bool release_files(struct poll *poll, struct fs *fs, struct staged **files, size_t count,
                   struct error *err);
/* Does so for what a listing has found spent, and removes its orphans. */
bool release_spent(struct poll *poll, struct fs *fs, struct error *err);

#endif
