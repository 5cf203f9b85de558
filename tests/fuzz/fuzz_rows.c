/* A line with "csv" or the XPath of rows, a line with a column, and then a payload. */

#include "fuzz/fuzz.h"

#include "eoio/content/rows.h"

struct seen {
    uint64_t count;
    uint64_t line;
};

static bool check(void *context, const struct row *row, struct error *err)
{
    (void)err;
    struct seen *seen = context;
    const struct cell *cell = row->cells;
    require(row->number == ++seen->count && row->line >= seen->line);
    require(cell->size == (cell->text ? strlen(cell->text) : 0));
    seen->line = row->line;
    return true;
}

static void read_payload(struct row_reader *reader, const struct buffer *payload)
{
    struct source source = source_of_buffer(payload);
    struct seen seen[2] = {{.line = 1}, {.line = 1}};
    for (int i = 0; i < 2; i++) {
        struct error err = {0};
        bool ok = row_reader_each(reader, &source, check, &seen[i], &err);
        require(ok ? seen[i].count && !err.kind : err.kind == ERROR_INVALID);
        error_clear(&err);
    }
    require(seen[0].count == seen[1].count && seen[0].line == seen[1].line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *rest = NULL;
    char *path = halves(data, size, '\n', &rest);
    const char *end = strchr(rest, '\n');
    if (end) {
        char *column = text_format("c=%.*s", (int)(end - rest), rest);
        struct row_settings settings = {.path = text_equal(path, "csv") ? NULL : path,
                                        .columns = {&column, 1}};
        struct error err = {0};
        struct row_reader *reader = row_reader_new(&settings, &err);
        require(reader ? !err.kind : err.kind == ERROR_USAGE);
        size_t start = (size_t)(end + 1 - path);
        if (reader)
            read_payload(reader, &(struct buffer){(char *)data + start, size - start, 0});
        row_reader_free(reader);
        error_clear(&err);
        free(column);
    }
    free(path);
    return 0;
}
