#ifndef EOIO_TARGET_ODBC_H
#define EOIO_TARGET_ODBC_H

/* One connection, and its transactions. Any call may block for ever, so only a process that can be
 * killed makes them.
 *
 * A database's errors read as in core/sqlstate.h, free of the password. An outage is
 * ERROR_UNREACHABLE, and a refused login or a missing driver ERROR_REFUSED. */

#include "eoio/http/scrubber.h"
#include "eoio/target/libodbc.h"
#include "eoio/target/sql_dialect.h"

struct odbc {
    /* The caller sets these, and the rest to 0. `pulse` is called whenever the driver answers. */
    int64_t timeout;
    void (*pulse)(void *context);
    void *context;

    struct libodbc sql;
    const struct sql_dialect *dialect;
    SQLHENV environment;
    SQLHDBC connection;
    bool connected;
    char *branch;    /* The name of the open transaction, if procedures cannot end it. */
    char *stray_log; /* A file that the driver makes unasked, or NULL. */
    struct scrubber scrubber;
};

/* `password` may be NULL. With `checking`, it creates no database. Call odbc_close() either way. */
bool odbc_connect(struct odbc *odbc, const char *string, const char *password, bool checking,
                  struct error *err);
/* It may then connect again. */
void odbc_close(struct odbc *odbc);
/* An SQLGetInfo() text, or "". The caller frees it. */
char *odbc_info(struct odbc *odbc, SQLUSMALLINT what);

/* Say whether the transaction `calls` procedures. Commit or roll back either way. */
bool odbc_begin(struct odbc *odbc, bool calls, struct error *err);
/* After a failure, roll back. */
bool odbc_commit(struct odbc *odbc, struct error *err);
/* If this fails, close the connection. ERROR_REFUSED says that something could not be undone. */
bool odbc_rollback(struct odbc *odbc, struct error *err);
/* On MariaDB, within a transaction: what runs between these two is undone, as by a rollback. */
bool odbc_begin_trial(struct odbc *odbc, struct error *err);
bool odbc_undo_trial(struct odbc *odbc, struct error *err);

/* Runs a statement without parameters. Unless it is NULL, `results` gets the values of each row in
 * turn, with "" for NULL. */
bool odbc_run(struct odbc *odbc, const char *sql, struct texts *results, struct error *err);

/* The rest is for sql_query.c. */
bool odbc_new_statement(struct odbc *odbc, SQLHSTMT *statement, struct error *err);
/* Takes the result of the latest call on a statement. */
bool odbc_succeeded(struct odbc *odbc, SQLHSTMT statement, SQLRETURN result, struct error *err);
/* The same for a call that executes it. Reads all of its results, since any may be an error. */
bool odbc_executed(struct odbc *odbc, SQLHSTMT statement, SQLRETURN result, struct texts *results,
                   struct error *err);
/* After a statement on MariaDB: fails if it has warned that it changed a value to fit, or left out
 * a row that does not. */
bool odbc_kept_values(struct odbc *odbc, struct error *err);

#endif
