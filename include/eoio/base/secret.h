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

bool secret_is_set(const struct secret *secret);

/* *value is NULL when none is set. An unreadable or empty one is ERROR_USAGE. */
bool secret_read(const struct secret *secret, char **value, struct error *err);

/* Wipes and frees a value. */
void secret_forget(char *value);

#endif
