#ifndef EOIO_TARGET_KEY_TABLE_H
#define EOIO_TARGET_KEY_TABLE_H

/* The table in which a database keeps the keys of what it has loaded. Jobs may share one.
 *
 * No file is to blame for a fault in it, so each is ERROR_UNREACHABLE, or ERROR_REFUSED if it
 * needs a person. */

#include "eoio/target/sql_query.h"

struct key_table {
    /* The caller sets these, which it lends, and the rest to 0. */
    struct odbc *odbc;
    const char *name;
    const char *owner;

    struct sql_query *insert;
    struct sql_query *select;
};

/* Outside a transaction. Creates the table if it is missing, and proves that it takes a key only
 * once, and not at all from a transaction that is rolled back. With `notes` it changes nothing, and
 * tells there what it has found. Call key_table_close() either way. */
bool key_table_open(struct key_table *table, struct texts *notes, struct error *err);
void key_table_close(struct key_table *table);
/* Outside a transaction: whether the connection still works. */
bool key_table_answers(struct key_table *table);

/* Begins a transaction, as odbc_begin(), that holds each of these keys unless it is `there`
 * already, and durably so. It waits for any other transaction that holds one. Commit or roll back
 * either way. */
bool key_table_claim(struct key_table *table, char *const *keys, size_t count, int64_t now,
                     bool calls, bool *there, struct error *err);

/* Proves that the transaction which has claimed this key is still the open one. A procedure or a
 * driver may have rolled it back and begun another, and said nothing. */
bool key_table_holds(struct key_table *table, char *key, struct error *err);

/* Outside a transaction. Removes the owner's keys from before that time. */
bool key_table_prune(struct key_table *table, int64_t before, struct error *err);

#endif
