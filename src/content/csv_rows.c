#include "eoio/base/memory.h"
#include "eoio/content/csv_layout.h"
#include "eoio/content/csv_records.h"
#include "eoio/content/decoding.h"
#include "eoio/content/row_formats.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum {
    /* The headings end within so many bytes. */
    HEAD_SIZE = 1 << 20,
};

struct csv_rows {
    struct row_reader reader;
    struct texts headings;
    char separator;
    char *encoding;
    enum totals_rule totals;
    /* A feed's files mostly start alike. The layout holds for all with this first line. */
    char *first_line;
    struct csv_layout layout;
};

struct pass {
    struct csv_rows *csv;
    struct buffer head;
    struct csv_records *records; /* Once the layout is known. */
};

/* A value in a field too many or too few would land in the wrong column. */
static bool is_even(const struct csv_layout *layout, const struct csv_record *record)
{
    if (record->count < layout->all.count || record->count > layout->width)
        return false;
    for (size_t i = layout->all.count; i < record->count; i++)
        if (record->fields[i].size)
            return false;
    return true;
}

/* A second file that was appended may have brought its byte-order mark. */
static bool repeats_headings(const struct csv_layout *layout, const struct csv_record *record)
{
    static const char mark[] = "\xef\xbb\xbf";
    for (size_t i = 0; i < layout->all.count; i++) {
        const char *text = record->fields[i].size ? record->fields[i].text : "";
        if (!i && text_starts(text, mark) && layout->all.count > 1)
            continue;
        if (strcasecmp(text, layout->all.items[i]) != 0)
            return false;
    }
    return true;
}

/* Such as EUR. */
static bool is_currency(const char *text)
{
    return strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 3 && !text[3];
}

/* Whether letters show in it, other than a currency at its end. */
static bool has_words(const char *text)
{
    while (*text && !isalpha((unsigned char)*text))
        text++;
    return *text && !is_currency(text);
}

/* Such as "Total", "Total EUR" or "Total (12)". */
static bool names_totals(const char *text)
{
    static const char *const words[] = {
        "total",  "totals",      "grand total",    "subtotal",      "sum",    "summe",
        "gesamt", "gesamtsumme", "gesamtergebnis", "zwischensumme", "totaal", "totale"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t size = strlen(words[i]);
        if (strncasecmp(text, words[i], size) == 0 && strchr(" :", text[size]) &&
            !has_words(text + size))
            return true;
    }
    return false;
}

/* Such a word and then only figures, with columns left empty. Loaded, it would double the sums. */
static bool reads_like_totals(const struct csv_layout *layout, const struct csv_record *record)
{
    const struct cell *field = record->fields;
    while (!field->size)
        field++;
    if (record->filled < 2 || record->filled >= MAX(layout->all.count, 3) ||
        !names_totals(field->text))
        return false;
    while (++field < record->fields + record->count)
        if (field->size && has_words(field->text))
            return false;
    return true;
}

static bool is_unit(const struct cell *field)
{
    static const char *const signs[] = {"%", "$", "\xe2\x82\xac", "\xc2\xa3", "\xc2\xa5"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (text_equal(field->text, signs[i]))
            return true;
    return strchr("([", *field->text) && strchr(")]", field->text[field->size - 1]) &&
           !strpbrk(field->text, "0123456789");
}

/* Such as ",[kg],EUR". */
static bool reads_like_units(const struct csv_record *record)
{
    for (const struct cell *field = record->fields; field < record->fields + record->count; field++)
        if (field->size && !is_unit(field) && (record->fields->size || !is_currency(field->text)))
            return false;
    return record->count > 1;
}

static bool take_record(void *context, const struct csv_record *record, struct error *err)
{
    struct pass *pass = context;
    struct row_reader *reader = &pass->csv->reader;
    const struct csv_layout *layout = &pass->csv->layout;
    if (record->line <= layout->line)
        return true;
    const char *kind = reads_like_totals(layout, record)            ? "totals"
                       : !reader->count && reads_like_units(record) ? "units"
                                                                    : NULL;
    if (kind && pass->csv->totals != TOTALS_LOAD)
        return pass->csv->totals == TOTALS_SKIP ||
               error_set(err, ERROR_INVALID,
                         "line %" PRIu64 ": it reads like a line of %s; set totals = skip to "
                         "pass over such lines, or totals = load if they are rows",
                         record->line, kind);
    if (!is_even(layout, record))
        return error_set(
            err, ERROR_INVALID,
            "line %" PRIu64 ": the row has %zu field%s, but there are %zu headings%s", record->line,
            record->count, record->count == 1 ? "" : "s", layout->all.count,
            record->count > layout->all.count ? "; a value that holds the separator needs quotes"
                                              : "");
    if (repeats_headings(layout, record))
        return error_set(err, ERROR_INVALID,
                         "line %" PRIu64 ": the headings come again, as if two files were joined",
                         record->line);
    for (size_t i = 0; i < reader->columns; i++)
        reader->cells[i] = record->fields[layout->positions[i]];
    return row_reader_add(reader, record->line, err);
}

static bool search(struct csv_rows *csv, const char *head, bool ended, struct error *err)
{
    csv_layout_free(&csv->layout);
    return csv_layout_find(head, ended, csv->separator, &csv->headings, &csv->layout, err);
}

/* A first line with all the headings leaves nothing to find further down. */
static bool find_layout(struct csv_rows *csv, const char *head, bool ended, struct error *err)
{
    size_t size = strcspn(head, "\r\n");
    char *line = text_slice(head, size);
    struct error unfit = {0};
    bool fits = (head[size] || ended) && (text_equal(line, csv->first_line) ||
                                          (search(csv, line, true, &unfit) && csv->layout.line));
    text_replace(&csv->first_line, fits ? line : NULL);
    error_clear(&unfit);
    free(line);
    return fits || search(csv, head, ended, err);
}

static bool begin(struct pass *pass, bool ended, struct error *err)
{
    const struct csv_layout *layout = &pass->csv->layout;
    buffer_add(&pass->head, "", 0);
    if (!find_layout(pass->csv, pass->head.data, ended, err))
        return false;
    if (!layout->line)
        return true;
    pass->records = csv_records_new(layout->separator, 1, take_record, pass);
    return csv_records_add(pass->records, pass->head.data + layout->start,
                           pass->head.size - layout->start, err);
}

static bool take_text(void *context, const void *text, size_t size, struct error *err)
{
    struct pass *pass = context;
    if (pass->records)
        return csv_records_add(pass->records, text, size, err);
    buffer_add(&pass->head, text, size);
    return pass->head.size < HEAD_SIZE || begin(pass, false, err);
}

static bool refuse_garbled(const struct pass *pass, struct error *err)
{
    const char *encoding = pass->csv->encoding;
    uint64_t line = pass->records ? csv_records_line(pass->records)
                                  : 1 + csv_count_breaks(pass->head.data, pass->head.size);
    return error_set(err, ERROR_INVALID,
                     "line %" PRIu64 ": it is not text in %s. Have it saved as UTF-8, or set "
                     "encoding, such as windows-1252 or utf-16le",
                     line, encoding ? encoding : "UTF-8");
}

static bool each(struct row_reader *reader, const struct source *payload, struct error *err)
{
    struct pass pass = {.csv = (struct csv_rows *)reader};
    bool garbled = false;
    bool ok = decoding_pour(payload, pass.csv->encoding, &(struct sink){take_text, &pass}, &garbled,
                            err) &&
              (!garbled || refuse_garbled(&pass, err)) &&
              (pass.records || begin(&pass, true, err)) &&
              (!pass.records || csv_records_end(pass.records, err));
    csv_records_free(pass.records);
    buffer_free(&pass.head);
    return ok;
}

static void free_reader(struct row_reader *reader)
{
    struct csv_rows *csv = (struct csv_rows *)reader;
    texts_free(&csv->headings);
    csv_layout_free(&csv->layout);
    free(csv->first_line);
    free(csv->encoding);
    free(csv);
}

struct row_reader *csv_rows_new(const struct row_settings *settings, struct error *err)
{
    static const struct row_format format = {each, free_reader};
    if (settings->encoding && !decoding_is_known(settings->encoding, err))
        return NULL;
    struct csv_rows *csv = memory_new(1, sizeof *csv);
    csv->reader.format = &format;
    csv->separator = settings->separator;
    csv->totals = settings->totals;
    csv->encoding = text_copy(settings->encoding);
    for (size_t i = 0; i < settings->columns.count; i++)
        texts_add(&csv->headings, strchr(settings->columns.items[i], '=') + 1);
    return &csv->reader;
}
