#ifndef EOIO_STORE_BACKUP_H
#define EOIO_STORE_BACKUP_H

/* Copies of a whole store. */

#include "eoio/store/store.h"

/* Copies both databases as of one moment into `folder`, which must be new or empty. A run waits
 * meanwhile. When it returns true, the copy is durable and is itself a store. */
bool backup_write(struct store *store, const char *folder, struct error *err);

#endif
