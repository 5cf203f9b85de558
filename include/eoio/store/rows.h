#ifndef EOIO_STORE_ROWS_H
#define EOIO_STORE_ROWS_H

/* Rows in memory that one statement reads as the table batch(?), with the columns c0, c1, ... and
 * a rowid from 1. So a statement serves any number of files. For this folder alone. */

#include "eoio/base/buffer.h"

#include <sqlite3.h>
#include <stdarg.h>
#include <stdint.h>

/* Start with `types` alone. */
struct rows {
    const char *types;
    int64_t *values; /* For text: where it starts, or -1 for NULL. */
    size_t count;    /* Of rows. */
    size_t used;     /* Of values. */
    struct buffer texts;
};

/* `types` is as for db_query(), without b and r, and the same for every row. Text is copied.
 * s is a blob that lies in `texts` already: its start and its size, as two size_t. */
void rows_add(struct rows *rows, const char *types, ...);
void rows_vadd(struct rows *rows, const char *types, va_list *values);
/* Of a column that is t or s. NULL stays NULL. */
const char *rows_bytes(const struct rows *rows, size_t row, size_t column, size_t *size);
void rows_free(struct rows *rows);

/* These two return SQLite's result. The rows are borrowed until the statement is done. */
int rows_install(sqlite3 *sqlite);
int rows_bind(sqlite3_stmt *query, int index, const struct rows *rows);

#endif
