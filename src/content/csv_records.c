#include "eoio/content/csv_records.h"

#include "eoio/base/memory.h"

#include <csv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    OPTIONS = CSV_REPALL_NL | CSV_APPEND_NULL | CSV_EMPTY_IS_NULL,
    STRICT = CSV_STRICT | CSV_STRICT_FINI,
    SIZE_LIMIT = 16 << 20,
    FIELD_LIMIT = 16384, /* That of spreadsheets. */
    BLOCK = 4096,
};

struct csv_records {
    struct csv_parser parser;
    csv_visitor *visit;
    void *context;
    struct error failure; /* libcsv cannot be stopped within a piece. */

    struct csv_record record;
    struct cell *fields;
    size_t room;
    struct buffer texts; /* Of the fields that are not absent, each with its NUL. */
    bool after_cr;
};

uint64_t csv_count_breaks(const char *text, size_t size)
{
    uint64_t breaks = 0;
    if (size && (memchr(text, '\n', size) || memchr(text, '\r', size)))
        for (size_t i = 0; i < size; i++)
            breaks += text[i] == '\r' || (text[i] == '\n' && (!i || text[i - 1] != '\r'));
    return breaks;
}

static bool refuse(struct csv_records *records, uint64_t line, const char *why)
{
    return !records->failure.kind &&
           error_set(&records->failure, ERROR_INVALID, "line %" PRIu64 ": %s", line, why);
}

static void on_field(void *text, size_t size, void *context)
{
    struct csv_records *records = context;
    struct csv_record *record = &records->record;
    if (record->count == FIELD_LIMIT)
        refuse(records, record->line, "the row has more than 16384 fields, which is the limit");
    if (records->failure.kind)
        return;
    if (record->count == records->room)
        records->fields = memory_grow(records->fields, records->room++, sizeof *records->fields);
    records->fields[record->count++] = (struct cell){text, size};
    record->filled += size > 0;
    if (text)
        buffer_add(&records->texts, text, size + 1);
}

static void visit_record(struct csv_records *records)
{
    struct csv_record *record = &records->record;
    const char *text = records->texts.data;
    for (struct cell *field = records->fields; field < records->fields + record->count; field++)
        if (field->text) {
            field->text = text;
            text += field->size + 1;
        }
    record->fields = records->fields;
    /* DOS ends a file with this. */
    if (record->count > 1 || strcmp(records->texts.data, "\x1a") != 0)
        records->visit(records->context, record, &records->failure);
}

static void on_record(int end, void *context)
{
    struct csv_records *records = context;
    struct csv_record *record = &records->record;
    if (end != '\r' && end != '\n')
        refuse(records, record->line,
               "the row holds a separator, and the one heading does not show whether it is meant "
               "as one; put the value in quotes, or set separator");
    if (records->failure.kind)
        return;
    if (record->filled)
        visit_record(records);
    bool completes_crlf = end == '\n' && records->after_cr && !record->count;
    uint64_t breaks = csv_count_breaks(records->texts.data, records->texts.size) + !completes_crlf;
    *record = (struct csv_record){.line = record->line + breaks};
    records->after_cr = end == '\r';
    buffer_cut(&records->texts, 0);
}

static int ends_lone_field(unsigned char c)
{
    return c && strchr("\r\n" CSV_SEPARATORS, c);
}

static int is_space(unsigned char c)
{
    return c == ' ';
}

struct csv_records *csv_records_new(char separator, uint64_t line, csv_visitor *visit,
                                    void *context)
{
    struct csv_records *records = memory_new(1, sizeof *records);
    csv_init(&records->parser, OPTIONS | STRICT);
    csv_set_delim(&records->parser, (unsigned char)separator);
    if (!separator)
        csv_set_term_func(&records->parser, ends_lone_field);
    if (!separator || separator == '\t')
        csv_set_space_func(&records->parser, is_space);
    records->visit = visit;
    records->context = context;
    records->record.line = line;
    return records;
}

void csv_records_free(struct csv_records *records)
{
    if (!records)
        return;
    csv_free(&records->parser);
    error_clear(&records->failure);
    buffer_free(&records->texts);
    free(records->fields);
    free(records);
}

uint64_t csv_records_line(const struct csv_records *records)
{
    const struct csv_parser *parser = &records->parser;
    return records->record.line + csv_count_breaks(records->texts.data, records->texts.size) +
           csv_count_breaks((const char *)parser->entry_buf, parser->entry_pos);
}

static size_t parse(struct csv_records *records, const char *text, size_t size, unsigned options)
{
    csv_set_opts(&records->parser, (unsigned char)options);
    /* Its room for a field grows by this, and so doubles. */
    csv_set_blk_size(&records->parser, BLOCK + csv_get_buffer_size(&records->parser));
    size_t taken = csv_parse(&records->parser, text, size, on_field, on_record, records);
    if (csv_error(&records->parser) > CSV_EPARSE)
        memory_must(NULL);
    return taken;
}

bool csv_records_add(struct csv_records *records, const char *text, size_t size, struct error *err)
{
    for (size_t done = 0; done < size && !records->failure.kind;) {
        done += parse(records, text + done, size - done, OPTIONS | STRICT);
        if (done < size && records->parser.quoted)
            refuse(records, records->record.line,
                   "text follows a closing quote; within quotes, write a quote twice");
        else if (done < size)
            done += parse(records, text + done, 1, OPTIONS);
    }
    if (records->texts.size + records->parser.entry_pos > SIZE_LIMIT)
        refuse(records, records->record.line,
               records->parser.quoted ? "a quote is not closed within 16 MiB, the limit of a row"
                                      : "the row is over 16 MiB, which is the limit");
    return !records->failure.kind || error_copy(err, &records->failure);
}

bool csv_records_end(struct csv_records *records, struct error *err)
{
    if (!csv_records_add(records, "\n", 1, err))
        return false;
    if (records->parser.quoted)
        refuse(records, records->record.line, "a quote is never closed");
    return !records->failure.kind || error_copy(err, &records->failure);
}
