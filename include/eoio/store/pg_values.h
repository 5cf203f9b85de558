#ifndef EOIO_STORE_PG_VALUES_H
#define EOIO_STORE_PG_VALUES_H

/* A statement's parameters in PostgreSQL's binary format. A number is a bigint, text and bytes are
 * a bytea, and each column of a batch is an array. */

#include "eoio/store/db_engine.h"
#include "eoio/store/libpq.h"

enum {
    PG_MOST_VALUES = 64
};

/* The first five are libpq's arguments. It borrows the parameters' bytes, and must not move. */
struct pg_values {
    int count;
    Oid types[PG_MOST_VALUES];
    const char *starts[PG_MOST_VALUES];
    int sizes[PG_MOST_VALUES];
    int formats[PG_MOST_VALUES];
    char letters[PG_MOST_VALUES + 1]; /* The types, as text. */
    size_t total;                     /* Of the sizes. */
    struct buffer own[PG_MOST_VALUES];
};

void pg_values_fill(struct pg_values *values, const struct parameter *parameters, size_t count);
void pg_values_free(struct pg_values *values);

#endif
