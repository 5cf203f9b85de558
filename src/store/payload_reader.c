#include "eoio/store/payloads.h"

#include "eoio/base/file.h"
#include "eoio/base/stop.h"
#include "eoio/store/payload_files.h"
#include "eoio/store/store_engine.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    LEAST_AHEAD = 512 * 1024,
};

/* The readers of the process that hold bytes ahead. They share the room for that. */
static atomic_size_t sharers;

static size_t share(const struct payload_reader *reader)
{
    size_t room = reader->store->engine->chunks->ahead / sharers;
    return room > LEAST_AHEAD ? room : LEAST_AHEAD;
}

/* Sets *done to less than `size` where the chunks end, which is no failure if a file follows. */
static bool read_chunks(struct payload_reader *reader, uint64_t offset, char *into, size_t size,
                        size_t *done, struct error *err)
{
    const struct chunk_calls *chunks = reader->store->engine->chunks;
    if (!chunks->read(reader, offset, into, size, done, err))
        return false;
    reader->past_chunks = *done < size && offset + *done == chunks->head;
    return *done || reader->past_chunks ||
           error_set(err, ERROR_INVALID, "the stored payload is damaged: a part is missing");
}

static bool read_ahead(struct payload_reader *reader, uint64_t offset, struct error *err)
{
    struct buffer *ahead = &reader->ahead;
    sharers += !ahead->data;
    size_t room = share(reader);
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

/* Sets *piece to how much it has read, which may be nothing yet. */
static bool fetch_piece(struct payload_reader *reader, uint64_t offset, char *into, size_t size,
                        size_t *piece, struct error *err)
{
    const struct buffer *ahead = &reader->ahead;
    *piece = MIN(ahead->size - reader->ahead_used, size);
    if (*piece) {
        memcpy(into, ahead->data + reader->ahead_used, *piece);
        reader->ahead_used += *piece;
        return true;
    }
    if (reader->past_chunks) {
        bool ok = payload_file_read(reader->store->folder, reader->id, &reader->file, offset, into,
                                    size, err);
        *piece = ok ? size : 0;
        if (ok && reader->last)
            file_pass(reader->file, offset - PAYLOAD_HEAD, size);
        return ok;
    }
    return size == reader->source.size - offset
               ? read_chunks(reader, offset, into, size, piece, err)
               : read_ahead(reader, offset, err);
}

static bool fetch(struct payload_reader *reader, uint64_t offset, char *into, size_t size,
                  struct error *err)
{
    for (size_t piece = 0; size; offset += piece, into += piece, size -= piece)
        if (!fetch_piece(reader, offset, into, size, &piece, err) &&
            !(err->kind == ERROR_INVALID && reader->await &&
              reader->await(reader->await_context, err)))
            return false;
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
        reader->digester =
            reader->compares
                ? digester_new()
                : digester_new_for_damage(reader->await ? NULL : &reader->expected, source->size);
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
    bool sound = digester_has_got(reader->digester, &reader->expected);
    payload_reader_close(reader);
    return sound ||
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
