#ifndef EOIO_SUPPORT_POSTGRES_H
#define EOIO_SUPPORT_POSTGRES_H

/* Private PostgreSQL servers on loopback, whose commits are durable. They end with the test
 * program, however that ends. postgres.py keeps them. */

#include "support/testing.h"

struct postgres {
    int port;           /* Stays ours while the server is down. */
    const char *folder; /* Holds "log", "data" and the superuser's socket. */
    const char *psql;
};

/* One for the whole program, started at the first call. Leave it running and as it is. */
const struct postgres *postgres_shared(void);
/* `settings` are further lines of postgresql.conf. */
const struct postgres *postgres_start(const char *settings);

/* Makes an ordinary role that needs no password, and a database that it owns. Both have the name
 * that is returned. */
const char *postgres_database(const struct postgres *server);
/* "postgresql://NAME@127.0.0.1:PORT/NAME", for the port of a server or of a relay. */
const char *postgres_url(int port, const char *name);
/* From now on the role must give it. */
void postgres_password(const struct postgres *server, const char *role, const char *password);

/* Runs statements as the superuser, each in a transaction of its own unless they say otherwise.
 * Returns the rows, with | between columns, and no newline after the last. */
const char *postgres_sql(const struct postgres *server, const char *database, const char *sql);
/* The same beside the test, say to hold a lock. */
struct child postgres_sql_start(const struct postgres *server, const char *database,
                                const char *sql);

/* An orderly stop, which ends all sessions. */
void postgres_stop(const struct postgres *server);
/* SIGKILL for all its processes. */
void postgres_kill(const struct postgres *server);
/* After either: on the same port, and ready on return. */
void postgres_resume(const struct postgres *server);
/* SIGSTOP and SIGCONT for all its processes. */
void postgres_freeze(const struct postgres *server);
void postgres_thaw(const struct postgres *server);

/* An asynchronous streaming replica. Stop it to make it miss commits. */
const struct postgres *postgres_replica(const struct postgres *primary);
/* Waits until it has all that its primary has committed. */
void postgres_catch_up(const struct postgres *replica);
void postgres_promote(const struct postgres *replica);

/* Restarts it, to take only TLS. `certificate` is from web_certificate(). */
void postgres_use_tls(const struct postgres *server, const char *certificate);
/* Restarts it with the tablespace `small`, a disk of 24 MiB that lasts until it stops. This needs
 * user namespaces. */
void postgres_add_small_disk(const struct postgres *server);
/* Returns the port of a PgBouncer in front of it, with that `pool_mode`, for this role. */
int postgres_add_pgbouncer(const struct postgres *server, const char *mode, const char *role);

#endif
