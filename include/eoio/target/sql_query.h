#ifndef EOIO_TARGET_SQL_QUERY_H
#define EOIO_TARGET_SQL_QUERY_H

/* A prepared statement that runs for many sets of values. Where it may, it gathers them, and sends
 * many as one statement: no driver's arrays of parameters come near that speed. */

#include "eoio/target/odbc.h"
#include "eoio/target/statements.h"

struct sql_value {
    const char *bytes; /* UTF-8 unless `binary`. NULL is SQL's NULL. */
    size_t size;
    bool binary;
};

struct sql_query;

/* Does no I/O. Of `statement`, it copies the text, its count and where its values are. With
 * `gather`, that part is repeated for each set of values, with commas between. */
struct sql_query *sql_query_new(struct odbc *odbc, const struct statement *statement, bool gather);
/* Takes NULL. Call it before the connection closes. */
void sql_query_free(struct sql_query *query);

/* Has the database read the statement, and runs nothing. */
bool sql_query_prepare(struct sql_query *query, struct error *err);
/* Inside a transaction. Tells at least bytes, dates and other text apart, where the database can.
 */
bool sql_query_type_of(struct odbc *odbc, const struct statement *statement, size_t parameter,
                       SQLSMALLINT *type, struct error *err);

/* Drops what is gathered, and counts from 0. Unless it is NULL, `results` gets the values of each
 * row from now on. */
void sql_query_restart(struct sql_query *query, struct texts *results);
/* Runs it for one set of values, now or later. After a failure, restart it. */
bool sql_query_add(struct sql_query *query, const struct sql_value *values, struct error *err);
bool sql_query_flush(struct sql_query *query, struct error *err);

struct sql_query_progress {
    uint64_t done;   /* Sets that have run. */
    size_t suspects; /* After a failure: so many of the next ones were in the failed statement. */
};

struct sql_query_progress sql_query_progress(const struct sql_query *query);
/* From now on, each set runs by itself. */
void sql_query_stop_gathering(struct sql_query *query);

/* Runs a statement of `count` parameters for one set of values. */
bool sql_query_once(struct odbc *odbc, const char *sql, const struct sql_value *values,
                    size_t count, struct texts *results, struct error *err);

/* Borrows `text`. */
struct sql_value sql_value_of(const char *text);

#endif
