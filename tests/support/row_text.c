#include "support/row_text.h"

#include "eoio/base/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

size_t __sanitizer_get_current_allocated_bytes(void);

enum {
    COLUMNS = 16,
};

struct row_settings row_settings_of(const char *path, const char *columns)
{
    static char prefix[] = "p=urn:p";
    static char *namespaces[] = {prefix};
    struct row_settings settings = {.path = (char *)path, .namespaces = {namespaces, 1}};
    settings.columns.items = keep(memory_new(COLUMNS, sizeof(char *)));
    for (const char *at = columns; at;) {
        const char *end = strstr(at, " & ");
        int size = (int)(end ? (size_t)(end - at) : strlen(at));
        size_t index = settings.columns.count++;
        settings.columns.items[index] = (char *)format("c%zu=%.*s", index + 1, size, at);
        at = end ? end + strlen(" & ") : NULL;
    }
    return settings;
}

struct notes {
    size_t columns;
    bool only_last;
    struct buffer text;
    uint64_t count;
    size_t most;
};

static bool note(void *context, const struct row *row, struct error *err)
{
    (void)err;
    struct notes *notes = context;
    assert_int_equal(row->number, ++notes->count);
    if (notes->only_last)
        buffer_cut(&notes->text, 0);
    if (row->number % 1000 == 1)
        notes->most = MAX(notes->most, __sanitizer_get_current_allocated_bytes());
    buffer_format(&notes->text, "%s%" PRIu64, notes->text.size ? " " : "", row->line);
    for (const struct cell *cell = row->cells; cell < row->cells + notes->columns; cell++) {
        assert_int_equal(cell->size, cell->text ? strlen(cell->text) : 0);
        buffer_text(&notes->text, cell->text ? "|'" : "|-");
        buffer_add(&notes->text, cell->text, cell->size);
        buffer_text(&notes->text, cell->text ? "'" : "");
    }
    return true;
}

static const char *read_all(struct row_settings settings, struct source source, struct notes *notes)
{
    struct error err = {0};
    struct row_reader *reader = row_reader_new(&settings, &err);
    assert_ok(reader, &err);
    notes->columns = settings.columns.count;
    if (!row_reader_each(reader, &source, note, notes, &err)) {
        assert_int_equal(err.kind, ERROR_INVALID);
        buffer_format(&notes->text, "%s! %s", notes->text.size ? " " : "", err.text);
    }
    error_clear(&err);
    row_reader_free(reader);
    return keep(buffer_take(&notes->text));
}

const char *rows_as_text(struct row_settings settings, const void *bytes, size_t size)
{
    struct buffer buffer = {(char *)bytes, size, size};
    return read_all(settings, source_of_buffer(&buffer), &(struct notes){0});
}

struct repetition {
    const char *parts[3];
    uint64_t sizes[3];
    uint64_t times;
};

static bool read_repetition(const struct source *source, uint64_t offset, void *into, size_t size,
                            struct error *err)
{
    (void)err;
    const struct repetition *made = source->context;
    uint64_t tail = made->sizes[0] + made->sizes[1] * made->times;
    for (size_t done = 0, step = 0; done < size; done += step) {
        uint64_t at = offset + done;
        int part = at < made->sizes[0] ? 0 : at < tail ? 1 : 2;
        at = part == 0 ? at : part == 1 ? (at - made->sizes[0]) % made->sizes[1] : at - tail;
        step = MIN(size - done, made->sizes[part] - at);
        memcpy((char *)into + done, made->parts[part] + at, step);
    }
    return true;
}

struct source repeating_source(const char *head, const char *middle, uint64_t times,
                               const char *tail)
{
    struct repetition *made = keep(memory_new(1, sizeof *made));
    *made = (struct repetition){
        {head, middle, tail}, {strlen(head), strlen(middle), strlen(tail)}, times};
    return (struct source){strlen(head) + strlen(middle) * times + strlen(tail), read_repetition,
                           made};
}

const char *last_row_as_text(struct row_settings settings, struct source source, size_t *growth)
{
    size_t before = __sanitizer_get_current_allocated_bytes();
    struct notes notes = {.only_last = true, .most = before};
    const char *text = read_all(settings, source, &notes);
    if (growth)
        *growth = notes.most - before;
    return text;
}
