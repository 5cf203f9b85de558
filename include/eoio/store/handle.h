#ifndef EOIO_STORE_HANDLE_H
#define EOIO_STORE_HANDLE_H

/* The inside of a store, for this folder alone. */

#include "eoio/store/db.h"
#include "eoio/store/store.h"

struct store {
    char *folder;
    char *id;
    struct db keys;
    struct db payloads;
    int run_lock;

    /* Payloads to delete. The first `doomed_committed` have lost their keys for good. */
    int64_t *doomed;
    size_t doomed_count;
    size_t doomed_committed;
    uint64_t doomed_bytes;
};

/* Marks a payload for deletion once the open transaction has committed. */
void store_doom(struct store *store, int64_t id, uint64_t size);

#endif
