#include "eoio/base/source.h"

#include "eoio/base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PIECE = 256 * 1024
};

static bool read_buffer(const struct source *source, uint64_t offset, void *into, size_t size,
                        struct error *err)
{
    (void)err;
    const struct buffer *buffer = source->context;
    if (size)
        memcpy(into, buffer->data + offset, size);
    return true;
}

struct source source_of_buffer(const struct buffer *buffer)
{
    return (struct source){buffer->size, read_buffer, (void *)buffer};
}

static bool write_buffer(void *context, const void *bytes, size_t size, struct error *err)
{
    (void)err;
    buffer_add(context, bytes, size);
    return true;
}

struct sink sink_to_buffer(struct buffer *buffer)
{
    return (struct sink){write_buffer, buffer};
}

static bool write_descriptor(void *context, const void *bytes, size_t size, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(*(int *)context, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return error_system(err, errno, "cannot write");
        if (written > 0)
            done += (size_t)written;
    }
    return true;
}

struct sink sink_to_descriptor(int *descriptor)
{
    return (struct sink){write_descriptor, descriptor};
}

bool source_pour(const struct source *source, const struct sink *sink, struct error *err)
{
    size_t room = source->size < PIECE ? (size_t)source->size : PIECE;
    char *piece = memory_new(room, 1);
    bool ok = true;
    for (uint64_t at = 0; ok && at < source->size; at += room) {
        size_t size = source->size - at < room ? (size_t)(source->size - at) : room;
        ok = source->read(source, at, piece, size, err) &&
             (!sink || sink->write(sink->context, piece, size, err));
    }
    free(piece);
    return ok;
}
