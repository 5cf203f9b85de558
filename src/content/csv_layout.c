#include "eoio/content/csv_layout.h"

#include "eoio/base/memory.h"
#include "eoio/content/csv_records.h"
#include "eoio/content/document.h"
#include "eoio/core/pattern.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum {
    TITLE_LINES = 20,
    /* A title is one field, or a label and its value. */
    TITLE_FIELDS = 2,
    HEADINGS_SHOWN = 12,
    PIECE = 512,
};

/* The search under one separator. Its layout is that of the most likely line so far. */
struct trial {
    const struct texts *wanted; /* Folded. */
    struct csv_layout layout;
    size_t found;
    size_t repeated; /* A wanted heading that is there twice, or SIZE_MAX. */
    size_t records;
    size_t fullest; /* Of the lines above, and where that is. */
    uint64_t fullest_line;
    struct error fault;
};

/* The one spelling of a heading, whatever its letter case and blanks. */
static char *fold(const char *heading)
{
    static const char no_break_space[] = "\xc2\xa0";
    char *text = text_copy(heading ? heading : "");
    for (char *at = text; (at = strstr(at, no_break_space));)
        memset(at, ' ', strlen(no_break_space));
    document_normalise_text(text);
    char *folded = pattern_fold(text);
    free(text);
    return folded;
}

void csv_layout_free(struct csv_layout *layout)
{
    texts_free(&layout->all);
    free(layout->positions);
    *layout = (struct csv_layout){0};
}

static void keep_layout(struct trial *trial, const struct csv_record *record, size_t *positions)
{
    size_t named = record->count;
    while (!record->fields[named - 1].size)
        named--;
    char separator = trial->layout.separator;
    csv_layout_free(&trial->layout);
    trial->layout = (struct csv_layout){separator, .line = record->line, .width = record->count};
    trial->layout.positions = positions;
    for (size_t i = 0; i < named; i++)
        texts_add(&trial->layout.all, record->fields[i].size ? record->fields[i].text : "");
}

static bool try_record(void *context, const struct csv_record *record, struct error *err)
{
    struct trial *trial = context;
    const struct texts *wanted = trial->wanted;
    size_t *positions = memory_new(wanted->count, sizeof *positions);
    bool *seen = memory_new(wanted->count, sizeof *seen);
    size_t found = 0;
    size_t repeated = SIZE_MAX;
    for (size_t i = 0; i < record->count; i++) {
        char *heading = fold(record->fields[i].text);
        for (size_t w = 0; w < wanted->count; w++) {
            if (!*heading || !text_equal(heading, wanted->items[w]))
                continue;
            repeated = seen[w] ? w : repeated;
            found += !seen[w];
            seen[w] = true;
            positions[w] = i;
        }
        free(heading);
    }
    for (size_t w = 0; w < wanted->count; w++)
        positions[w] = seen[w] ? positions[w] : SIZE_MAX;
    free(seen);
    if (found > trial->found || !trial->layout.line) {
        keep_layout(trial, record, positions);
        trial->found = found;
        trial->repeated = repeated;
    } else {
        free(positions);
    }
    if (found == wanted->count || ++trial->records > TITLE_LINES)
        return error_set(err, ERROR_STOPPED, "enough");
    if (record->filled > trial->fullest) {
        trial->fullest = record->filled;
        trial->fullest_line = record->line;
    }
    return true;
}

static void try_separator(struct trial *trial, const char *text, bool ended)
{
    struct csv_records *records = csv_records_new(trial->layout.separator, 1, try_record, trial);
    bool ok = true;
    for (size_t size = 0; ok && (size = strnlen(text, PIECE)); text += size)
        ok = csv_records_add(records, text, size, &trial->fault);
    if (ok && ended)
        csv_records_end(records, &trial->fault);
    csv_records_free(records);
}

/* Excel's first line "sep=;", which it pads and quotes when it saves the file again. Returns its
 * size, or 0. */
static size_t read_sep_line(const char *head, char *separator)
{
    const char *at = head + (*head == '"');
    if (strncasecmp(at, "sep=", strlen("sep=")) != 0)
        return 0;
    at += strlen("sep=");
    if ((!ispunct((unsigned char)*at) && *at != '\t') || *at == '"')
        return 0;
    const char *end = at + 1 + strspn(at + 1, "\" " CSV_SEPARATORS);
    if (!strchr("\r\n", *end))
        return 0;
    *separator = *at;
    return (size_t)(end - head);
}

static bool is_better(const struct trial *a, const struct trial *b)
{
    if (a->found != b->found)
        return a->found > b->found;
    if (a->found && a->layout.line != b->layout.line)
        return a->layout.line < b->layout.line;
    return a->layout.width > b->layout.width;
}

static bool refuse_missing(const struct trial *trial, const struct texts *wanted, struct error *err)
{
    const struct csv_layout *layout = &trial->layout;
    size_t missing = 0;
    while (layout->positions[missing] != SIZE_MAX)
        missing++;
    struct buffer list = {0};
    for (size_t i = 0; i < MIN(layout->all.count, HEADINGS_SHOWN); i++)
        buffer_format(&list, "%s\"%.40s\"", i ? ", " : "", layout->all.items[i]);
    error_set(err, ERROR_INVALID, "line %" PRIu64 ": there is no heading \"%s\"%s%s%s",
              layout->line, wanted->items[missing],
              /* Without any of them, this may be a row, and its values are not for a log. */
              trial->found ? ", only " : ", nor any other of the columns' headings",
              trial->found ? list.data : "",
              trial->found && layout->all.count > HEADINGS_SHOWN ? " and more" : "");
    buffer_free(&list);
    return false;
}

static bool judge(const struct trial *trial, const struct texts *wanted, bool ended,
                  struct error *err)
{
    const struct csv_layout *layout = &trial->layout;
    if (!trial->found && !layout->line && trial->fault.kind)
        return error_copy(err, &trial->fault);
    if (!layout->line)
        return ended || error_set(err, ERROR_INVALID, "line 1: no headings are near its start");
    if (trial->found < wanted->count)
        return refuse_missing(trial, wanted, err);
    if (trial->repeated != SIZE_MAX)
        return error_set(err, ERROR_INVALID, "line %" PRIu64 ": the heading \"%s\" is there twice",
                         layout->line, wanted->items[trial->repeated]);
    if (trial->fullest >= layout->all.count ||
        trial->fullest > MAX(TITLE_FIELDS, layout->all.count / 2))
        return error_set(err, ERROR_INVALID,
                         "line %" PRIu64 ": it may be a row, but the headings come only on line "
                         "%" PRIu64,
                         trial->fullest_line, layout->line);
    return true;
}

/* Whether another separator gives all the headings too, in other fields. */
static bool has_rival(const struct trial *trials, size_t count, const struct trial *best)
{
    for (const struct trial *other = trials; other < trials + count; other++)
        if (other != best && other->found == best->wanted->count &&
            other->layout.line == best->layout.line && best->layout.width > 1)
            return true;
    return false;
}

bool csv_layout_find(const char *head, bool ended, char separator, const struct texts *wanted,
                     struct csv_layout *layout, struct error *err)
{
    struct texts folded = {0};
    for (size_t i = 0; i < wanted->count; i++) {
        char *heading = fold(wanted->items[i]);
        texts_add(&folded, heading);
        free(heading);
    }
    size_t start = read_sep_line(head, &separator);
    const char *separators = separator ? &separator : CSV_SEPARATORS;
    size_t count = separator ? 1 : strlen(CSV_SEPARATORS);
    struct trial trials[sizeof CSV_SEPARATORS] = {0};
    struct trial *best = trials;
    for (size_t i = 0; i < count; i++) {
        trials[i] = (struct trial){.wanted = &folded, .layout.separator = separators[i]};
        try_separator(&trials[i], head + start, ended);
        best = is_better(&trials[i], best) ? &trials[i] : best;
    }
    bool ok =
        judge(best, wanted, ended, err) &&
        (!has_rival(trials, count, best) ||
         error_set(err, ERROR_INVALID,
                   "line %" PRIu64 ": the headings fit more than one separator; set separator",
                   best->layout.line));
    *layout = best->layout;
    best->layout = (struct csv_layout){0};
    layout->start = start;
    if (!separator && layout->width == 1)
        layout->separator = '\0';
    for (size_t i = 0; i < count; i++) {
        csv_layout_free(&trials[i].layout);
        error_clear(&trials[i].fault);
    }
    texts_free(&folded);
    return ok;
}
