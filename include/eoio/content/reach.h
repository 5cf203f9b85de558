#ifndef EOIO_CONTENT_REACH_H
#define EOIO_CONTENT_REACH_H

/* What the XPaths of rows and columns can see of a document, told from their text alone. It errs on
 * the side of too much. So whatever lies outside it may be dropped while the document streams past,
 * and each XPath still gives what it would on the whole. All expressions here are valid ones. */

#include <stdbool.h>
#include <stddef.h>

/* The name of elements outside a row to which some path leads, as a header's fields. */
struct landmark {
    char *name;    /* Without a prefix. */
    bool ahead;    /* One that comes after the row would be found too. */
    bool anywhere; /* At any depth; otherwise as a child of an ancestor or of another landmark. */
    bool valued;   /* All that is within it may count. */
};

/* Start as {0}. Beside the landmarks, there are always the row and its ancestors' attributes. */
struct reach {
    bool whole; /* Anything may count. */
    struct landmark *landmarks;
    size_t count;
};

/* Which rows are sure to get one value. */
enum reach_scope {
    REACH_DOCUMENT,
    REACH_PARENT,
    REACH_ROW,
};

/* XPaths that are made of the one for rows. The caller frees them. */
struct reach_rows {
    char *candidates; /* Finds at least the rows, and needs only start tags for that. */
    char *root;       /* Finds the root element if it is the expected one. NULL if any will do. */
};

struct reach_rows reach_add_rows(struct reach *reach, const char *expression);
enum reach_scope reach_add_column(struct reach *reach, const char *expression);

/* NULL if that name is none. */
const struct landmark *reach_find(const struct reach *reach, const char *name);
void reach_free(struct reach *reach);

/* The expression, finding elements in any namespace. The caller frees it. */
char *reach_loosen(const char *expression);

#endif
