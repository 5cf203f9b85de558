#ifndef EOIO_SFTP_BACKLOG_H
#define EOIO_SFTP_BACKLOG_H

/* Bytes that wait: added at the end, used from the front. Start as {0}. */

#include "eoio/base/buffer.h"

struct backlog {
    struct buffer bytes;
    size_t used;
};

const char *backlog_front(const struct backlog *backlog);
size_t backlog_size(const struct backlog *backlog);

/* The bytes stay in place until the next backlog_end(). */
void backlog_use(struct backlog *backlog, size_t size);

/* Copies and uses up to `size` bytes, and returns how many. */
size_t backlog_take(struct backlog *backlog, void *into, size_t size);

/* Appends the first `size` bytes of `from`, and uses them. Where they are many, and all that the
 * two hold, the backlogs trade buffers instead. */
void backlog_move(struct backlog *to, struct backlog *from, size_t size);

/* The buffer to append to. */
struct buffer *backlog_end(struct backlog *backlog);

/* Frees a large one that is empty. */
void backlog_trim(struct backlog *backlog);
void backlog_free(struct backlog *backlog);

#endif
