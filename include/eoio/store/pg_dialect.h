#ifndef EOIO_STORE_PG_DIALECT_H
#define EOIO_STORE_PG_DIALECT_H

/* Restates the store's statements for PostgreSQL.
 *
 * A queue's tables are empty one moment and huge the next, and jobs share them, so the planner's
 * statistics mislead it. Each statement therefore leaves it one plan, which is SQLite's:
 *
 *   t                             The view of the present job's rows. It has the key only.
 *   t NOT INDEXED                 The same.
 *   t INDEXED BY i                The view i, which has that index only.
 *   CROSS|LEFT JOIN t ON (...)    One look into t for each row on the left.
 *   EXISTS (SELECT ...)           Likewise.
 *   CROSS JOIN t ON (k IN (...))  One look for each value.
 *   UPDATE t ... FROM batch(?)    One look for each row of the batch.
 *   DELETE FROM t WHERE k IN ...  Likewise, for all or the start of the key.
 *   REPLACE INTO t                Sets all columns. Of two rows with one key, the later counts.
 *
 * Any other IN may be no more than a filter. An alias is one letter, a subquery in FROM needs one,
 * and a sum needs a CAST. */

#include "eoio/store/db_engine.h"

/* Numbers the parameters; a batch becomes one array for each column. With `of_job`, restates the
 * forms above too. The caller frees it. */
char *pg_dialect(const char *sql, const struct parameter *parameters, size_t count, bool of_job);

/* How many of PostgreSQL's parameters it takes. */
size_t pg_dialect_width(const struct parameter *parameter);

#endif
