#ifndef EOIO_TARGET_SQL_ARRAYS_H
#define EOIO_TARGET_SQL_ARRAYS_H

/* PostgreSQL's quickest INSERT of many rows has one array for each parameter:
 *
 *     INSERT INTO t VALUES (?, trim(?))
 *     INSERT INTO t SELECT c1, trim(c2) FROM unnest(?::date[], ?::text[]) AS eoio(c1, c2)
 *
 * The types are those that the database gives the parameters of the first form, so each value is
 * read and checked just as there. */

#include "eoio/target/sql_query.h"

/* Inside a transaction. The name of each parameter's type, or "" where it has no such arrays. */
bool sql_arrays_types(struct odbc *odbc, const char *sql, struct texts *types, struct error *err);

/* Inside a transaction. Sets `sql`, which the caller frees, to the second form; or to NULL if the
 * statement has none. */
bool sql_arrays_statement(struct odbc *odbc, const struct statement *statement, char **sql,
                          struct error *err);

/* Appends the array of `count` texts that lie `stride` apart. */
void sql_arrays_write(struct buffer *array, const struct sql_value *values, size_t count,
                      size_t stride);

#endif
