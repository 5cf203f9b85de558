#ifndef EOIO_STORE_SCHEMA_H
#define EOIO_STORE_SCHEMA_H

/* The two files' format, and the proof that they belong together. */

#include "eoio/store/handle.h"

/* Opens both databases and sets the store's id. With a `world`, makes them if there is no store. */
bool schema_open(struct store *store, const char *job, const struct world *world, bool *created,
                 struct error *err);

#endif
