#ifndef EOIO_BASE_LIBRARY_H
#define EOIO_BASE_LIBRARY_H

/* A shared library that is loaded only for a job that needs it, and then stays. */

#include <stddef.h>

struct library_call {
    const char *name;
    size_t offset; /* Of its pointer, in the caller's table. */
};

/* Fills `table` from `file`, and what that lacks from `companion`, which may be NULL. Returns NULL,
 * or what stands in the way, for the caller to free. */
char *library_load(const char *file, const char *companion, const struct library_call *calls,
                   size_t count, void *table);

#endif
