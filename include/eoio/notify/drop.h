#ifndef EOIO_NOTIFY_DROP_H
#define EOIO_NOTIFY_DROP_H

#include "eoio/endpoint/fs.h"
#include "eoio/store/outbox.h"

/* Makes notices appear whole in a folder, in order, each in the place of an earlier one of its
 * name, unless that is another job's. Returns how many of the first are out; if that is not all,
 * `err` says why. */
size_t drop_notices(struct fs *fs, const char *folder, struct store *store,
                    const struct notices *notices, struct error *err);

#endif
