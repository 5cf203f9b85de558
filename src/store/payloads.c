#include "eoio/store/payloads.h"

#include "eoio/base/memory.h"
#include "eoio/store/handle.h"
#include "eoio/store/journal.h"
#include "eoio/store/payload_files.h"
#include "eoio/store/sqlite_db.h"

#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>

enum {
    CHUNK = 1024 * 1024,
    /* Bytes are gathered first, so that the lock is never held while waiting for a network. All
     * the writers of a process share this much, twice over. */
    GATHER = 8 * CHUNK,
    TIDY_COUNT = 4096,
    TIDY_BYTES = 256 * CHUNK,
};

struct chunk {
    int64_t id;
    uint64_t start;
    size_t at; /* In the writer's buffer. */
    size_t size;
};

struct gathering {
    struct buffer bytes;
    struct chunk *chunks;
    size_t count;
};

/* While one gathering fills, another thread writes the one before it, and has payloads.db. */
struct payload_writer {
    struct store *store;
    struct gathering filling;
    struct gathering full;
    struct payload_files *files;
    int64_t journal;
    void *task;
    bool sharing;
    struct error failure;      /* That thread's. */
    struct error file_failure; /* Either is for good, since some payload then has a hole. */
};

/* Those that have taken more than a chunk since their last flush. */
static atomic_size_t sharers;

static void set_sharing(struct payload_writer *writer, bool sharing)
{
    sharers += (size_t)sharing - writer->sharing;
    writer->sharing = sharing;
}

static size_t share(void)
{
    size_t count = sharers;
    return count > GATHER / CHUNK ? CHUNK : GATHER / (count ? count : 1);
}

/* Every write notes how far the keys had got. Never call with uncommitted audit records. */
static bool read_progress(struct store *store, int64_t *journal, struct error *err)
{
    store_connect(store, &store->keys);
    *journal = journal_length(store);
    return db_report(&store->keys, err);
}

static void begin_at(struct db *db, int64_t journal)
{
    db_begin(db);
    db_run(db, "UPDATE identity SET journal = ?1 WHERE journal < ?1", "i", journal);
}

static bool begin_writing(struct store *store, struct error *err)
{
    int64_t journal = 0;
    if (!read_progress(store, &journal, err))
        return false;
    begin_at(&store->payloads, journal);
    return true;
}

struct payload_writer *payload_writer_new(struct store *store)
{
    struct payload_writer *writer = memory_new(1, sizeof *writer);
    writer->store = store;
    writer->files = payload_files_new(store->folder);
    return writer;
}

bool payload_writer_reserve(struct payload_writer *writer, size_t count, int64_t *first,
                            struct error *err)
{
    struct db *db = &writer->store->payloads;
    if (!begin_writing(writer->store, err))
        return false;
    *first = db_number(db, "SELECT next_id FROM identity", "");
    db_run(db, "UPDATE identity SET next_id = next_id + ?", "i", (int64_t)count);
    return db_end(db, true, err);
}

static void write_full(void *argument)
{
    struct payload_writer *writer = argument;
    struct gathering *full = &writer->full;
    struct db *db = &writer->store->payloads;
    begin_at(db, writer->journal);
    /* A large payload's pages would only fill the cache. But the old pages that change need room,
     * since to spill one costs two syncs of the journal. */
    if (full->count && full->chunks->start)
        db_script(db, "PRAGMA cache_size = -1024");
    struct rows rows = {.types = "iis", .texts = full->bytes};
    for (const struct chunk *chunk = full->chunks; chunk < full->chunks + full->count; chunk++)
        rows_add(&rows, "iis", chunk->id, (int64_t)chunk->start, chunk->at, chunk->size);
    db_run(db, "INSERT INTO chunks SELECT c0, c1, c2 FROM batch(?)", "r", &rows);
    free(rows.values);
    db_end(db, true, &writer->failure);
    full->count = 0;
    if (full->bytes.size > share())
        buffer_free(&full->bytes);
    else
        buffer_cut(&full->bytes, 0);
}

static bool is_sound(struct payload_writer *writer, struct error *err)
{
    if (writer->task)
        world_real.join(&world_real, writer->task);
    writer->task = NULL;
    return !writer->failure.kind || error_copy(err, &writer->failure);
}

static bool hand_over(struct payload_writer *writer, struct error *err)
{
    if (!is_sound(writer, err) || !read_progress(writer->store, &writer->journal, err))
        return false;
    struct gathering empty = writer->full;
    writer->full = writer->filling;
    writer->filling = empty;
    return true;
}

static bool gather(struct payload_writer *writer, int64_t id, uint64_t offset, const void *bytes,
                   size_t size, struct error *err)
{
    struct gathering *filling = &writer->filling;
    if (filling->bytes.size + size > CHUNK)
        set_sharing(writer, true);
    if (filling->bytes.size + size > share()) {
        if (!hand_over(writer, err))
            return false;
        writer->task = world_real.spawn(&world_real, write_full, writer);
    }
    struct chunk *last = filling->count ? &filling->chunks[filling->count - 1] : NULL;
    if (last && last->id == id && last->size + size <= CHUNK) {
        last->size += size;
    } else if (size) {
        filling->chunks = memory_grow(filling->chunks, filling->count, sizeof *filling->chunks);
        filling->chunks[filling->count++] = (struct chunk){id, offset, filling->bytes.size, size};
    }
    buffer_add(&filling->bytes, bytes, size);
    return true;
}

bool payload_writer_add(struct payload_writer *writer, int64_t id, uint64_t offset,
                        const void *bytes, size_t size, struct error *err)
{
    size_t head = offset < PAYLOAD_HEAD ? MIN(size, (size_t)(PAYLOAD_HEAD - offset)) : 0;
    if (head && !gather(writer, id, offset, bytes, head, err))
        return false;
    if (head < size && !writer->file_failure.kind)
        payload_files_add(writer->files, id, offset + head, (const char *)bytes + head, size - head,
                          &writer->file_failure);
    return !writer->file_failure.kind || error_copy(err, &writer->file_failure);
}

bool payload_writer_flush(struct payload_writer *writer, struct error *err)
{
    if (!hand_over(writer, err))
        return false;
    write_full(writer);
    if (writer->sharing) {
        buffer_free(&writer->filling.bytes);
        buffer_free(&writer->full.bytes);
    }
    set_sharing(writer, false);
    if (!writer->file_failure.kind)
        payload_files_sync(writer->files, &writer->file_failure);
    return is_sound(writer, err) &&
           (!writer->file_failure.kind || error_copy(err, &writer->file_failure));
}

void payload_writer_free(struct payload_writer *writer)
{
    struct error unheard = {0};
    is_sound(writer, &unheard);
    set_sharing(writer, false);
    error_clear(&unheard);
    error_clear(&writer->failure);
    error_clear(&writer->file_failure);
    payload_files_free(writer->files);
    buffer_free(&writer->filling.bytes);
    buffer_free(&writer->full.bytes);
    free(writer->filling.chunks);
    free(writer->full.chunks);
    free(writer);
}

bool payloads_stamp(struct store *store, struct error *err)
{
    return begin_writing(store, err) && db_end(&store->payloads, true, err);
}

void payloads_discard(struct store *store, int64_t id, uint64_t size)
{
    store_doom(store, id, size);
    /* It waits for no commit, so it goes in front of those that do. */
    store->doomed[store->doomed_count - 1] = store->doomed[store->doomed_committed];
    store->doomed[store->doomed_committed++] = id;
}

/* Shrinking goes page by page and moves what is stored into the holes, which is dear; so while most
 * of the file is in use, new payloads fill them. An empty file is cheapest written anew. */
static bool shrink(struct db *db, struct error *err)
{
    db_lock(db, LOCK_EX);
    if (db_number(db, "PRAGMA freelist_count", "") * 2 > db_number(db, "PRAGMA page_count", ""))
        db_script(db, db_number(db, "SELECT 1 FROM chunks", "")
                          ? "PRAGMA incremental_vacuum"
                          : "PRAGMA temp_store = MEMORY; VACUUM");
    return db_end(db, false, err);
}

bool payloads_delete(struct store *store, struct error *err)
{
    if (!store->doomed_count)
        return true;
    if (!begin_writing(store, err))
        return false;
    static const struct db_write remove = {
        .sql = "DELETE FROM chunks WHERE entry IN (SELECT c0 FROM batch(?))"};
    for (size_t i = 0; i < store->doomed_count; i++)
        db_defer(&store->payloads, &remove, NULL, "i", store->doomed[i]);
    /* Files go first: on a full disk, the commit needs their room. */
    bool removed = payload_files_remove(store->folder, store->doomed, store->doomed_count, err);
    store->doomed_count = store->doomed_committed = 0;
    store->doomed_bytes = 0;
    return db_end(&store->payloads, true, err) && removed;
}

bool payloads_tidy(struct store *store, bool all, struct error *err)
{
    bool much = store->doomed_count >= TIDY_COUNT || store->doomed_bytes >= TIDY_BYTES;
    if ((all || much) && !payloads_delete(store, err))
        return false;
    return !all || shrink(store_connect(store, &store->payloads), err);
}

bool payloads_sweep(struct store *store, struct error *err)
{
    struct db *db = &store->payloads;
    /* An operator writes a payload and its key under this lock, and so is never caught between. */
    store_begin(store);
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
    listed = db_report(db, err) && listed;
    return store_end(store, err) && listed && payloads_tidy(store, true, err);
}

bool payloads_measure(struct store *store, struct payload_space *space, struct error *err)
{
    struct db *db = store_connect(store, &store->payloads);
    db_lock(db, LOCK_SH);
    uint64_t page = (uint64_t)db_number(db, "PRAGMA page_size", "");
    space->size = page * (uint64_t)db_number(db, "PRAGMA page_count", "");
    space->unused = page * (uint64_t)db_number(db, "PRAGMA freelist_count", "");
    return db_end(db, false, err);
}
