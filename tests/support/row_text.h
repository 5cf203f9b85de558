#ifndef SUPPORT_ROW_TEXT_H
#define SUPPORT_ROW_TEXT_H

/* A payload's rows as one text: "1|'a'|-" for a row on line 1 with a value and an absent one, and a
 * space between rows. An error follows them after "! ". */

#include "eoio/content/rows.h"
#include "support/testing.h"

/* `columns` are XPaths or headings, with " & " between them. The prefix p stands for urn:p. */
struct row_settings row_settings_of(const char *path, const char *columns);

const char *rows_as_text(struct row_settings settings, const void *bytes, size_t size);

/* A payload of `head`, `middle` so many times, and `tail`, which takes no memory. */
struct source repeating_source(const char *head, const char *middle, uint64_t times,
                               const char *tail);
/* Gives the text of the last row, or the error. Sets *growth to the most that the heap has grown.
 */
const char *last_row_as_text(struct row_settings settings, struct source source, size_t *growth);

#endif
