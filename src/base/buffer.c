#include "eoio/base/buffer.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"

#include <stdlib.h>
#include <string.h>

char *buffer_extend(struct buffer *buffer, size_t size)
{
    size_t needed = 0;
    if (__builtin_add_overflow(buffer->size + 1, size, &needed))
        memory_must(NULL);
    if (!buffer->data || needed > buffer->room) {
        buffer->room = needed > buffer->room * 2 ? needed + 32 : buffer->room * 2;
        buffer->data = memory_must(realloc(buffer->data, buffer->room));
    }
    char *start = buffer->data + buffer->size;
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
    return start;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    char *start = buffer_extend(buffer, size);
    if (size)
        memcpy(start, bytes, size);
}

void buffer_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    buffer_text(buffer, text);
    free(text);
}

void buffer_cut(struct buffer *buffer, size_t size)
{
    if (size < buffer->size) {
        buffer->size = size;
        buffer->data[size] = '\0';
    }
}

char *buffer_take(struct buffer *buffer)
{
    buffer_extend(buffer, 0);
    char *text = buffer->data;
    *buffer = (struct buffer){0};
    return text;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
