#ifndef EOIO_STORE_PG_CONNECTION_H
#define EOIO_STORE_PG_CONNECTION_H

/* One connection to PostgreSQL's primary, set up so that the promises hold on it. Statements are
 * gathered, and go out together when their answers are awaited. Its first failure is for good, and
 * is ERROR_STORE. One thread uses it at a time. */

#include "eoio/store/db_engine.h"
#include "eoio/store/libpq.h"

/* Start as {0}, but for the first three. */
struct pg_connection {
    int64_t patience; /* How long the server may be silent, ... */
    /* ... unless this says, each second, that it is still at work. May be NULL. */
    bool (*is_at_work)(void *context, const struct pg_connection *connection);
    void *context;

    PGconn *link;
    int64_t pid;     /* Of the server's process for it. */
    int64_t started; /* When that server did, in microseconds. It tells one from another. */
    bool pooled;     /* It leads through a pooler. */
    bool shared;     /* That has handed its session to others, which is a failure. */
    bool bloated;    /* libpq has grown a buffer, which it never shrinks. */
    struct error failure;
    char state[6]; /* The failure's SQLSTATE, if it has one. */

    struct table prepared;
    struct pg_awaited *awaited;
    size_t awaited_count;
    size_t answered;
    size_t unsent; /* Bytes. */
    bool unsynced;
};

/* Takes a result, and has to clear it. It sends nothing. */
struct pg_taker {
    void (*take)(void *context, PGresult *result); /* NULL: nobody wants it. */
    void *context;
};

struct pg_statement {
    const char *sql; /* As for db_query(). */
    const struct parameter *parameters;
    size_t count;
    bool of_job;      /* See pg_dialect(). */
    bool exact;       /* Fails with PG_STALE unless it changes a row for each of its batch. */
    const char *lead; /* Goes in front. May be NULL. */
};

#define PG_STALE "EO001"
#define PG_DISK_FULL "53100"
#define PG_RIGHTS_REMEDY                                                                           \
    ". All of eoio's processes need one role, which owns the schema eoio or may create it"

/* ERROR_USAGE unless libpq can read it. */
bool pg_check_url(const char *url, struct error *err);

/* Waits `patience` for each host. `host` and `port`, unless NULL, replace those of the URL. Call
 * pg_close() either way. */
bool pg_open(struct pg_connection *connection, struct location location, const char *host,
             const char *port);
/* Leaves it ready to be opened again. */
void pg_close(struct pg_connection *connection);

/* Compiles it once. Nothing stays borrowed. */
void pg_send(struct pg_connection *connection, const struct pg_statement *statement,
             struct pg_taker taker);
/* One statement in PostgreSQL's own words, compiled for this once. */
void pg_send_text(struct pg_connection *connection, const char *sql, struct pg_taker taker);
/* Lets what was gathered go out, without waiting for answers. */
bool pg_push(struct pg_connection *connection);
/* The same, and hands out all answers. */
bool pg_await(struct pg_connection *connection);
/* Answers that are still to come for this taker's context, or for any if NULL, go to nobody. */
void pg_disown(struct pg_connection *connection, const void *context);

/* Reads what has come, without waiting. False if the connection has ended. */
bool pg_is_alive(struct pg_connection *connection);
/* Fails it as one whose session a pooler shares out. */
void pg_fail_shared(struct pg_connection *connection);
/* Does so if another of the server's processes answers than at first. */
void pg_prove_own_session(struct pg_connection *connection);

/* A taker's take() that puts the result where `slot`, a PGresult **, points. */
void pg_keep(void *slot, PGresult *result);

#endif
