#ifndef EOIO_FLOW_PICKUP_H
#define EOIO_FLOW_PICKUP_H

/* Moves files from staging into the store: claim, read, commit, remove. A file that cannot be taken
 * is noted in the census; the calls fail only if staging or the store as a whole does. */

#include "eoio/flow/census.h"
#include "eoio/store/payloads.h"

#include <stdatomic.h>

struct pickup {
    struct census *census;
    struct fs *fs;
    struct payload_writer *writer;
    const atomic_bool *cancel;
    int64_t next_id; /* Reserved. */
    int64_t taken;
};

bool pickup_take(struct pickup *pickup, struct staged *files, size_t count, struct error *err);

#endif
