#ifndef EOIO_STORE_PG_DB_H
#define EOIO_STORE_PG_DB_H

/* A db on PostgreSQL. It borrows a connection from the first statement of a transaction to its end.
 * Outside one, each statement commits by itself. All failures are ERROR_STORE. */

#include "eoio/store/db.h"
#include "eoio/store/pg_job.h"

/* The first half of the key of each of eoio's advisory locks: "eoio". The second is a job's id, or
 * 0 for the schema. */
#define PG_LOCKS "1701800303"

/* Writers of a job's keys queue on its lock, and those of its payloads on nothing. */
void pg_db_open(struct db *db, struct pg_job *job, enum pg_part part);
/* Of no job, so its statements are PostgreSQL's own but for their parameters. */
void pg_db_open_pool(struct db *db, struct pg_pool *pool);

/* Whether its last transaction failed because the server's disk was full. */
bool pg_db_ran_full(const struct db *db);

/* As pg_db_open_pool(), on a connection of its own that no busy job can keep from it. Each call
 * gives up after three seconds, and the next one connects anew. Makes the schema if there is none.
 * Call db_close() either way. */
bool db_open_alone(struct db *db, struct location location, struct error *err);

#endif
