#ifndef SUPPORT_STORES_H
#define SUPPORT_STORES_H

/* Stores for unit tests, on the engine in use; see engines.h. */

#include "eoio/store/store.h"

/* A new folder, or the URL of a new database. */
const char *stores_place(void);
/* Opens or makes the store of the job JOB. */
struct store *stores_open(const char *place);
/* Runs statements that both engines understand, behind the back of the place's first job. `file`
 * is the SQLite store's. */
void stores_tamper(const char *place, const char *file, const char *sql);

void stores_commit(struct store *store);
/* Gives its id. */
int64_t stores_write_payload(struct store *store, const char *bytes, size_t size);
/* Whether the store has just these bytes under that id. */
bool stores_read_back(struct store *store, int64_t id, const char *bytes, size_t size,
                      struct error *err);
/* Also clears `err`. */
void assert_failure(bool ok, struct error *err, enum error_kind kind, const char *words);

#endif
