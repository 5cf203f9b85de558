#ifndef EOIO_CONTENT_CSV_RECORDS_H
#define EOIO_CONTENT_CSV_RECORDS_H

/* CSV text as records of fields, by RFC 4180. Any of CR, LF and CRLF ends a line. Blanks around a
 * field are dropped unless quotes enclose them, and a quote within a field without quotes is text.
 * A record in which no field has any text is passed over. */

#include "eoio/content/rows.h"

/* Every separator that eoio knows. */
#define CSV_SEPARATORS ",;\t|"

struct csv_record {
    uint64_t line;             /* On which it starts. */
    const struct cell *fields; /* One without text and quotes is absent. */
    size_t count;
    size_t filled; /* How many have text. */
};

/* The record lasts until it returns. Failing ends the reading with that error. */
typedef bool csv_visitor(void *context, const struct csv_record *record, struct error *err);

struct csv_records;

/* The text starts on `line`. With 0 for `separator`, each record has one field, and any known
 * separator outside quotes is a fault. */
struct csv_records *csv_records_new(char separator, uint64_t line, csv_visitor *visit,
                                    void *context);
/* Takes NULL. */
void csv_records_free(struct csv_records *records);

/* A fault is ERROR_INVALID, with its line. */
bool csv_records_add(struct csv_records *records, const char *text, size_t size, struct error *err);
bool csv_records_end(struct csv_records *records, struct error *err);

/* That of the next byte. */
uint64_t csv_records_line(const struct csv_records *records);
uint64_t csv_count_breaks(const char *text, size_t size);

#endif
