#ifndef EOIO_TARGET_SQL_DIALECT_H
#define EOIO_TARGET_SQL_DIALECT_H

/* All in which databases and their drivers differ, as data. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Beyond standard strings, names and comments. */
enum sql_syntax {
    SYNTAX_POSTGRESQL = 1, /* $$ quotes, E'' strings and comments within comments. */
    SYNTAX_MARIADB = 2,    /* Backslashes in all strings, and # comments. */
    SYNTAX_BACKTICKS = 4,
    SYNTAX_BRACKETS = 8,
};

/* A text that it lacks is NULL. Options and statements go through sql_dialect_limit(). */
struct sql_dialect {
    const char *name;
    const char *clues; /* Parted by |. One is in the name of its driver, and one in its own. */
    unsigned syntax;
    const char *options; /* For the connection string, unless that has its own. */
    const char *check_options;
    const char *session; /* Runs after the login. */
    const char *file;    /* Gives an empty text unless the job has named a file. */
    const char *begin;   /* Runs first in each transaction. */

    size_t most_parameters; /* Of an INSERT of several rows; 0 if it has none. */
    bool undoes_tables;     /* CREATE, TRUNCATE and the like are part of a transaction. */
    bool is_mariadb;        /* Or MySQL: much there is no part of a transaction. */
    bool binds_either;      /* It cannot describe a parameter, and takes text or bytes for any. */
    bool binds_plainly;     /* Its driver passes any amount of UTF-8 on as a VARCHAR. */
    bool has_one_writer;
    bool has_limit; /* LIMIT and OFFSET. */
    bool explains;  /* EXPLAIN tells of faults that preparing does not. */
    const char *big_integer;
    const char *table_options;
    const char *unless_there; /* After an INSERT, lets it pass over a key that is there. */
};

/* The known ones, and last that of any other database. */
extern const struct sql_dialect sql_dialects[];
extern const size_t sql_dialect_count;

/* By the name of a driver or of a database system. */
const struct sql_dialect *sql_dialect_named(const char *name);

/* `text` with limits that follow from `timeout`: {ms} and {s} for a statement, a little under it so
 * that the database speaks first, and {idle_ms} and {idle_s} for a transaction whose client has
 * fallen silent. The caller frees it. */
char *sql_dialect_limit(const char *text, int64_t timeout);

#endif
