#ifndef SUPPORT_SHOP_H
#define SUPPORT_SHOP_H

/* A story whose target is a database of its own, with the table
 *
 *     payments (n, file, id, amount, note)
 *
 * `n` counts the rows as they come, and `amount` must not be negative. Nothing in it is unique, so
 * what is loaded twice shows. */

#include "support/postgres.h"
#include "support/relay.h"
#include "support/story.h"

enum shop_kind {
    SHOP_POSTGRESQL,
    SHOP_MARIADB,
    SHOP_SQLITE,
    SHOP_KINDS,
};

struct shop {
    enum shop_kind kind;
    struct story story;
    const struct postgres *postgres;
    const char *name;    /* Of the database and its user; with SQLite, the file's path. */
    struct relay *relay; /* Through which the job reaches a server. */
    const char *odbc;
};

/* The lines and the statement that load CSV files of id, amount and note. */
#define SHOP_CSV "rows = csv\ncolumn.id = id\ncolumn.amount = amount\ncolumn.note = note\n"
#define SHOP_INSERT                                                                                \
    "INSERT INTO payments (file, id, amount, note) VALUES (:file, :id, :amount, :note)"

/* `lines` follow those that name the database and the file of `statements`. */
struct shop shop_new(enum shop_kind kind, const char *statements, const char *lines);
/* On a server that the test may stop. */
struct shop shop_on(const struct postgres *server, const char *statements, const char *lines);
void shop_rewrite(const struct shop *shop, const char *statements, const char *lines);

/* As its administrator. Returns the rows, with | between columns and spaces between rows. */
const char *shop_sql(const struct shop *shop, const char *sql);
/* Creates a table that the job's user owns. */
void shop_create(const struct shop *shop, const char *table, const char *columns);

/* Stages LANE_N.xml for each N from `first` to `last`, as CSV with the ids N.1 and N.2. */
void shop_stage(const struct shop *shop, const char *lane, int first, int last);
/* The ids in the table, in the order in which they came. */
const char *shop_ids(const struct shop *shop);
/* What that is after those files. */
const char *shop_ids_of(int first, int last);
/* Files 1 to `files` are in the table and on record, each once, and none was ever a letter. */
void shop_assert_all_once(const struct shop *shop, int files);

/* Starts a run, and returns when the relay holds back its first request with these words. */
struct child shop_stall_at(const struct shop *shop, const char *request);

#endif
