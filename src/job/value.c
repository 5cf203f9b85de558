#include "eoio/job/value.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

size_t value_blank_size(const char *text)
{
    return text_starts(text, "\xc2\xa0") ? 2 : *text && strchr(" \t\f\v", *text);
}

static const char *after_blanks(const char *text)
{
    while (value_blank_size(text))
        text += value_blank_size(text);
    return text;
}

/* Up to a blank, or one of `ends`. */
static size_t word_size(const char *text, const char *ends)
{
    size_t size = 0;
    while (text[size] && !value_blank_size(text + size) && !strchr(ends, text[size]))
        size++;
    return size;
}

/* Takes a number of at most 18 digits and the blanks after it. */
static bool take_number(const char **at, uint64_t *value)
{
    size_t size = strspn(*at, "0123456789");
    struct number number = {0};
    if (!number_parse(*at, size, &number) || number.high)
        return false;
    *value = number.low;
    *at = after_blanks(*at + size);
    return true;
}

bool value_size(const char *text, uint64_t *bytes, struct error *err)
{
    static const char units[] = "kmgt";
    const char *rest = text;
    uint64_t count = 0;
    bool ok = take_number(&rest, &count);
    const char *unit = *rest ? strchr(units, tolower((unsigned char)*rest)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    rest += unit != NULL;
    ok = ok && (!*rest || strcasecmp(rest, "b") == 0 || (unit && strcasecmp(rest, "ib") == 0));
    if (!ok || count > (uint64_t)INT64_MAX >> shift)
        return error_set(err, ERROR_USAGE, "\"%s\" is not a size such as 512, 64k, 10M or 2G",
                         text);
    *bytes = count << shift;
    return true;
}

bool value_count(const char *text, uint64_t least, uint64_t most, uint64_t *count,
                 struct error *err)
{
    const char *rest = text;
    return (take_number(&rest, count) && !*rest && *count >= least && *count <= most) ||
           error_set(err, ERROR_USAGE, "\"%s\" is not a whole number from %" PRIu64 " to %" PRIu64,
                     text, least, most);
}

bool value_wrap(const char *text, struct order_rules *rules, struct error *err)
{
    const char *rest = text;
    uint64_t highest = 0;
    bool ok = take_number(&rest, &highest) && highest >= 2;
    const char *to = *rest ? value_after(rest, "to") : "1";
    if (!ok || !(text_equal(to, "0") || text_equal(to, "1")))
        return error_set(err, ERROR_USAGE,
                         "\"%s\" is not a wrap such as \"9999\" or \"9999 to 0\" "
                         "(at least 2, and at most %d digits)",
                         text, WRAP_DIGITS);
    rules->wrap = highest;
    rules->wrap_to = *to == '1';
    return true;
}

static bool add_step(struct packing_steps *steps, const char *word, struct error *err)
{
    if (steps->count == MOST_PACKING_STEPS)
        return error_set(err, ERROR_USAGE, "has more than %d steps", MOST_PACKING_STEPS);
    return packing_step_named(word, &steps->items[steps->count++]) ||
           error_set(err, ERROR_USAGE, "\"%s\" is none of pgp, gzip and zip", word);
}

bool value_steps(const char *text, struct packing_steps *steps, struct error *err)
{
    *steps = (struct packing_steps){0};
    if (strcasecmp(text, "none") == 0)
        return true;
    struct texts words = {0};
    value_list(text, &words);
    bool ok = words.count || error_set(err, ERROR_USAGE, "names none of pgp, gzip and zip");
    for (size_t i = 0; ok && i < words.count; i++)
        ok = add_step(steps, words.items[i], err);
    texts_free(&words);
    return ok;
}

static bool is_letter(char c)
{
    return isalpha((unsigned char)c) || (unsigned char)c >= 0x80;
}

/* How many spaces stand before `at`. A tab counts as two, and the value's start as one. */
static size_t gap_before(const char *text, const char *at)
{
    size_t gap = 0;
    while (at > text) {
        size_t size =
            at - text >= 2 && value_blank_size(at - 2) == 2 ? 2 : value_blank_size(at - 1);
        if (!size)
            return gap;
        at -= size;
        gap += *at == '\t' ? 2 : 1;
    }
    return 1;
}

/* "Order #{seq}", "Plant #2" and "a;b" are not how people write comments. */
static bool reads_as_comment(const char *mark, size_t gap)
{
    size_t after = (size_t)(after_blanks(mark + 1) - (mark + 1));
    if (!gap)
        return after && is_letter(mark[1 + after]);
    return gap > 1 || after || !mark[1] || mark[1] == *mark || is_letter(mark[1]);
}

static bool is_parameter(const char *text)
{
    text = after_blanks(text);
    return text[word_size(text, "=")] == '=';
}

static bool starts_comment(const char *text, const char *mark, enum syntax syntax)
{
    size_t gap = gap_before(text, mark);
    switch (syntax) {
    case SYNTAX_VERBATIM:
        return false;
    case SYNTAX_XPATH:
        return true;
    case SYNTAX_HEADER:
        return gap && reads_as_comment(mark, gap) && !(*mark == ';' && is_parameter(mark + 1));
    case SYNTAX_REGEX:
        /* What follows a mark that is meant has groups or classes in it. */
        return gap && mark > text && !(*mark == '#' && text_starts(text, "(?x")) &&
               reads_as_comment(mark, gap) &&
               (gap > 1 || (mark[1] && !strpbrk(mark, "\\()[]{}$*+|")));
    default:
        return reads_as_comment(mark, gap);
    }
}

static const char *find_comment(const char *text, enum syntax syntax)
{
    const char *quotes = syntax == SYNTAX_XPATH ? "'\"" : syntax == SYNTAX_HEADER ? "\"" : "";
    for (const char *at = text; *at; at++) {
        const char *closing = strchr(quotes, *at) ? strchr(at + 1, *at) : NULL;
        if (closing)
            at = closing;
        else if (*at == '\\' && at[1])
            at++;
        else if (strchr("#;", *at) && starts_comment(text, at, syntax))
            return at;
    }
    return NULL;
}

bool value_without_comment(char *text, enum syntax syntax, struct error *err)
{
    const char *regex = syntax == SYNTAX_XPATH_OR_REGEX ? value_after(text, "regex") : NULL;
    if (syntax == SYNTAX_XPATH_OR_REGEX)
        syntax = regex ? SYNTAX_REGEX : SYNTAX_XPATH;
    const char *mark = find_comment(regex ? regex : text, syntax);
    if (mark && syntax == SYNTAX_XPATH)
        return error_set(err, ERROR_USAGE, "a comment needs a line of its own");
    if (mark)
        return error_set(
            err, ERROR_USAGE,
            "a comment needs a line of its own. If the %c is part of the value, write \\%c", *mark,
            *mark);
    if (syntax != SYNTAX_TEXT && syntax != SYNTAX_HEADER)
        return true;
    char *end = text;
    for (const char *at = text; *at; at++)
        if (*at != '\\' || (at[1] != '#' && at[1] != ';'))
            *end++ = *at;
    *end = '\0';
    return true;
}

const char *value_after(const char *text, const char *keyword)
{
    size_t size = word_size(text, "");
    if (size != strlen(keyword) || strncasecmp(text, keyword, size) != 0)
        return NULL;
    return after_blanks(text + size);
}

void value_list(const char *text, struct texts *items)
{
    while (*(text = after_blanks(text))) {
        char *item = text_slice(text, word_size(text, ","));
        if (*item)
            texts_add(items, item);
        text += *item ? strlen(item) : 1;
        free(item);
    }
}
