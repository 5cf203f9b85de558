#include "eoio/store/store_engine.h"

#include "eoio/store/journal.h"
#include "eoio/store/neighbours.h"
#include "eoio/store/payload_files.h"
#include "eoio/store/sqlite_db.h"

#include <stdlib.h>
#include <sys/file.h>

enum {
    LARGE_PAYLOAD = 4 * CHUNK
};

/* Every write notes how far the keys had got. Never call with uncommitted audit records. */
static struct db *prepare(struct store *store, struct error *err)
{
    store_connect(store, &store->keys);
    store->progress = journal_length(store);
    return db_report(&store->keys, err) ? &store->payloads : NULL;
}

static void begin_prepared(struct store *store)
{
    db_begin(&store->payloads);
    db_run(&store->payloads, "UPDATE identity SET journal = ?1 WHERE journal < ?1", "i",
           store->progress);
}

static bool begin_writing(struct store *store, struct error *err)
{
    if (!prepare(store, err))
        return false;
    begin_prepared(store);
    return true;
}

static bool reserve(struct store *store, size_t count, int64_t *first, struct error *err)
{
    struct db *db = &store->payloads;
    if (!begin_writing(store, err))
        return false;
    *first = db_number(db, "SELECT next_id FROM identity", "");
    db_run(db, "UPDATE identity SET next_id = next_id + ?", "i", (int64_t)count);
    return db_end(db, true, err);
}

static bool write_chunks(struct store *store, struct db *db, const struct gathering *gathering,
                         struct error *err)
{
    begin_prepared(store);
    /* A large payload's pages would only fill the cache. But the old pages that change need room,
     * since to spill one costs two syncs of the journal. */
    if (gathering->count && gathering->chunks->start)
        db_script(db, "PRAGMA cache_size = -1024");
    chunks_insert(db, gathering, 0, gathering->count);
    return db_end(db, true, err);
}

static bool stamp(struct store *store, struct error *err)
{
    return begin_writing(store, err) && db_end(&store->payloads, true, err);
}

/* Reads as much as the chunk at `offset` holds: 0 bytes if there is none. */
static size_t read_chunk(struct db *db, int64_t id, uint64_t offset, char *into, size_t size)
{
    struct query *query = db_query(db,
                                   "SELECT rowid, start FROM chunks WHERE entry = ? AND start <= ?"
                                   " ORDER BY start DESC LIMIT 1",
                                   "ii", id, (int64_t)offset);
    if (!db_row(db, query))
        return 0;
    uint64_t skip = offset - (uint64_t)query_number(query, 1);
    sqlite3_blob *blob = NULL;
    int result =
        sqlite3_blob_open(db->sqlite, "main", "chunks", "bytes", query_number(query, 0), 0, &blob);
    uint64_t length = (uint64_t)sqlite3_blob_bytes(blob);
    if (length < skip + size)
        size = length > skip ? (size_t)(length - skip) : 0;
    if (result == SQLITE_OK && size)
        result = sqlite3_blob_read(blob, into, (int)size, (int)skip);
    if (result != SQLITE_OK)
        db_fail(db);
    sqlite3_blob_close(blob);
    db_done(query);
    return result == SQLITE_OK ? size : 0;
}

static bool read_chunks(const struct payload_reader *reader, uint64_t offset, char *into,
                        size_t size, size_t *done, struct error *err)
{
    struct store *store = reader->store;
    *done = size;
    if (neighbours_find(store->neighbours, reader, into, size))
        return true;
    struct db *db = store_connect(store, &store->payloads);
    db_lock(db, LOCK_SH);
    if (!neighbours_fetch(store->neighbours, db, reader, into, size))
        *done = 0;
    /* A large payload's pages would only fill the cache. */
    if (!offset && reader->source.size > LARGE_PAYLOAD)
        db_script(db, "PRAGMA cache_size = -512");
    for (size_t got = 1; got && *done < size; *done += got)
        got = read_chunk(db, reader->id, offset + *done, into + *done, size - *done);
    db_unlock(db);
    return db_report(db, err);
}

/* Shrinking goes page by page and moves what is stored into the holes, which is dear; so while most
 * of the file is in use, new payloads fill them. An empty file is cheapest written anew. */
static bool shrink(struct store *store, struct error *err)
{
    struct db *db = store_connect(store, &store->payloads);
    db_lock(db, LOCK_EX);
    if (db_number(db, "PRAGMA freelist_count", "") * 2 > db_number(db, "PRAGMA page_count", ""))
        db_script(db, db_number(db, "SELECT 1 FROM chunks", "")
                          ? "PRAGMA incremental_vacuum"
                          : "PRAGMA temp_store = MEMORY; VACUUM");
    return db_end(db, false, err);
}

static bool remove_doomed(struct store *store, struct error *err)
{
    if (!begin_writing(store, err))
        return false;
    chunks_delete(store);
    neighbours_forget(store->neighbours);
    /* Files go first: on a full disk, the commit needs their room. */
    bool removed = payload_files_remove(store->folder, store->doomed, store->doomed_count, err);
    return db_end(&store->payloads, true, err) && removed;
}

static bool doom_orphans(struct store *store, struct error *err)
{
    struct db *db = &store->payloads;
    db_lock(db, LOCK_SH);
    struct rows ids = {.types = "i"};
    struct query *query = db_query(db, "SELECT DISTINCT entry FROM chunks", "");
    while (db_row(db, query))
        rows_add(&ids, "i", query_number(query, 0));
    db_unlock(db);
    int64_t *files = NULL;
    size_t count = 0;
    bool listed = payload_files_list(store->folder, &files, &count, err);
    for (size_t i = 0; i < count; i++)
        rows_add(&ids, "i", files[i]);
    free(files);
    query = db_query(&store->keys,
                     "SELECT c0 FROM batch(?) WHERE NOT EXISTS (SELECT 1 FROM files WHERE id = c0)",
                     "r", &ids);
    while (db_row(&store->keys, query))
        store_doom(store, query_number(query, 0), 0);
    rows_free(&ids);
    return db_report(db, err) && listed;
}

static bool measure(struct store *store, struct payload_space *space, struct error *err)
{
    struct db *db = store_connect(store, &store->payloads);
    db_lock(db, LOCK_SH);
    uint64_t page = (uint64_t)db_number(db, "PRAGMA page_size", "");
    space->size = page * (uint64_t)db_number(db, "PRAGMA page_count", "");
    space->unused = page * (uint64_t)db_number(db, "PRAGMA freelist_count", "");
    return db_end(db, false, err);
}

const struct chunk_calls sqlite_chunks = {
    .head = PAYLOAD_HEAD,
    .chunk = CHUNK,
    .gather = 8 * CHUNK,
    /* The poller holds the lock much of the time, so each turn at it has to yield a lot. */
    .ahead = 4 * CHUNK,
    .reserve = reserve,
    .prepare = prepare,
    .write = write_chunks,
    .read = read_chunks,
    .remove = remove_doomed,
    .doom_orphans = doom_orphans,
    .stamp = stamp,
    .shrink = shrink,
    .measure = measure,
};
