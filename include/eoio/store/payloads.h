#ifndef EOIO_STORE_PAYLOADS_H
#define EOIO_STORE_PAYLOADS_H

/* The bytes. These calls stand outside the transactions on keys. */

#include "eoio/base/digest.h"
#include "eoio/base/source.h"
#include "eoio/store/store.h"

#include <stdatomic.h>

/* Takes new payloads, which may come interleaved, in bounded memory. Between an add and the next
 * flush, nothing else may use the handle's payloads. */
struct payload_writer;

struct payload_writer *payload_writer_new(struct store *store);
/* Reserves `count` ids in a row and gives the first. A run and an operator never get the same. */
bool payload_writer_reserve(struct payload_writer *writer, size_t count, int64_t *first,
                            struct error *err);
bool payload_writer_add(struct payload_writer *writer, int64_t id, uint64_t offset,
                        const void *bytes, size_t size, struct error *err);
/* When this returns true, all that was added is durable. */
bool payload_writer_flush(struct payload_writer *writer, struct error *err);
/* After a failure: true if that was a full disk whose room could not be known beforehand. All since
 * the last flush is then dropped, and the writer works again. Discard those payloads. */
bool payload_writer_recover(struct payload_writer *writer);
void payload_writer_free(struct payload_writer *writer);

/* Call between committing new keys and letting go of the originals: from then on an older keys.db
 * is known as one, and cannot pass these payloads off as orphans. */
bool payloads_stamp(struct store *store, struct error *err);

/* Reads one payload and proves its hash on the way: damage is ERROR_INVALID. */
struct payload_reader {
    struct source source;
    struct store *store;
    int64_t id;
    struct digest expected;
    struct digester *digester;
    uint64_t hashed;
    struct buffer ahead;
    size_t ahead_used;
    bool past_chunks; /* The rest is in a file of its own, ... */
    int file;         /* ... which is open. */
    bool compares;    /* Set it if the hash is another file's. */
    bool last;        /* Set it if, all being well, nobody reads the payload after this. */
    /* For a payload that is still being written: is called where bytes are missing, and clears
     * `err` if they are worth another look. May be NULL. */
    bool (*await)(void *context, struct error *err);
    void *await_context;
};

/* The reader must not move afterwards. */
void payload_reader_open(struct payload_reader *reader, struct store *store, int64_t id,
                         uint64_t size, const struct digest *sha256);
/* Reads it all, unless a stop or `cancel` comes first. */
bool payload_reader_prove(struct payload_reader *reader, const atomic_bool *cancel,
                          struct error *err);
void payload_reader_close(struct payload_reader *reader);

/* Marks a payload that never got a key for deletion. */
void payloads_discard(struct store *store, int64_t id, uint64_t size);
/* Deletes all that is marked, and keeps the space. */
bool payloads_delete(struct store *store, struct error *err);
/* Deletes what is marked, if that is much or `all` is set. With `all`, gives the space back too. */
bool payloads_tidy(struct store *store, bool all, struct error *err);
/* Deletes payloads that nothing refers to. Only for the holder of the run lock, between polls. */
bool payloads_sweep(struct store *store, struct error *err);

/* In bytes: the file of the payloads, and the holes in it that new ones fill first. Both are 0
 * on PostgreSQL. */
struct payload_space {
    uint64_t size;
    uint64_t unused;
    uint64_t presumed_room; /* On PostgreSQL alone; see pg_pool_room(). */
};

bool payloads_measure(struct store *store, struct payload_space *space, struct error *err);

#endif
