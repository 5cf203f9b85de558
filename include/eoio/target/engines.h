#ifndef EOIO_TARGET_ENGINES_H
#define EOIO_TARGET_ENGINES_H

/* MariaDB's tables that know no transactions, such as MyISAM's. What is written to one stays when
 * its key is rolled back, and would then be written again. */

#include "eoio/target/odbc.h"

/* Fails with ERROR_REFUSED if `sql` writes to such a table, itself or through the triggers,
 * procedures and views that the login may read. So it does for a procedure that is not strict. Roll
 * back afterwards. */
bool engines_check(struct odbc *odbc, const char *sql, struct error *err);

#endif
