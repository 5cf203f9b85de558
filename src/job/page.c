#include "eoio/job/form.h"

#include "eoio/core/moment.h"
#include "eoio/job/location.h"
#include "eoio/job/value.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct page page_of(struct form *form, enum section section)
{
    return (struct page){form, section};
}

const struct heading *page_heading(struct page page)
{
    return &page.form->headings[page.heading];
}

bool page_turn(struct page *page)
{
    enum section section = page_heading(*page)->section;
    while (++page->heading < page->form->heading_count)
        if (page_heading(*page)->section == section)
            return true;
    return false;
}

struct answer *page_find(struct page page, const char *name)
{
    for (size_t i = 0; i < page.form->count; i++) {
        struct answer *answer = &page.form->answers[i];
        if (answer->heading == page.heading && text_equal(answer->name, name))
            return answer;
    }
    return NULL;
}

const struct answer *page_next(struct page page, const char *family, const struct answer *answer)
{
    const struct answer *answers = page.form->answers;
    for (size_t i = answer ? (size_t)(answer - answers) + 1 : 0; i < page.form->count; i++)
        if (answers[i].heading == page.heading && text_starts(answers[i].name, family))
            return &answers[i];
    return NULL;
}

void page_fail(struct page page, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    const struct answer *answer = page_find(page, name);
    form_fail(page.form, answer ? answer->line : page_heading(page)->line, "[%s] %s: %s",
              page_heading(page)->title, name, text);
    free(text);
}

void page_blame(struct page page, const char *name, struct error *err)
{
    if (err->kind)
        page_fail(page, name, "%s", err->text);
    error_clear(err);
}

static const char *place_words(struct page page, enum place place)
{
    switch (place) {
    case PLACE_LOCAL:
        return "for a local folder";
    case PLACE_SFTP:
        return "for an sftp:// URL";
    case PLACE_HTTP:
        return "for an HTTP URL";
    case PLACE_COMMAND:
        return "for a command";
    case PLACE_DATABASE:
        return "for a database";
    default:
        if (page_heading(page)->section == SECTION_ALERT)
            return "without a webhook";
        return page_heading(page)->section == SECTION_DEAD ? "without copy_to" : "without a url";
    }
}

void page_points_at(struct page page, enum place place)
{
    for (const struct answer *at = page_next(page, "", NULL); at; at = page_next(page, "", at))
        if (at->key->places && !(at->key->places & place))
            page_fail(page, at->name, "has no meaning %s", place_words(page, place));
}

const char *page_text(struct page page, const char *name)
{
    const struct answer *answer = page_find(page, name);
    const struct key *key = keys_find(page_heading(page)->section, name);
    if (answer)
        return answer->value;
    return key ? key->fallback : NULL;
}

const char *page_required(struct page page, const char *name, const char *hint)
{
    const char *text = page_text(page, name);
    if (!text)
        page_fail(page, name, "is missing; %s", hint);
    return text;
}

const char *page_unquoted(struct page page, const char *name)
{
    const char *text = page_text(page, name);
    if (text && strchr("'\"", *text) && strchr(text + 1, *text))
        page_fail(page, name, "write it without quotes");
    return text;
}

bool page_says_none(struct page page, const char *name)
{
    const char *text = page_text(page, name);
    bool none = text && strcasecmp(text, "none") == 0;
    if (none)
        page_fold(page, name, SIZE_MAX);
    return none;
}

char *page_path(struct page page, const char *name)
{
    const char *text = page_text(page, name);
    struct error err = {0};
    char *path = text ? location_path(page.form->folder, text, &err) : NULL;
    page_blame(page, name, &err);
    return path;
}

int64_t page_duration(struct page page, const char *name, int64_t least)
{
    int64_t duration = 0;
    struct error err = {0};
    if (moment_duration(page_text(page, name), &duration, &err) && duration < least)
        page_fail(page, name, "cannot be 0");
    page_fold(page, name, SIZE_MAX);
    page_blame(page, name, &err);
    return duration;
}

uint64_t page_size(struct page page, const char *name, uint64_t most)
{
    const char *text = page_text(page, name);
    uint64_t size = 0;
    struct error err = {0};
    if (text && value_size(text, &size, &err) && (!size || size > most)) {
        char *limit = text_size(most);
        page_fail(page, name, "cannot be %s%s", size ? "more than " : "0", size ? limit : "");
        free(limit);
    }
    page_fold(page, name, SIZE_MAX);
    page_blame(page, name, &err);
    return size;
}

uint64_t page_count(struct page page, const char *name, uint64_t least, uint64_t most)
{
    const char *text = page_text(page, name);
    uint64_t count = 0;
    struct error err = {0};
    if (text)
        value_count(text, least, most, &count, &err);
    page_blame(page, name, &err);
    return count;
}

void page_fold(struct page page, const char *name, size_t size)
{
    struct answer *answer = page_find(page, name);
    for (size_t i = 0; answer && i < size && answer->value[i]; i++)
        answer->value[i] = (char)tolower((unsigned char)answer->value[i]);
}

void page_leave_out(struct page page, const char *name)
{
    struct answer *answer = page_find(page, name);
    if (answer)
        answer->left_out = true;
}

unsigned page_choice(struct page page, const char *name, const char *words)
{
    const char *text = page_text(page, name);
    if (!text)
        return 0;
    unsigned index = 0;
    for (const char *word = words; *word; index++) {
        size_t size = strcspn(word, "|");
        if (strlen(text) == size && strncasecmp(text, word, size) == 0) {
            page_fold(page, name, size);
            return index;
        }
        word += size + (word[size] == '|');
    }
    page_fail(page, name, "\"%s\" is none of %s", text, words);
    return 0;
}

static bool is_variable(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return false;
    return true;
}

struct secret page_secret(struct page page, const char *stem)
{
    char *file = text_format("%s_file", stem);
    char *env = text_format("%s_env", stem);
    struct secret secret = {page_path(page, file), text_copy(page_text(page, env))};
    if (secret.env && !is_variable(secret.env))
        page_fail(page, env, "takes the name of an environment variable, without a $");
    free(file);
    free(env);
    return secret;
}

void page_family(struct page page, const char *family, struct texts *pairs)
{
    for (const struct answer *at = page_next(page, family, NULL); at;
         at = page_next(page, family, at)) {
        char *pair = text_format("%s=%s", at->name + strlen(family), at->value);
        texts_add(pairs, pair);
        free(pair);
    }
}
