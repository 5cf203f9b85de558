#ifndef EOIO_STORE_PG_NEIGHBOURS_H
#define EOIO_STORE_PG_NEIGHBOURS_H

/* Small payloads are mostly read in the order of their ids, so one round trip fetches several. They
 * wait here, for any thread, in bounded memory. */

#include "eoio/store/db.h"

enum {
    PG_SMALL_PAYLOAD = 128 * 1024
};

struct pg_neighbours;

struct pg_neighbours *pg_neighbours_new(void);
void pg_neighbours_forget(struct pg_neighbours *neighbours);
void pg_neighbours_free(struct pg_neighbours *neighbours);

/* Fills `into` with a whole payload of that size. False if that has to be asked for by itself. */
bool pg_neighbours_read(struct pg_neighbours *neighbours, struct db *db, int64_t id, char *into,
                        size_t size);

#endif
