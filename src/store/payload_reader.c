#include "eoio/store/payloads.h"

#include "eoio/base/stop.h"
#include "eoio/store/handle.h"
#include "eoio/store/payload_files.h"
#include "eoio/store/sqlite_db.h"

#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* The poller holds the lock much of the time, so each turn at it has to yield a lot. */
    READ_AHEAD = 4 * 1024 * 1024,
    LEAST_AHEAD = 512 * 1024,
};

/* The readers of the process that hold bytes ahead. They share the room for that. */
static atomic_size_t sharers;

static size_t share(void)
{
    size_t room = READ_AHEAD / sharers;
    return room > LEAST_AHEAD ? room : LEAST_AHEAD;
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

/* Sets *done to less than `size` where the chunks end. */
static bool read_chunks(struct payload_reader *reader, uint64_t offset, char *into, size_t size,
                        size_t *done, struct error *err)
{
    struct db *db = store_connect(reader->store, &reader->store->payloads);
    *done = 0;
    db_lock(db, LOCK_SH);
    /* A large payload's pages would only fill the cache. */
    if (!offset && reader->source.size > READ_AHEAD)
        db_script(db, "PRAGMA cache_size = -512");
    for (size_t got = 1; got && *done < size; *done += got)
        got = read_chunk(db, reader->id, offset + *done, into + *done, size - *done);
    db_unlock(db);
    reader->past_chunks = *done < size;
    return db_report(db, err) &&
           (*done == size || offset + *done == PAYLOAD_HEAD ||
            error_set(err, ERROR_INVALID, "the stored payload is damaged: a part is missing"));
}

static bool read_ahead(struct payload_reader *reader, uint64_t offset, struct error *err)
{
    struct buffer *ahead = &reader->ahead;
    sharers += !ahead->data;
    size_t room = share();
    size_t wanted = (size_t)MIN(reader->source.size - offset, room);
    size_t got = 0;
    reader->ahead_used = 0;
    if (ahead->size > room)
        buffer_free(ahead);
    buffer_cut(ahead, 0);
    bool ok = read_chunks(reader, offset, buffer_extend(ahead, wanted), wanted, &got, err);
    buffer_cut(ahead, got);
    return ok;
}

static bool fetch(struct payload_reader *reader, uint64_t offset, char *into, size_t size,
                  struct error *err)
{
    const struct buffer *ahead = &reader->ahead;
    for (size_t piece = 0; size; offset += piece, into += piece, size -= piece) {
        piece = MIN(ahead->size - reader->ahead_used, size);
        if (piece) {
            memcpy(into, ahead->data + reader->ahead_used, piece);
            reader->ahead_used += piece;
        } else if (reader->past_chunks) {
            return payload_file_read(reader->store->folder, reader->id, &reader->file, offset, into,
                                     size, err);
        } else if (!(size == reader->source.size - offset
                         ? read_chunks(reader, offset, into, size, &piece, err)
                         : read_ahead(reader, offset, err))) {
            return false;
        }
    }
    return true;
}

static bool read_payload(const struct source *source, uint64_t offset, void *into, size_t size,
                         struct error *err)
{
    struct payload_reader *reader = source->context;
    if (!size)
        return true;
    if (offset == 0) {
        payload_reader_close(reader);
        reader->digester = digester_new();
    }
    if (offset != reader->hashed)
        return error_set(err, ERROR_FAILED, "a payload was read out of order");
    if (!fetch(reader, offset, into, size, err)) {
        payload_reader_close(reader);
        return false;
    }
    digester_add(reader->digester, into, size);
    reader->hashed += size;
    if (reader->hashed < source->size)
        return true;
    struct digest digest = digester_result(reader->digester);
    payload_reader_close(reader);
    return digest_equal(&digest, &reader->expected) ||
           error_set(err, ERROR_INVALID, "the stored payload is damaged: its hash has changed");
}

void payload_reader_open(struct payload_reader *reader, struct store *store, int64_t id,
                         uint64_t size, const struct digest *sha256)
{
    *reader = (struct payload_reader){
        .source = {size, read_payload, reader},
        .store = store,
        .id = id,
        .expected = *sha256,
        .file = -1,
    };
}

static bool go_on(void *cancel, const void *bytes, size_t size, struct error *err)
{
    (void)bytes, (void)size;
    return !(stop_requested() || atomic_load((atomic_bool *)cancel)) ||
           error_set(err, ERROR_STOPPED, "stopped");
}

bool payload_reader_prove(struct payload_reader *reader, const atomic_bool *cancel,
                          struct error *err)
{
    return source_pour(&reader->source, &(struct sink){go_on, (void *)cancel}, err);
}

void payload_reader_close(struct payload_reader *reader)
{
    digester_free(reader->digester);
    reader->digester = NULL;
    if (reader->ahead.data)
        sharers--;
    buffer_free(&reader->ahead);
    reader->ahead_used = 0;
    reader->hashed = 0;
    if (reader->past_chunks && reader->file >= 0)
        close(reader->file);
    reader->past_chunks = false;
    reader->file = -1;
}
