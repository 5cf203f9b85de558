#ifndef EOIO_TARGET_DATABASE_H
#define EOIO_TARGET_DATABASE_H

/* A database as a target, through ODBC.
 *
 * 1. A file's key enters the table of keys first, in the transaction that holds its rows. So the
 *    key is there if and only if they are, and a file whose key is there is not loaded again.
 * 2. The key's unique index makes each other transaction for that file wait for this one's end. So
 *    a commit that is still on its way is never taken for one that failed.
 * 3. Drivers run in child processes, one for each connection, since only a kill ends every kind of
 *    wait. eoio itself loads none. */

#include "eoio/content/rows.h"
#include "eoio/target/target.h"

/* eoio's only argument, when it is to be such a process. */
#define DATABASE_ARGUMENT "--database"

struct database_settings {
    char *odbc; /* The connection string, without a password. */
    struct secret password;
    char *sql;   /* The path of the statements, which each connection reads anew. */
    char *table; /* Of the keys: a name that needs no quotes, perhaps with its schema. */
    struct row_settings *rows; /* NULL: the statements run once for each file. */
    char *owner;       /* Marks its keys: the job's name, and then "/NAME" for [target.NAME]. */
    uint64_t max_size; /* Of a file that is bound as :payload. */
};

/* Reads the statements, without a connection. A mistake is ERROR_USAGE. */
bool database_verify(const struct database_settings *settings, struct error *err);

/* Borrows `settings`. */
struct target *database_target_new(const struct target_settings *settings);

/* Serves the orders on standard input, a socket, and exits when that is closed. */
_Noreturn void database_process_run(void);

#endif
