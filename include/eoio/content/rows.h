#ifndef EOIO_CONTENT_ROWS_H
#define EOIO_CONTENT_ROWS_H

/* A payload as rows of values, from CSV or XML. Memory does not grow with the payload, which never
 * makes this code read a file or the network. One thread uses a handle at a time. */

#include "eoio/base/source.h"
#include "eoio/base/text.h"

/* What becomes of a line of CSV that reads like "Total,,,1302.75", and of one of units. */
enum totals_rule {
    TOTALS_INVALID,
    TOTALS_SKIP,
    TOTALS_LOAD,
};

struct row_settings {
    char *path;              /* The XPath that finds the rows; NULL for CSV. */
    struct texts columns;    /* "name=XPath" or "name=heading". Names are in lower case. */
    struct texts namespaces; /* "prefix=uri" */
    char separator;          /* Of CSV; 0 for the one that its headings show. */
    char *encoding;          /* Of CSV without a byte-order mark; NULL for UTF-8. */
    enum totals_rule totals;
    bool allow_empty; /* A payload may have no rows. */
};

struct cell {
    const char *text; /* UTF-8 that ends in an uncounted NUL and holds no other. NULL: absent. */
    size_t size;
};

struct row {
    uint64_t number;          /* From 1. */
    uint64_t line;            /* On which it starts. */
    const struct cell *cells; /* One for each column of the settings, in their order. */
};

/* The row lasts until it returns. Failing ends the reading with that error. */
typedef bool row_visitor(void *context, const struct row *row, struct error *err);

struct row_reader;

/* A mistake is ERROR_USAGE. Keeps no pointer into `settings`. */
struct row_reader *row_reader_new(const struct row_settings *settings, struct error *err);
/* Takes NULL. */
void row_reader_free(struct row_reader *reader);

/* Visits the rows in order. A payload at fault is ERROR_INVALID, with its line, and so is one
 * without rows unless the settings allow that. A fault or damage may show only at the very end, so
 * make nothing final before this has succeeded. */
bool row_reader_each(struct row_reader *reader, const struct source *payload, row_visitor *visit,
                     void *context, struct error *err);

#endif
