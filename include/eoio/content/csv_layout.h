#ifndef EOIO_CONTENT_CSV_LAYOUT_H
#define EOIO_CONTENT_CSV_LAYOUT_H

/* How a CSV file is laid out, told from its start: by the separator under which a line has all the
 * headings that are wanted. */

#include "eoio/base/error.h"
#include "eoio/base/text.h"

struct csv_layout {
    char separator;    /* 0: there is one column, and nothing shows a separator. */
    size_t start;      /* The size of a "sep=" line, without its end. */
    uint64_t line;     /* Of the headings; 0 for a text with nothing in it. */
    struct texts all;  /* The headings, up to the last that is not empty. */
    size_t width;      /* How many fields their line has. */
    size_t *positions; /* Of each wanted one. */
};

/* `head` is the start of the text, or with `ended` all of it. `separator` is 0 for any. A file that
 * lacks a heading or is ambiguous is ERROR_INVALID. Free the layout in any case. */
bool csv_layout_find(const char *head, bool ended, char separator, const struct texts *wanted,
                     struct csv_layout *layout, struct error *err);
void csv_layout_free(struct csv_layout *layout);

#endif
