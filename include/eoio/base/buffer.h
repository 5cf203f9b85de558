#ifndef EOIO_BASE_BUFFER_H
#define EOIO_BASE_BUFFER_H

/* Growing bytes. Start as {0}. Once anything was added, `data` ends in an uncounted NUL. */

#include <stddef.h>

struct buffer {
    char *data;
    size_t size;
    size_t room;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_text(struct buffer *buffer, const char *text);
void buffer_format(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Appends `size` bytes for the caller to fill, and returns where they start. */
char *buffer_extend(struct buffer *buffer, size_t size);

/* Keeps the first `size` bytes. */
void buffer_cut(struct buffer *buffer, size_t size);

/* Hands over the contents as a string, never NULL, and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);

void buffer_free(struct buffer *buffer);

#endif
