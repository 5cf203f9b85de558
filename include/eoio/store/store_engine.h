#ifndef EOIO_STORE_STORE_ENGINE_H
#define EOIO_STORE_STORE_ENGINE_H

/* Where the engines differ above db.h: how a store is found, and how it keeps its payloads. The
 * calls for payloads stand outside the transactions on keys, but may be made during one. */

#include "eoio/store/handle.h"
#include "eoio/store/payloads.h"

enum {
    CHUNK = 1024 * 1024 /* No engine writes a larger one. */
};

struct chunk {
    int64_t id;
    uint64_t start;
    size_t at; /* In the gathering's bytes. */
    size_t size;
};

struct gathering {
    struct buffer bytes;
    struct chunk *chunks;
    size_t count;
};

struct chunk_calls {
    uint64_t head; /* What a payload has past this lies in a file; see payload_files.h. */
    size_t chunk;  /* The largest that it writes. */
    size_t gather; /* So many bytes are worth a commit, ... */
    size_t ahead;  /* ... and so many a read. */

    bool (*reserve)(struct store *store, size_t count, int64_t *first, struct error *err);
    /* Gives the db for the next write(), or NULL. If that is store->payloads, the write may run
     * beside the handle's other calls, and commits. Otherwise it joins the open transaction. */
    struct db *(*prepare)(struct store *store, struct error *err);
    bool (*write)(struct store *store, struct db *db, const struct gathering *gathering,
                  struct error *err);
    /* Sets *done to less than `size` where the chunks end. */
    bool (*read)(const struct payload_reader *reader, uint64_t offset, char *into, size_t size,
                 size_t *done, struct error *err);
    /* Deletes what is doomed. */
    bool (*remove)(struct store *store, struct error *err);
    /* In a writing transaction: dooms all that has no file. */
    bool (*doom_orphans)(struct store *store, struct error *err);

    /* The rest may be NULL. */
    /* After a write() has failed, `tried` bytes into a batch: whether the disk was full. */
    bool (*ran_full)(struct store *store, const struct db *db, uint64_t tried);
    bool (*stamp)(struct store *store, struct error *err);
    bool (*shrink)(struct store *store, struct error *err);
    bool (*measure)(struct store *store, struct payload_space *space, struct error *err);
};

struct store_engine {
    /* Opens both dbs, also after a rest, and sets the store's id. With a `world`, makes the store
     * if there is none. */
    bool (*open)(struct store *store, const struct world *world, bool *created, struct error *err);
    bool (*has_news)(struct store *store, uint64_t *seen);
    /* Text that changes when the store is copied or restored. The caller frees it. */
    char *(*place)(struct store *store);
    bool (*shrink_log)(struct store *store, struct error *err); /* See journal_shrink(). */
    const struct chunk_calls *chunks;
};

extern const struct store_engine sqlite_store;
extern const struct store_engine pg_store;
extern const struct chunk_calls sqlite_chunks;
extern const struct chunk_calls pg_chunks;

/* Adds those from `first` to before `end` to the table `chunks`. */
void chunks_insert(struct db *db, const struct gathering *gathering, size_t first, size_t end);
/* Deletes those of the doomed payloads from it. */
void chunks_delete(struct store *store);

#endif
