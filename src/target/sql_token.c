#include "eoio/target/sql_token.h"

#include "eoio/base/text.h"
#include "eoio/target/sql_dialect.h"

#include <string.h>
#include <strings.h>

static const char blanks[] = " \t\r\n\f";

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (c & 0x80);
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static size_t name_size(const char *at, bool dollars)
{
    size_t size = 0;
    while (is_letter(at[size]) || is_digit(at[size]) || (dollars && at[size] == '$'))
        size++;
    return size;
}

/* `end` is NULL if it has none. */
static struct sql_token up_to(enum sql_token_kind kind, const char *start, const char *end)
{
    return end ? (struct sql_token){kind, start, (size_t)(end - start)}
               : (struct sql_token){SQL_TOKEN_UNCLOSED, start, strlen(start)};
}

static const char *quote_end(const char *at, char closing, bool backslashes)
{
    for (at++; *at; at++) {
        if (*at == closing && at[1] != closing)
            return at + 1;
        if (*at == closing || (backslashes && *at == '\\' && at[1]))
            at++;
    }
    return NULL;
}

static const char *comment_end(const char *at, bool nested)
{
    for (size_t depth = 0; *at; at++) {
        if (text_starts(at, "/*") && (nested || !depth)) {
            depth++;
            at++;
        } else if (text_starts(at, "*/")) {
            if (!--depth)
                return at + 2;
            at++;
        }
    }
    return NULL;
}

/* Of "$$" or "$tag$"; 0 if there is none. */
static size_t tag_size(const char *at)
{
    size_t size = *at == '$' && !is_digit(at[1]) ? 1 + name_size(at + 1, false) : 0;
    return size && at[size] == '$' ? size + 1 : 0;
}

static const char *dollar_end(const char *at)
{
    size_t size = tag_size(at);
    const char *closing = memmem(at + size, strlen(at + size), at, size);
    return closing ? closing + size : NULL;
}

static bool is_line_comment(const char *at, bool mariadb)
{
    return mariadb ? *at == '#' || (text_starts(at, "--") && strchr(blanks, at[2]))
                   : text_starts(at, "--");
}

static bool is_hint(const char *at, bool mariadb)
{
    return text_starts(at, "/*+") ||
           (mariadb && (text_starts(at, "/*!") || text_starts(at, "/*M!")));
}

/* A colon that follows a name or a number parts the ends of a slice, as in list[1:n]. */
static bool is_parameter(const char *text, const char *at)
{
    return *at == ':' && is_letter(at[1]) &&
           (at == text ||
            !(is_letter(at[-1]) || is_digit(at[-1]) || at[-1] == '"' || at[-1] == '\''));
}

struct sql_token sql_token_at(const char *text, size_t offset, unsigned syntax)
{
    const char *at = text + offset;
    bool postgresql = syntax & SYNTAX_POSTGRESQL;
    bool mariadb = syntax & SYNTAX_MARIADB;
    if (!*at)
        return up_to(SQL_TOKEN_END, at, at);
    if (strchr(blanks, *at))
        return up_to(SQL_TOKEN_BLANK, at, at + strspn(at, blanks));
    if (is_line_comment(at, mariadb))
        return up_to(SQL_TOKEN_BLANK, at, at + strcspn(at, "\r\n"));
    if (text_starts(at, "/*"))
        return up_to(is_hint(at, mariadb) ? SQL_TOKEN_HINT : SQL_TOKEN_BLANK, at,
                     comment_end(at, postgresql));
    if (*at == '\'' || *at == '"')
        return up_to(SQL_TOKEN_QUOTED, at, quote_end(at, *at, mariadb));
    if (*at == '`' && syntax & SYNTAX_BACKTICKS)
        return up_to(SQL_TOKEN_QUOTED, at, quote_end(at, '`', false));
    if (*at == '[' && syntax & SYNTAX_BRACKETS)
        return up_to(SQL_TOKEN_QUOTED, at, quote_end(at, ']', false));
    if (postgresql && !strncasecmp(at, "e'", 2))
        return up_to(SQL_TOKEN_QUOTED, at, quote_end(at + 1, '\'', true));
    if (postgresql && tag_size(at))
        return up_to(SQL_TOKEN_QUOTED, at, dollar_end(at));
    if (is_parameter(text, at))
        return up_to(SQL_TOKEN_PARAMETER, at, at + 1 + name_size(at + 1, false));
    if (name_size(at, true))
        return up_to(SQL_TOKEN_WORD, at, at + name_size(at, true));
    return up_to(SQL_TOKEN_SIGN, at, at + (text_starts(at, "::") ? 2 : 1));
}

bool sql_token_is(const struct sql_token *token, const char *words)
{
    for (size_t size = 0; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size == token->size && !strncasecmp(words, token->start, size))
            return true;
    }
    return false;
}
