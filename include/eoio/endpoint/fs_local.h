#ifndef EOIO_ENDPOINT_FS_LOCAL_H
#define EOIO_ENDPOINT_FS_LOCAL_H

#include "eoio/endpoint/fs.h"

/* This machine's folders. It never follows a link at the end of a path, reads only plain files,
 * and renames without replacing where the file system can. */
struct fs *fs_local_new(void);

#endif
