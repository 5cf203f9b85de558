#include "eoio/store/pg_values.h"

#include "eoio/store/pg_dialect.h"

#include <endian.h>
#include <limits.h>
#include <string.h>

/* From PostgreSQL's catalogue, where they never change. */
enum {
    BYTEA = 17,
    BIGINT = 20,
    BYTEA_ARRAY = 1001,
    BIGINT_ARRAY = 1016,
};

static void add_32(struct buffer *out, uint32_t number)
{
    number = htobe32(number);
    buffer_add(out, &number, sizeof number);
}

static void add_64(struct buffer *out, int64_t number)
{
    uint64_t wire = htobe64((uint64_t)number);
    buffer_add(out, &wire, sizeof wire);
}

static void add_array(struct buffer *out, const struct rows *rows, size_t column, bool numbers)
{
    const uint32_t head[] = {1, 1, numbers ? BIGINT : BYTEA, (uint32_t)rows->count, 1};
    for (size_t i = 0; i < sizeof head / sizeof *head; i++)
        add_32(out, head[i]);
    for (size_t row = 0; row < rows->count; row++) {
        size_t size = sizeof(int64_t);
        const char *bytes = numbers ? "" : rows_bytes(rows, row, column, &size);
        add_32(out, bytes ? (uint32_t)size : UINT32_MAX);
        if (numbers)
            add_64(out, rows->values[row * (rows->used / rows->count) + column]);
        else if (bytes)
            buffer_add(out, bytes, size);
    }
}

static void add_value(struct pg_values *values, const struct parameter *parameter, size_t column)
{
    int at = values->count++;
    struct buffer *own = &values->own[at];
    const struct rows *rows = parameter->type == 'r' ? parameter->bytes : NULL;
    bool numbers = strchr("in", rows ? rows->types[column] : parameter->type);
    if (rows)
        add_array(own, rows, column, numbers);
    else if (numbers)
        add_64(own, parameter->number);
    const char *start = own->data ? own->data : parameter->bytes;
    size_t size = own->data                         ? own->size
                  : parameter->type == 't' && start ? strlen(start)
                                                    : parameter->size;
    values->types[at] = rows ? (numbers ? BIGINT_ARRAY : BYTEA_ARRAY) : (numbers ? BIGINT : BYTEA);
    values->letters[at] = (rows ? "TI" : "ti")[numbers];
    values->starts[at] = start;
    /* The server refuses far less than that. */
    values->sizes[at] = size < INT_MAX ? (int)size : INT_MAX;
    values->formats[at] = 1;
    values->total += size;
}

void pg_values_fill(struct pg_values *values, const struct parameter *parameters, size_t count)
{
    *values = (struct pg_values){0};
    for (size_t i = 0; i < count; i++)
        for (size_t column = 0;
             column < pg_dialect_width(&parameters[i]) && values->count < PG_MOST_VALUES; column++)
            add_value(values, &parameters[i], column);
}

void pg_values_free(struct pg_values *values)
{
    for (int i = 0; i < values->count; i++)
        buffer_free(&values->own[i]);
}
