#ifndef EOIO_STORE_DB_ENGINE_H
#define EOIO_STORE_DB_ENGINE_H

/* What an engine does for db.h. None of it but end(), finish() and the two that free is called
 * while a failure is kept. */

#include "eoio/store/db.h"

struct parameter {
    char type; /* As for db_query(), with i for n too. */
    int64_t number;
    const void *bytes; /* For r, the rows. */
    size_t size;
};

/* What the caller wants of a statement. */
struct request {
    const char *sql;
    bool walk;
    size_t exact; /* How many rows it must change; 0 for any number. */
    query_visitor *visit;
    void *context;
};

/* Used again for the same statement, once it is finished. */
struct query {
    struct db *db;
    struct request request;
    bool busy;   /* From start() until db_done(), which an engine calls for one that was left. */
    void *state; /* The engine's. */
};

struct db_engine {
    void (*begin)(struct db *db, bool writing);
    void (*end)(struct db *db, bool commit);
    uint64_t (*version)(struct db *db);
    bool (*may_differ)(struct db *db, uint64_t known); /* May be NULL. */
    void (*script)(struct db *db, const char *sql);

    void (*start)(struct query *query, const struct parameter *parameters, size_t count);
    bool (*step)(struct query *query);
    /* In place of steps: the engine sees it through, as its request says. */
    void (*leave)(struct query *query);
    void (*finish)(struct query *query);
    int64_t (*number)(struct query *query, int column);
    /* They end in an uncounted NUL. `size` may be NULL. */
    const char *(*bytes)(struct query *query, int column, size_t *size);

    void (*free_query)(struct query *query);
    void (*close)(struct db *db);
};

/* Keeps the failure of a write that has not found `exact` rows. */
void db_fail_stale(struct db *db);

#endif
