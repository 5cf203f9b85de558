#ifndef EOIO_TARGET_SQL_DATES_H
#define EOIO_TARGET_SQL_DATES_H

/* Dates that do not show their order, such as 01.02.2026. Given one for a date, PostgreSQL takes
 * the month first, and MariaDB reads 01.02.26 with the year first. Neither says so. */

#include "eoio/target/sql_query.h"

/* Whether the value starts as such a date does. It may well be something else. */
bool sql_dates_is_unclear(const struct sql_value *value);

/* Inside a transaction, which stays as it is. Finds out whether the statement hands that one of its
 * `values` to the database as a date. */
bool sql_dates_is_taken(struct odbc *odbc, const struct statement *statement,
                        const struct sql_value *values, size_t parameter, bool *taken,
                        struct error *err);

#endif
