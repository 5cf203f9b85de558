#ifndef EOIO_STORE_BACKUP_H
#define EOIO_STORE_BACKUP_H

/* Copies of a whole store. */

#include "eoio/store/store.h"

/* Copies it as of one moment into `folder`, which must be new or empty. With SQLite, a run takes in
 * no files meanwhile. When it returns true, the copy is durable and is itself a store, in SQLite
 * whatever the engine. One that was cut short is not. */
bool backup_write(struct store *store, const char *folder, struct error *err);
/* Deletes a copy that was only a step on the way, as far as it can. */
void backup_remove(const char *folder);

#endif
