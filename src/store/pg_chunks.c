#include "eoio/store/store_engine.h"

#include "eoio/store/neighbours.h"
#include "eoio/store/pg_db.h"
#include "eoio/store/pg_job.h"
#include "eoio/store/pg_schema.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* Each connection's buffers grow to the largest row that passes, and stay so. */
    SLICE = 120 * 1024,
    ROW_WASTE = 2048, /* What a file leaves behind in the other tables. */
    MUCH_WASTE = 64 * CHUNK,
    PATIENCE = 3000,
    VACUUM_PATIENCE = 30000,
};

static void note_first(void *first, struct query *query)
{
    *(int64_t *)first = query_number(query, 0);
}

/* Never in the transaction on keys, whose failure would give the ids out again. */
static bool reserve(struct store *store, size_t count, int64_t *first, struct error *err)
{
    struct db *db = store_connect(store, &store->payloads);
    db_begin(db);
    db_run_each(db, note_first, first,
                "UPDATE counters SET next_id = next_id + ?1 RETURNING next_id - ?1", "i",
                (int64_t)count);
    return db_end(db, true, err);
}

/* An open transaction does the work, so that it needs no second connection, and is not taken for
 * a frozen one. It keeps any failure until its end. */
static bool report(struct store *store, struct db *db, struct error *err)
{
    if (db == &store->payloads)
        return db_report(db, err);
    return !db->failure.kind || error_copy(err, &db->failure);
}

static struct db *prepare(struct store *store, struct error *err)
{
    struct db *db = store->keys.writing ? &store->keys : store_connect(store, &store->payloads);
    return report(store, db, err) ? db : NULL;
}

/* A statement is copied twice on its way, so none gets much more than a chunk. */
static bool write_chunks(struct store *store, struct db *db, const struct gathering *gathering,
                         struct error *err)
{
    bool own = db == &store->payloads;
    if (own)
        db_begin(db);
    for (size_t first = 0, end = 0; first < gathering->count; first = end) {
        for (size_t size = 0; end < gathering->count && size < SLICE; end++)
            size += gathering->chunks[end].size;
        chunks_insert(db, gathering, first, end);
    }
    return own ? db_end(db, true, err) : report(store, db, err);
}

static size_t read_range(struct db *db, int64_t id, uint64_t offset, char *into, size_t size)
{
    struct query *query = db_query(
        db,
        "SELECT greatest(start, ?2), substr(bytes, CAST(greatest(?2 - start, 0) + 1 AS integer),"
        "  CAST(?3 - greatest(start, ?2) AS integer))"
        " FROM chunks WHERE entry = ?1 AND start > ?2 - ?4 AND start < ?3"
        " AND start + length(bytes) > ?2 ORDER BY start",
        "iiin", id, (int64_t)offset, (int64_t)(offset + size), CHUNK);
    size_t done = 0;
    while (db_row(db, query) && (uint64_t)query_number(query, 0) == offset + done) {
        size_t piece = 0;
        const void *bytes = query_bytes(query, 1, &piece);
        memcpy(into + done, bytes, piece);
        done += piece;
    }
    db_done(query);
    return done;
}

static bool read_chunks(const struct payload_reader *reader, uint64_t offset, char *into,
                        size_t size, size_t *done, struct error *err)
{
    struct store *store = reader->store;
    struct db *db = store->transaction.open ? &store->keys : store_connect(store, &store->payloads);
    struct neighbours *neighbours = store->pg_job->neighbours;
    *done = neighbours_find(neighbours, reader, into, size) ||
                    neighbours_fetch(neighbours, db, reader, into, size)
                ? size
                : 0;
    for (size_t got = 1; got && *done < size; *done += got)
        got = read_range(db, reader->id, offset + *done, into + *done, MIN(size - *done, CHUNK));
    return report(store, db, err);
}

/* Half of what has failed, so that smaller files and batches go on. */
static bool ran_full(struct store *store, const struct db *db, uint64_t tried)
{
    bool full = pg_db_ran_full(db);
    if (full)
        pg_pool_limit_room(store->pg_job->pool, tried / 2);
    return full;
}

static bool measure(struct store *store, struct payload_space *space, struct error *err)
{
    (void)err;
    space->presumed_room = pg_pool_room(store->pg_job->pool);
    return true;
}

/* The server finishes a statement whose client has gone, so `patience` may be 0. */
static void send_alone(struct pg_pool *pool, const char *sql, int64_t patience)
{
    struct pg_connection connection = {.patience = PATIENCE};
    pg_pool_connect(pool, &connection);
    pg_send_text(&connection, sql, (struct pg_taker){0});
    pg_push(&connection);
    connection.patience = patience;
    if (patience)
        pg_await(&connection);
    pg_close(&connection);
}

/* Autovacuum comes once a minute at best, which is gigabytes too late. On a `full` disk the next
 * write needs the room, and a vacuum itself needs the ballast's. */
static void vacuum(struct pg_pool *pool, bool full)
{
    if (full)
        send_alone(pool, "TRUNCATE ballast", PATIENCE);
    send_alone(pool,
               "VACUUM (SKIP_LOCKED) all_chunks, all_deliveries, all_staged, all_copies, all_lanes",
               full ? VACUUM_PATIENCE : 0);
    if (full)
        send_alone(pool, PG_FILL_BALLAST, PATIENCE);
}

static bool remove_doomed(struct store *store, struct error *err)
{
    struct pg_job *job = store->pg_job;
    struct db *db = store_connect(store, &store->payloads);
    db_begin(db);
    chunks_delete(store);
    neighbours_forget(job->neighbours);
    if (!db_end(db, true, err))
        return false;
    uint64_t waste = store->doomed_bytes + store->doomed_count * ROW_WASTE;
    uint64_t room = pg_pool_room(job->pool);
    if (pg_pool_add_waste(job->pool, waste, MIN(room, MUCH_WASTE)))
        vacuum(job->pool, room != UINT64_MAX);
    return true;
}

static bool doom_orphans(struct store *store, struct error *err)
{
    struct db *db = &store->keys;
    struct query *query =
        db_walk(db,
                "SELECT entry, CAST(sum(length(bytes)) AS bigint) FROM chunks"
                " WHERE NOT EXISTS (SELECT 1 FROM files WHERE id = entry) GROUP BY entry",
                "");
    while (db_row(db, query))
        store_doom(store, query_number(query, 0), (uint64_t)query_number(query, 1));
    return report(store, db, err);
}

const struct chunk_calls pg_chunks = {
    .head = UINT64_MAX,
    .chunk = SLICE,
    .gather = 2 * CHUNK - SLICE,
    .ahead = CHUNK - SLICE,
    .reserve = reserve,
    .prepare = prepare,
    .write = write_chunks,
    .read = read_chunks,
    .remove = remove_doomed,
    .doom_orphans = doom_orphans,
    .ran_full = ran_full,
    .measure = measure,
};
