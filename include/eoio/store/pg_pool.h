#ifndef EOIO_STORE_PG_POOL_H
#define EOIO_STORE_PG_POOL_H

/* The connections that a process has to one database, for all its jobs. One is lent for a
 * transaction at a time, in the order of asking. One that is kept for long ceases to count, so that
 * an export holds nobody up. Any thread may make these calls, and all failures are ERROR_STORE.
 *
 * Whoever hears nothing for a second asks the server, on one more connection, whether it is still
 * at work. That also ends the session of another eoio that holds the lock in silence. */

#include "eoio/store/pg_connection.h"

enum {
    PG_POOL_USUAL = 6,
    PG_POOL_MOST = 12,
};

struct pg_pool;

/* Does not connect. Each call that gives a pool is ended by pg_pool_leave(). */
struct pg_pool *pg_pool_join(struct location location, struct error *err);
struct pg_pool *pg_pool_share(struct pg_pool *pool);
void pg_pool_leave(struct pg_pool *pool);

const char *pg_pool_url(const struct pg_pool *pool);
struct pg_news *pg_pool_news(struct pg_pool *pool);

/* With `patient`, waits some seconds for a server that has just gone away. */
struct pg_connection *pg_pool_take(struct pg_pool *pool, bool patient, struct error *err);
/* In the thread that took it, outside a transaction or failed. Answers may be still to come. */
void pg_pool_give(struct pg_pool *pool, struct pg_connection *connection);

/* Whether some database is answering, and yet threads queue for its connections. */
bool pg_pool_any_crowded(void);

/* pg_open() for a connection beside the pool's, to the host that answered last if it still does. */
bool pg_pool_connect(struct pg_pool *pool, struct pg_connection *connection);

/* Counts deleted bytes. True once whenever they have come to `enough`. */
bool pg_pool_add_waste(struct pg_pool *pool, uint64_t bytes, uint64_t enough);

/* A server does not tell how much room its disk has. So that is UINT64_MAX, but for a while after
 * the disk has run full. The while grows as that goes on, from 5 seconds to 10 minutes. */
uint64_t pg_pool_room(struct pg_pool *pool);
void pg_pool_limit_room(struct pg_pool *pool, uint64_t room);

#endif
