#ifndef EOIO_STORE_DB_H
#define EOIO_STORE_DB_H

/* A way to one database of either engine, for this folder alone. It keeps its first failure; see
 * store.h.
 *
 * A statement is written once, in the SQL that both engines share and the few forms of SQLite's
 * that pg_dialect.h lists. A distant engine gathers statements until a row is asked for, so queries
 * that are started before the first is read cost one round trip together, and writes cost none. */

#include "eoio/base/digest.h"
#include "eoio/base/error.h"
#include "eoio/base/table.h"
#include "eoio/base/text.h"
#include "eoio/core/position.h"
#include "eoio/store/location.h"
#include "eoio/store/rows.h"

#include <stddef.h>
#include <stdint.h>

struct query;

/* A write of any number of rows, which are its first parameter. */
struct db_write {
    const char *sql;
    bool exact; /* Each row names what it expects, and the write fails unless all are found so. */
};

struct db_deferred {
    const struct db_write *write;
    struct rows rows;
};

struct db {
    const struct db_engine *engine; /* NULL while it is closed. */
    char *path;                     /* The file or URL, for messages. */
    bool writing;                   /* From db_begin() to db_end(). */
    bool of_run;                    /* Nobody on another host waits for news of its commits. */
    struct query **queries;
    size_t query_count;
    struct table kept;
    struct db_deferred *deferred;
    size_t deferred_count;
    struct table deferred_keys;
    uint64_t news; /* For store_hear_own_news(): as the last writing transaction left it. */
    struct error failure;

    /* SQLite's; see sqlite_db.h. */
    struct sqlite3 *sqlite;
    int lock; /* The descriptor that writers queue on. */
    bool locked;
    int64_t changes; /* Its count when the transaction began. */

    struct pg_session *session; /* PostgreSQL's; see pg_db.h. */
};

/* Takes one that is closed. */
void db_close(struct db *db);

/* Waits for other writers, and starts writing. */
void db_begin(struct db *db);
/* Starts reading, as of one moment. */
void db_view(struct db *db);
/* Commits if `commit` and nothing failed, lets other writers in, and reports. */
bool db_end(struct db *db, bool commit, struct error *err);
/* As of the start of its last writing transaction, or its own commit. Any commit changes it,
 * whoever makes it. It costs no statement. */
uint64_t db_version(struct db *db);
/* Whether to learn db_version() takes a round trip, and is likely to give another than `known`. */
bool db_may_differ(struct db *db, uint64_t known);
/* Reports a kept failure, and forgets it. */
bool db_report(struct db *db, struct error *err);
void db_damaged(struct db *db, const char *what);

/* Statements without parameters or results, for one engine. */
void db_script(struct db *db, const char *sql);
/* Takes a statement that was built, and gives it an address that lasts until db_close(). */
const char *db_keep(struct db *db, char *sql);

/* `sql` is a literal or from db_keep(): it is compiled once, and found again by its address.
 * `types` has a letter for each parameter: i int64_t, n int or bool or enum, t a string or NULL,
 * b a pointer and a size_t, r a struct rows *. Strings are copied; b and r are borrowed. Gives NULL
 * after a failure, which the calls below take. */
struct query *db_query(struct db *db, const char *sql, const char *types, ...);
/* The same for a SELECT whose result need not fit in memory. */
struct query *db_walk(struct db *db, const char *sql, const char *types, ...);
/* Steps. After false the statement is finished; to leave earlier, call db_done(). */
bool db_row(struct db *db, struct query *query);
void db_done(struct query *query);

/* Of the present row, by column from 0. NULL reads as 0, or stays NULL. They last until the next
 * step. */
int64_t query_number(struct query *query, int column);
const char *query_text(struct query *query, int column);
const void *query_bytes(struct query *query, int column, size_t *size);

/* In a transaction, its failure may show as late as db_end(). */
void db_run(struct db *db, const char *sql, const char *types, ...);
/* The same, and hands each row to `visit` by then. That must start no statement. */
typedef void query_visitor(void *context, struct query *query);
void db_run_each(struct db *db, query_visitor *visit, void *context, const char *sql,
                 const char *types, ...);
/* Adds a row to a write that runs before the next statement or the commit. Such writes may change
 * places, but not two that have the same `key`, which may be NULL. */
void db_defer(struct db *db, const struct db_write *write, const char *key, const char *types, ...);
void db_flush(struct db *db);
/* The first column of the first row: 0, or NULL, if there is none. The caller frees the text. */
int64_t db_number(struct db *db, const char *sql, const char *types, ...);
char *db_text(struct db *db, const char *sql, const char *types, ...);

/* Reads a result row from left to right. A value that cannot be right fails the connection. */

struct row {
    struct db *db;
    struct query *query;
    int column;
};

int64_t row_number(struct row *row);
/* From 0 to `highest`. */
unsigned row_choice(struct row *row, unsigned highest);
/* Copies, for the caller to free. row_text() keeps NULL; row_name() never gives it. */
char *row_text(struct row *row);
char *row_name(struct row *row);
struct digest row_digest(struct row *row);
/* False for NULL. */
bool row_position(struct row *row, struct position *position);

/* The first column of all rows. */
struct texts row_names(struct db *db, struct query *query);

#endif
