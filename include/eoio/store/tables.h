#ifndef EOIO_STORE_TABLES_H
#define EOIO_STORE_TABLES_H

/* The tables of the present format that hold a job's keys, which both engines have alike. */

#include <stddef.h>

struct table_shape {
    const char *name;
    const char *columns;
    const char *types; /* A letter for each column: i, t or b, as for db_query(). */
    const char *key;   /* The columns that tell its rows apart, or NULL. */
};

/* A file comes before its place. A number that is NULL means the same as 0. */
extern const struct table_shape tables[];
extern const size_t table_count;

/* NULL if there is none of that name. */
const struct table_shape *tables_find(const char *name);

/* A name as the log spells it, for a column that only finds rows. An index of PostgreSQL's takes
 * 2,704 bytes, so a longer one gives way to its digest. NULL stays NULL. The caller frees it. */
char *tables_search_word(const char *name);

#endif
