#ifndef EOIO_CONTENT_ROW_FORMATS_H
#define EOIO_CONTENT_ROW_FORMATS_H

/* The formats behind rows.h. */

#include "eoio/content/rows.h"

struct row_format {
    bool (*each)(struct row_reader *reader, const struct source *payload, struct error *err);
    void (*free)(struct row_reader *reader);
};

/* The first member of each implementation. */
struct row_reader {
    const struct row_format *format;
    bool allow_empty;
    size_t columns;
    struct cell *cells; /* For the format to fill. */

    /* Of the payload that is being read. */
    row_visitor *visit;
    void *context;
    uint64_t count;
};

/* Hands the cells to the visitor. */
bool row_reader_add(struct row_reader *reader, uint64_t line, struct error *err);

/* A mistake is ERROR_USAGE. */
struct row_reader *csv_rows_new(const struct row_settings *settings, struct error *err);
struct row_reader *xml_rows_new(const struct row_settings *settings, struct error *err);

#endif
