#ifndef EOIO_STORE_ROW_H
#define EOIO_STORE_ROW_H

/* Reads a result row from left to right. A value that cannot be right fails the connection. */

#include "eoio/base/digest.h"
#include "eoio/base/text.h"
#include "eoio/core/position.h"
#include "eoio/store/db.h"

struct row {
    struct db *db;
    sqlite3_stmt *query;
    int column;
};

int64_t row_number(struct row *row);
/* From 0 to `highest`. */
unsigned row_choice(struct row *row, unsigned highest);
/* Copies, for the caller to free. row_text() keeps NULL; row_name() never gives it. */
char *row_text(struct row *row);
char *row_name(struct row *row);
struct digest row_digest(struct row *row);
/* False for NULL. */
bool row_position(struct row *row, struct position *position);

/* The first column of all rows. */
struct texts row_names(struct db *db, sqlite3_stmt *query);

#endif
