#include "eoio/job/form.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    LONGEST_NAME = 196,
    LONGEST_SECTION_NAME = 32,
    MOST_NAMED_SECTIONS = 1000,
};

struct reader {
    struct form *form;
    char *rest;
    int line;
    size_t heading; /* SIZE_MAX before the first. */
};

void form_fail(struct form *form, int line, const char *format, ...)
{
    if (form->error.kind)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    if (line)
        error_set(&form->error, ERROR_USAGE, "%s:%d: %s", form->path, line, text);
    else
        error_set(&form->error, ERROR_USAGE, "%s: %s", form->path, text);
    free(text);
}

static char *trim(char *text)
{
    while (value_blank_size(text))
        text += value_blank_size(text);
    char *end = text;
    for (char *at = text; *at;) {
        size_t blank = value_blank_size(at);
        at += blank ? blank : 1;
        end = blank ? end : at;
    }
    *end = '\0';
    return text;
}

static char *take_line(struct reader *reader)
{
    char *line = reader->rest;
    char *end = line + strcspn(line, "\r\n");
    reader->rest = end + (*end != '\0') + text_starts(end, "\r\n");
    *end = '\0';
    reader->line++;
    return trim(line);
}

/* Takes over `name`. */
static void append_heading(struct form *form, enum section section, char *name)
{
    char *title =
        text_format("%s%s%s", keys_section_name(section), name ? "." : "", name ? name : "");
    form->headings = memory_grow(form->headings, form->heading_count, sizeof *form->headings);
    form->headings[form->heading_count++] = (struct heading){section, name, title, 0};
}

/* The name becomes part of file names, metrics' labels and commands that people paste. */
static void check_section_name(struct reader *reader, enum section section, const char *name)
{
    struct form *form = reader->form;
    const char *kind = keys_section_name(section);
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-");
    if (!keys_section_takes_name(section))
        form_fail(form, reader->line, "a job has one [%s]; only [target] and [expect] take a name",
                  kind);
    else if (name[size] || size > LONGEST_SECTION_NAME || !isalnum((unsigned char)*name))
        form_fail(form, reader->line,
                  "[%s.%s]: a name has 1 to %d of a-z, 0-9, _ and -, with no _ or - first", kind,
                  name, LONGEST_SECTION_NAME);
    else if (section == SECTION_TARGET && text_equal(name, "main"))
        form_fail(
            form, reader->line,
            "[target.main]: \"main\" is the name of [target]; write that, or choose another name");
    else if (form->heading_count == SECTION_COUNT + MOST_NAMED_SECTIONS)
        form_fail(form, reader->line, "a job has at most %d sections with names",
                  MOST_NAMED_SECTIONS);
}

static size_t find_heading(struct reader *reader, enum section section, char *name)
{
    struct form *form = reader->form;
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    check_section_name(reader, section, name);
    for (struct page page = page_of(form, section); page_turn(&page);)
        if (text_equal(page_heading(page)->name, name))
            return page.heading;
    append_heading(form, section, text_copy(name));
    return form->heading_count - 1;
}

static void open_section(struct reader *reader, enum section section, char *name)
{
    struct form *form = reader->form;
    reader->heading = name ? find_heading(reader, section, name) : section;
    struct heading *heading = &form->headings[reader->heading];
    if (heading->line && !name && keys_section_takes_name(section))
        form_fail(form, reader->line,
                  "[%s] is repeated; it began on line %d. Call a further one [%s.NAME]",
                  heading->title, heading->line, heading->title);
    else if (heading->line)
        form_fail(form, reader->line, "[%s] is repeated; it began on line %d", heading->title,
                  heading->line);
    heading->line = reader->line;
}

static void add_heading(struct reader *reader, char *title)
{
    size_t size = strcspn(title, ". \t:");
    char *kind = text_slice(title, size);
    char *name = title[size] ? trim(title + size + 1) : NULL;
    enum section section;
    bool known = keys_find_section(kind, &section);
    const char *nearest = keys_nearest_section(kind);
    bool named =
        name && nearest && keys_find_section(nearest, &section) && keys_section_takes_name(section);
    if (known && (!name || title[size] == '.'))
        open_section(reader, section, name);
    else if (nearest)
        form_fail(reader->form, reader->line, "unknown section [%s]; did you mean [%s%s]?", title,
                  nearest, named ? ".NAME" : "");
    else
        form_fail(reader->form, reader->line, "unknown section [%s]", title);
    free(kind);
}

static void check_new(struct form *form, const struct answer *answer)
{
    const char *title = form->headings[answer->heading].title;
    /* XML prefixes are the only names whose case matters. */
    bool exact = text_equal(answer->key->name, "namespace.");
    for (size_t i = 0; i < form->count; i++) {
        const struct answer *old = &form->answers[i];
        if (old->heading == answer->heading &&
            (exact ? strcmp(old->name, answer->name) : strcasecmp(old->name, answer->name)) == 0)
            form_fail(form, answer->line, "%s is repeated in [%s]; it was set on line %d",
                      answer->name, title, old->line);
    }
    if (!*answer->value)
        form_fail(form, answer->line, "[%s] %s has no value", title, answer->name);
}

static void add_answer(struct reader *reader, const char *name, const char *value)
{
    struct form *form = reader->form;
    const struct heading *heading = &form->headings[reader->heading];
    enum section section = heading->section;
    const struct key *key = keys_find(section, name);
    if (!key) {
        /* Where the "=" was forgotten, all but the first word is the value: perhaps a secret. */
        int word = (int)strcspn(name, " \t");
        char *nearest = keys_nearest(section, name);
        form_fail(form, reader->line, "unknown key \"%.*s%s\" in [%s]%s%s%s", word, name,
                  name[word] ? " ..." : "", heading->title, nearest ? "; did you mean " : "",
                  nearest ? nearest : "", nearest ? "?" : "");
        free(nearest);
        return;
    }
    struct answer answer = {
        reader->heading,  key,          text_format("%s%s", key->name, name + strlen(key->name)),
        text_copy(value), reader->line, false};
    /* A field's name is stored with each delivery, and has to stay the same. A column's is a
     * parameter, in any letter case. */
    bool folds = text_equal(key->name, "field.") || text_equal(key->name, "column.");
    for (char *at = answer.name; folds && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    check_new(form, &answer);
    form->answers = memory_grow(form->answers, form->count, sizeof answer);
    form->answers[form->count++] = answer;
    struct error err = {0};
    value_without_comment(answer.value, key->syntax, &err);
    page_blame((struct page){form, reader->heading}, answer.name, &err);
}

static bool is_blank_or_comment(const char *text)
{
    return !*text || *text == '#' || *text == ';';
}

static bool is_name(const char *text)
{
    return *text && strlen(text) <= LONGEST_NAME && !strstr(text, " ;") && !strstr(text, "\t;");
}

static void read_line(struct reader *reader, char *line)
{
    bool heading = *line == '[';
    char *after = line;
    strsep(&after, heading ? "]" : "=:");
    /* The line is not quoted: it may hold a secret. */
    if (!after || !is_name(line) || (heading && !is_blank_or_comment(trim(after))))
        form_fail(reader->form, reader->line,
                  "expected [section], key = value, or a comment that starts with # or ;");
    else if (heading)
        add_heading(reader, trim(line + 1));
    else if (reader->heading == SIZE_MAX)
        form_fail(reader->form, reader->line, "\"%s\" stands before any section, such as [job]",
                  trim(line));
    else
        add_answer(reader, trim(line), trim(after));
}

static void read_lines(struct reader *reader)
{
    while (*reader->rest && !reader->form->error.kind) {
        char *line = take_line(reader);
        if (!is_blank_or_comment(line))
            read_line(reader, line);
    }
}

/* The first that the section holds of `names`, which " or " joins. */
static const struct answer *find_any(struct page page, const char *names)
{
    char *copy = text_copy(names);
    char *rest = copy;
    const struct answer *found = NULL;
    while (rest && !found)
        found = page_find(page, strsep(&rest, " "));
    free(copy);
    return found;
}

static void check_company(struct form *form, const struct answer *answer)
{
    struct page page = {form, answer->heading};
    const struct answer *rival = find_any(page, answer->key->excludes);
    if (rival)
        page_fail(page, answer->name, "cannot go with %s on line %d; keep one", rival->name,
                  rival->line);
    if (answer->key->needs && !find_any(page, answer->key->needs))
        page_fail(page, answer->name, "needs %s as well", answer->key->needs);
}

struct form form_read(const char *path)
{
    struct form form = {.path = path};
    for (enum section section = 0; section < SECTION_COUNT; section++)
        append_heading(&form, section, NULL);
    char *text = NULL;
    if (file_is_folder(path))
        error_set(&form.error, ERROR_USAGE, "%s is a folder; name one of its job files", path);
    else
        text = file_read_text(path, &form.error);
    form.text = text_copy(text);
    /* With links resolved, a job has the same paths by whichever name it is called. */
    form.folder = text ? realpath(path, NULL) : NULL;
    if (text && !form.folder)
        error_system(&form.error, errno, "cannot find the folder of %s", path);
    if (form.folder) {
        *strrchr(form.folder, '/') = '\0';
        if (!*form.folder)
            text_replace(&form.folder, "/");
        read_lines(&(struct reader){.form = &form, .rest = text, .heading = SIZE_MAX});
    } else {
        form.error.kind = ERROR_USAGE;
    }
    for (size_t i = 0; i < form.count; i++)
        check_company(&form, &form.answers[i]);
    free(text);
    return form;
}

void form_free(struct form *form)
{
    for (size_t i = 0; i < form->count; i++) {
        free(form->answers[i].name);
        free(form->answers[i].value);
    }
    for (size_t i = 0; i < form->heading_count; i++) {
        free(form->headings[i].name);
        free(form->headings[i].title);
    }
    free(form->headings);
    free(form->answers);
    free(form->folder);
    free(form->text);
    error_clear(&form->error);
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

struct digest form_fingerprint(const struct form *form)
{
    char **lines = memory_new(form->count, sizeof *lines);
    for (size_t i = 0; i < form->count; i++) {
        const struct answer *answer = &form->answers[i];
        lines[i] = answer->left_out
                       ? text_copy("")
                       : text_format("%s.%s=%s\n", form->headings[answer->heading].title,
                                     answer->name, answer->value);
    }
    qsort(lines, form->count, sizeof *lines, compare_lines);
    struct digester *digester = digester_new();
    for (size_t i = 0; i < form->count; i++) {
        digester_add(digester, lines[i], strlen(lines[i]));
        free(lines[i]);
    }
    struct digest digest = digester_result(digester);
    digester_free(digester);
    free(lines);
    return digest;
}
