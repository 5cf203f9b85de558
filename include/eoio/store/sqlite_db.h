#ifndef EOIO_STORE_SQLITE_DB_H
#define EOIO_STORE_SQLITE_DB_H

/* A db on one SQLite file. */

#include "eoio/store/db.h"

#include <sqlite3.h>

/* ERROR_NOT_FOUND if it is not there and `create` is false. Call db_close() either way. */
bool db_open(struct db *db, const char *folder, const char *name, bool create, struct error *err);

/* LOCK_SH or LOCK_EX. db_begin() takes the lock itself, and db_end() gives up any. */
void db_lock(struct db *db, int how);
void db_unlock(struct db *db);

/* See store_has_news(). `db` may be closed. */
bool db_has_news(const struct db *db, const char *folder, const char *name, uint64_t *seen);
/* Keeps SQLite's last error as the failure. */
void db_fail(struct db *db);

#endif
