#include "eoio/sftp/backlog.h"

#include <string.h>

enum {
    LARGE = 32 * 1024
};

const char *backlog_front(const struct backlog *backlog)
{
    return backlog->bytes.data ? backlog->bytes.data + backlog->used : "";
}

size_t backlog_size(const struct backlog *backlog)
{
    return backlog->bytes.size - backlog->used;
}

void backlog_use(struct backlog *backlog, size_t size)
{
    backlog->used += size;
}

size_t backlog_take(struct backlog *backlog, void *into, size_t size)
{
    if (size > backlog_size(backlog))
        size = backlog_size(backlog);
    memcpy(into, backlog_front(backlog), size);
    backlog_use(backlog, size);
    return size;
}

struct buffer *backlog_end(struct backlog *backlog)
{
    /* Moving only what is much smaller than the room won keeps the copying marginal. */
    size_t size = backlog_size(backlog);
    if (backlog->used > 2 * size) {
        memmove(backlog->bytes.data, backlog_front(backlog), size);
        buffer_cut(&backlog->bytes, size);
        backlog->used = 0;
    }
    return &backlog->bytes;
}

void backlog_move(struct backlog *to, struct backlog *from, size_t size)
{
    if (size >= LARGE && size == backlog_size(from) && backlog_size(to) == 0) {
        struct backlog empty = *to;
        *to = *from;
        *from = empty;
    } else if (size > 0) {
        buffer_add(backlog_end(to), backlog_front(from), size);
        backlog_use(from, size);
    }
}

void backlog_trim(struct backlog *backlog)
{
    if (backlog->bytes.room >= LARGE && backlog_size(backlog) == 0)
        backlog_free(backlog);
}

void backlog_free(struct backlog *backlog)
{
    buffer_free(&backlog->bytes);
    backlog->used = 0;
}
