#ifndef EOIO_STORE_JOURNAL_CHECK_H
#define EOIO_STORE_JOURNAL_CHECK_H

/* The chain covers only a record's line. This holds all that the store derives from the lines
 * against them: the other columns, their indexes, and the totals. It lives within one view. */

#include "eoio/store/journal.h"

struct journal_check;

struct journal_check *journal_check_new(struct store *store);
void journal_check_free(struct journal_check *check);

/* Visits every row, whatever its number. */
void journal_check_each(struct journal_check *check, journal_visitor *visit, void *context);
/* During a visit, with its line as parsed. Fails with the column that says something else. */
bool journal_check_row(struct journal_check *check, const json_t *line, struct error *err);
/* After the last row: the indexes and the totals. */
bool journal_check_end(struct journal_check *check, struct error *err);

/* Appends the totals of the rows so far to a checkpoint, from which a later check takes them. */
void journal_check_save(const struct journal_check *check, json_t *checkpoint);

#endif
