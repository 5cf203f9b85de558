#ifndef EOIO_STORE_COPY_H
#define EOIO_STORE_COPY_H

/* A store's way from one engine to the other. Nobody else may use a store that these calls change,
 * and its handle can only be closed afterwards. */

#include "eoio/store/store.h"

/* Makes `to` what `from` is at one moment, its id included, in bounded memory and many commits. In
 * SQLite, `from` must have no run at work. A damaged payload stays a damaged one. */
bool copy_store(struct store *from, struct store *to, struct error *err);

/* These two are for PostgreSQL, and take one commit each. */
/* Makes `copy` the store of `job`, and deletes `former`, which is NULL if there is none. */
bool copy_install(struct store *copy, const char *job, struct store *former, struct error *err);
bool copy_discard(struct store *copy, struct error *err);

#endif
