#ifndef EOIO_FS_FENCED_H
#define EOIO_FS_FENCED_H

/* A file system behind a fence. Once that has fallen it is like one whose connection is lost:
 * nothing more is asked, and every item is ERROR_UNREACHABLE. Only temporary files whose upload was
 * under way are removed again. Names that are not eoio's own are removed under a watchdog. */

#include "eoio/base/fence.h"
#include "eoio/fs/fs.h"

/* Takes over `fs`, and borrows `fence`. */
struct fs *fs_fenced(struct fs *fs, struct fence *fence);
/* Frees only the fence's part, and gives back what it had taken over. */
struct fs *fs_unfenced(struct fs *fenced);

#endif
