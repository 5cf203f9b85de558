#include "eoio/audit/search.h"

#include "eoio/audit/words.h"
#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/core/regex.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHORTEST_HASH = 8, /* A shorter number would start some hash by chance. */
    SHOWN_TIME = sizeof "2026-12-31 09:12:00" - 1,
    MOST_STEPS = 100000000,
};

struct wording {
    char *text;
    pcre2_code *code;
    char *clue; /* What the line of any such record holds, to pass over most unparsed; or NULL. */
};

/* A row that was copied from a page has tabs and line breaks between its cells. */
static char *with_single_spaces(const char *text)
{
    struct buffer out = {0};
    static const char space[] = " \t\r\n";
    for (text += strspn(text, space); *text; text += strspn(text, space)) {
        size_t size = strcspn(text, space);
        buffer_text(&out, out.size ? " " : "");
        buffer_add(&out, text, size);
        text += size;
    }
    return buffer_take(&out);
}

/* Its longest run of ASCII letters and digits that only a value can have brought into a row. */
static char *find_clue(const char *text)
{
    char *clue = NULL;
    for (size_t size = 0; *text; text += size ? size : 1) {
        for (size = 0; isascii(text[size]) && isalnum(text[size]);)
            size++;
        char *run = text_slice(text, size);
        if (size > (clue ? strlen(clue) : 0) && !words_may_say(run))
            text_replace(&clue, run);
        free(run);
    }
    return clue;
}

struct wording *wording_new(const char *text)
{
    if (!text)
        return NULL;
    struct wording *wording = memory_new(1, sizeof *wording);
    struct error too_long = {0};
    char *spelled = text_utf8(text);
    wording->text = with_single_spaces(spelled);
    wording->clue = find_clue(wording->text);
    wording->code = regex_compile(wording->text, PCRE2_LITERAL | PCRE2_CASELESS | PCRE2_UTF,
                                  PCRE2_NEWLINE_LF, &too_long);
    error_clear(&too_long);
    free(spelled);
    return wording;
}

void wording_free(struct wording *wording)
{
    if (!wording)
        return;
    pcre2_code_free(wording->code);
    free(wording->clue);
    free(wording->text);
    free(wording);
}

bool wording_is_in(const struct wording *wording, const char *text)
{
    if (!wording)
        return true;
    char *plain = with_single_spaces(text);
    bool found =
        strcasestr(plain, wording->text) ||
        (wording->code && regex_match(wording->code, plain, strlen(plain), MOST_STEPS, NULL) >= 0);
    free(plain);
    return found;
}

static bool is_in_values(const struct wording *wording, json_t *record)
{
    for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at)) {
        const char *key = json_object_iter_key(at);
        const char *value = json_string_value(json_object_iter_value(at));
        size_t size = strlen(wording->text);
        if (!value || text_equal(key, "prev") || (text_equal(key, "time") && size < SHOWN_TIME))
            continue;
        bool is_hash = text_ends(key, "sha256") || text_equal(key, "fingerprint") ||
                       text_equal(key, "head") || text_equal(key, "start");
        if (is_hash ? size >= SHORTEST_HASH && !strncasecmp(value, wording->text, size)
                    : wording_is_in(wording, value))
            return true;
    }
    return false;
}

/* The column of targets shows only in a job with several. A bare number would be in most times. */
static bool is_in_row(const struct wording *wording, const json_t *record, bool with_target)
{
    const char *time = json_get_text(record, "time");
    const char *cells[] = {json_get_text(record, "event"),
                           with_target ? record_target(record) : NULL,
                           json_get_text(record, "lane"), json_get_text(record, "file")};
    struct buffer row = {0};
    if (time && strlen(time) >= SHOWN_TIME && strpbrk(wording->text, "-: "))
        buffer_format(&row, "%.10s %.8s ", time, time + sizeof "2026-12-31");
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        buffer_format(&row, "%s ", cells[i] ? cells[i] : "");
    char *summary = words_record(record);
    buffer_text(&row, summary);
    bool found = wording_is_in(wording, row.data);
    free(summary);
    buffer_free(&row);
    return found;
}

bool wording_fits(const struct wording *wording, const json_t *record)
{
    return !wording || is_in_row(wording, record, false) ||
           is_in_values(wording, (json_t *)record) ||
           ((strchr(wording->text, ' ') || !strcasecmp(wording->text, "main")) &&
            is_in_row(wording, record, true));
}

/* A quote within a value is escaped, so a comma and a quote can only begin a key. */
char *search_field(const char *key, const char *text)
{
    json_t *value = json_bytes(text);
    char *quoted = json_line(value);
    char *field = text_format(",\"%s\":%s", key, quoted);
    free(quoted);
    json_decref(value);
    return field;
}

const char *search_peek(const char *line, const char *key)
{
    size_t size = strlen(key);
    for (const char *at = strstr(line, ",\""); at; at = strstr(at + 2, ",\""))
        if (!strncmp(at + 2, key, size) && text_starts(at + 2 + size, "\":\""))
            return at + 2 + size + strlen("\":\"");
    return NULL;
}

bool search_is_for_all(const struct search *search)
{
    return !search->since && !search->until && !search->lane && !search->target && !search->event &&
           !search->file && !search->entry && !search->text;
}

struct sifting {
    struct texts wanted;
    struct texts unwanted;
    char *since; /* Times as records have them sort as text. */
    char *until;
    struct wording *wording;
    journal_visitor *visit;
    void *context;
};

static void want(struct sifting *sifting, const char *key, const char *text, const char *absent)
{
    if (!text)
        return;
    bool lacks = text_equal(text, absent);
    char *field = lacks ? text_format(",\"%s\":", key) : search_field(key, text);
    texts_add(lacks ? &sifting->unwanted : &sifting->wanted, field);
    free(field);
}

static bool is_in_time(const struct sifting *sifting, const char *line)
{
    const char *time = sifting->since || sifting->until ? search_peek(line, "time") : "";
    return time &&
           (!sifting->since || strncmp(time, sifting->since, strlen(sifting->since)) >= 0) &&
           (!sifting->until || strncmp(time, sifting->until, strlen(sifting->until)) < 0);
}

static bool has_words(const struct wording *wording, int64_t n, const char *line)
{
    if (wording->clue && !strcasestr(line, wording->clue))
        return false;
    json_t *record = search_read(n, line);
    bool fits = wording_fits(wording, record);
    json_decref(record);
    return fits;
}

static bool sift(void *context, int64_t n, const char *line)
{
    const struct sifting *sifting = context;
    bool fits = is_in_time(sifting, line);
    for (size_t i = 0; fits && i < sifting->wanted.count; i++)
        fits = strstr(line, sifting->wanted.items[i]);
    for (size_t i = 0; fits && i < sifting->unwanted.count; i++)
        fits = !strstr(line, sifting->unwanted.items[i]);
    fits = fits && (!sifting->wording || has_words(sifting->wording, n, line));
    return !fits || sifting->visit(sifting->context, n, line);
}

void search_each(struct store *store, const struct search *search, struct journal_filter range,
                 journal_visitor *visit, void *context)
{
    struct sifting sifting = {.since = search->since ? text_time(search->since) : NULL,
                              .until = search->until ? text_time(search->until) : NULL,
                              .wording = wording_new(search->text),
                              .visit = visit,
                              .context = context};
    if (search->entry) {
        char *field = text_format(",\"entry\":%" PRId64 ",", search->entry);
        texts_add(&sifting.wanted, field);
        free(field);
    }
    want(&sifting, "file", search->file, NULL);
    want(&sifting, "lane", search->lane, "");
    want(&sifting, "event", search->event, NULL);
    want(&sifting, "target_name", search->target, "main");
    if (!range.containing && sifting.wanted.count)
        range.containing = sifting.wanted.items[0];
    journal_each(store, &range, sift, &sifting);
    texts_free(&sifting.wanted);
    texts_free(&sifting.unwanted);
    free(sifting.since);
    free(sifting.until);
    wording_free(sifting.wording);
}

json_t *search_read(int64_t n, const char *line)
{
    json_t *record = json_loads(line, 0, NULL);
    if (!json_is_object(record)) {
        json_decref(record);
        record = memory_must(json_pack("{sIss}", "n", (json_int_t)n, "event", "damaged"));
    }
    char *summary = words_record(record);
    json_put_text(record, "summary", summary);
    free(summary);
    return record;
}

struct reading {
    json_t *records;
    size_t limit;
    int64_t before;
};

static bool add_record(void *context, int64_t n, const char *line)
{
    struct reading *reading = context;
    json_array_append_new(reading->records, search_read(n, line));
    if (json_array_size(reading->records) < reading->limit)
        return true;
    reading->before = n;
    return false;
}

json_t *search_all(struct store *store, const struct search *search)
{
    struct reading reading = {memory_must(json_array()), .limit = SIZE_MAX};
    search_each(store, search, (struct journal_filter){0}, add_record, &reading);
    return reading.records;
}

json_t *search_step(struct store *store, const struct search *search, int64_t before, size_t limit,
                    struct error *err)
{
    struct reading reading = {memory_must(json_array()), .limit = limit};
    store_view(store);
    struct pruned pruned = journal_pruned(store);
    struct journal_filter range = {.before = before ? before : journal_length(store) + 1,
                                   .newest_first = true};
    if (!search->file && !search->entry && range.before > pruned.records + STORY_SEARCH_SPAN + 1) {
        reading.before = range.before - STORY_SEARCH_SPAN;
        range.after = reading.before - 1;
    }
    search_each(store, search, range, add_record, &reading);
    json_t *step = memory_must(json_pack("{so}", "records", reading.records));
    json_put_number(step, "before", reading.before > 1 ? reading.before : 0);
    if (pruned.records && search->since <= pruned.latest)
        json_put_time(step, "pruned", pruned.latest);
    if (store_end(store, err))
        return step;
    json_decref(step);
    return NULL;
}
