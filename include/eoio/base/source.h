#ifndef EOIO_BASE_SOURCE_H
#define EOIO_BASE_SOURCE_H

/* Bytes of a known size that are read piece by piece, so that memory does not grow with a file. */

#include "eoio/base/buffer.h"
#include "eoio/base/error.h"

#include <stdint.h>

struct source {
    uint64_t size;
    /* Fills all of `into`. Read in ascending order without holes; starting again at 0 is allowed.
     * The read that reaches the end fails if the bytes prove damaged, so pass nothing on as
     * complete before it has succeeded. Hand its error on with the kind unchanged. */
    bool (*read)(const struct source *source, uint64_t offset, void *into, size_t size,
                 struct error *err);
    void *context;
};

/* Takes a stream's bytes in order. Failing ends the stream with that error. */
struct sink {
    bool (*write)(void *context, const void *bytes, size_t size, struct error *err);
    void *context;
};

/* Borrows `buffer`. */
struct source source_of_buffer(const struct buffer *buffer);
struct sink sink_to_buffer(struct buffer *buffer);
/* Borrows `*descriptor`. */
struct sink sink_to_descriptor(int *descriptor);

/* Reads all of `source`. A NULL `sink` only proves that it can be read. */
bool source_pour(const struct source *source, const struct sink *sink, struct error *err);

#endif
