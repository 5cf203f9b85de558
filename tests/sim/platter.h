#ifndef EOIO_SIM_PLATTER_H
#define EOIO_SIM_PLATTER_H

/* One file of the simulated disk: what a reader sees, and what a power cut would leave. */

#include "eoio/base/buffer.h"
#include "sim/dice.h"

struct extent {
    size_t from;
    size_t to;
};

/* Start as {0}. */
struct platter {
    bool exists;
    bool named;    /* The name on the disk leads to `durable`. */
    bool relinked; /* It was created or deleted since its folder was synced. */
    bool cut;      /* It was truncated since its last sync, ... */
    size_t cut_to; /* ... to this size at the least. */
    struct buffer cached;
    struct buffer durable;
    struct buffer former; /* While `relinked`: the file that the name on the disk leads to. */
    struct extent *unsynced;
    size_t unsynced_count;
};

void platter_create(struct platter *platter);
void platter_delete(struct platter *platter);
void platter_write(struct platter *platter, size_t offset, const void *bytes, size_t size);
void platter_resize(struct platter *platter, size_t size);

void platter_sync(struct platter *platter);
void platter_sync_name(struct platter *platter);
bool platter_is_synced(const struct platter *platter);
void platter_lose_power(struct platter *platter, struct dice *dice);

struct platter platter_copy(const struct platter *platter);
void platter_free(struct platter *platter);

#endif
