#ifndef EOIO_BASE_SECRET_H
#define EOIO_BASE_SECRET_H

/* Where a password or token is kept. It is read at the moment of use, so that commands which do
 * not need it work without it. */

#include "eoio/base/error.h"

#include <stddef.h>

struct secret {
    char *file; /* Its first line. */
    char *env;
};

/* Borrows its items. */
struct secrets {
    const struct secret **items;
    size_t count;
};

/* These two copy and free where it is, not what it is. */
struct secret secret_copy(const struct secret *secret);
void secret_free(struct secret *secret);

bool secret_is_set(const struct secret *secret);

/* *value is NULL when none is set. An unreadable or empty one is ERROR_USAGE. */
bool secret_read(const struct secret *secret, char **value, struct error *err);

/* Wipes and frees a value. */
void secret_forget(char *value);

#endif
