#ifndef EOIO_TARGET_STATEMENTS_H
#define EOIO_TARGET_STATEMENTS_H

/* A job's statements, read only as far as needed to part them, to find their parameters, and to
 * refuse those that would break the transaction. */

#include "eoio/base/error.h"
#include "eoio/base/text.h"
#include "eoio/target/sql_dialect.h"

/* The column of number N is PARAMETER_COLUMN + N. */
enum parameter {
    PARAMETER_PAYLOAD,
    PARAMETER_FILE,
    PARAMETER_LANE,
    PARAMETER_SEQ,
    PARAMETER_KEY,
    PARAMETER_COLUMN,
};

struct statement {
    char *sql; /* Without comments, and with a ? for each parameter. */
    size_t line;
    size_t *parameters; /* What each ? stands for. */
    size_t count;
    /* Of an INSERT that may as well be made for many rows at once: where its "(...)" of values
     * starts and ends in `sql`. Otherwise 0. */
    size_t values;
    size_t values_end;
    bool calls;   /* A procedure, which might commit. */
    bool lenient; /* MariaDB may only warn of a value that does not fit, even in strict mode. */
    bool creates; /* Something that later statements may need. */
};

struct statements {
    struct statement *items;
    size_t count;
};

/* `columns` are "name=...". A mistake is ERROR_USAGE, with `path` and the line. Start `statements`
 * as {0}, and free them either way. */
bool statements_parse(struct statements *statements, const char *text, const char *path,
                      const struct texts *columns, const struct sql_dialect *dialect,
                      struct error *err);
bool statements_use(const struct statements *statements, size_t parameter);
void statements_free(struct statements *statements);

#endif
