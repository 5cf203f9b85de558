#ifndef EOIO_STORE_LOCATION_H
#define EOIO_STORE_LOCATION_H

/* Where a store is kept. */

#include "eoio/base/secret.h"

/* Borrows its strings. */
struct location {
    const char *state;      /* A folder, or a postgresql:// URL without a password. */
    struct secret password; /* For the URL's role. */
};

struct location location_of(const char *state);
bool location_is_url(const char *state);
/* ERROR_USAGE unless libpq can read it, and it asks for nothing that a store cannot do with. */
bool location_check_url(const char *url, struct error *err);

#endif
