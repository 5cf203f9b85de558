#include "eoio/content/rows.h"

#include "eoio/base/memory.h"
#include "eoio/content/row_formats.h"

#include <stdlib.h>

struct row_reader *row_reader_new(const struct row_settings *settings, struct error *err)
{
    struct row_reader *reader =
        settings->path ? xml_rows_new(settings, err) : csv_rows_new(settings, err);
    if (reader) {
        reader->allow_empty = settings->allow_empty;
        reader->columns = settings->columns.count;
        reader->cells = memory_new(reader->columns, sizeof *reader->cells);
    }
    return reader;
}

void row_reader_free(struct row_reader *reader)
{
    if (!reader)
        return;
    free(reader->cells);
    reader->format->free(reader);
}

bool row_reader_add(struct row_reader *reader, uint64_t line, struct error *err)
{
    return reader->visit(reader->context, &(struct row){++reader->count, line, reader->cells}, err);
}

bool row_reader_each(struct row_reader *reader, const struct source *payload, row_visitor *visit,
                     void *context, struct error *err)
{
    reader->visit = visit;
    reader->context = context;
    reader->count = 0;
    if (payload->size && !reader->format->each(reader, payload, err))
        return false;
    return reader->count || reader->allow_empty ||
           error_set(err, ERROR_INVALID,
                     "%s; if such a file is to count as delivered, set allow_empty = yes",
                     payload->size ? "it has no rows" : "it is empty");
}
