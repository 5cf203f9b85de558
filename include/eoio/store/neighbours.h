#ifndef EOIO_STORE_NEIGHBOURS_H
#define EOIO_STORE_NEIGHBOURS_H

/* Small payloads are mostly read in the order of their ids, so one query fetches several, which
 * saves round trips or turns at a lock. They wait here, for any thread, in bounded memory. */

#include "eoio/store/db.h"
#include "eoio/store/payloads.h"

struct neighbours;

struct neighbours *neighbours_new(void);
void neighbours_forget(struct neighbours *neighbours);
void neighbours_free(struct neighbours *neighbours);

/* Each fills `into` with a whole payload, if it is small and `size` is all of it. The first has
 * only what has been fetched. After the second, false means that it has to be asked for by itself.
 */
bool neighbours_find(struct neighbours *neighbours, const struct payload_reader *reader, char *into,
                     size_t size);
bool neighbours_fetch(struct neighbours *neighbours, struct db *db,
                      const struct payload_reader *reader, char *into, size_t size);

#endif
