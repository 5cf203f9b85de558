#ifndef EOIO_FLOW_RELEASE_H
#define EOIO_FLOW_RELEASE_H

#include "eoio/flow/census.h"

/* Removes stored files and their markers from staging, unless they have changed since. One that
 * cannot be removed is remembered, so that it is not taken again. */
bool release_files(struct census *census, struct fs *fs, struct staged **files, size_t count,
                   struct error *err);

#endif
