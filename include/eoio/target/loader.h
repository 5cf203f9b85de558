#ifndef EOIO_TARGET_LOADER_H
#define EOIO_TARGET_LOADER_H

/* Runs a job's statements for files, within a transaction of the caller's. */

#include "eoio/target/database.h"
#include "eoio/target/sql_query.h"

struct loaded_file {
    char *name; /* These four are UTF-8. */
    char *lane;
    char *seq;
    char *key;
    struct source body;
};

struct loader;

/* Outside a transaction. Reads the statements, and refuses those that it could not undo. Any fault
 * is ERROR_UNREACHABLE or ERROR_REFUSED, since it is no file's. Borrows both. */
struct loader *loader_new(struct odbc *odbc, const struct database_settings *settings,
                          struct error *err);
/* Takes NULL. */
void loader_free(struct loader *loader);
/* For odbc_begin(). */
bool loader_calls(const struct loader *loader);

/* Outside a transaction. Prepares each statement, and runs none. */
bool loader_check(struct loader *loader, struct texts *notes, struct error *err);

/* For a new transaction. Its rows from number `singly` on, counted from 0, go one at a time. */
void loader_restart(struct loader *loader, uint64_t singly);
/* A file that cannot be bound is ERROR_INVALID. Rows may be sent later, until loader_flush(), and
 * so may fail with a later file. */
bool loader_add(struct loader *loader, const struct loaded_file *file, struct error *err);
bool loader_flush(struct loader *loader, struct error *err);
/* After a failure, which names its row if it can: whether it was one of several rows at once, and
 * if so the number of the first. */
bool loader_failed_in_bulk(const struct loader *loader, uint64_t *first);
/* From now on, all rows go one at a time. */
void loader_stop_gathering(struct loader *loader);

#endif
