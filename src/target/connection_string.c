#include "eoio/target/connection_string.h"

#include "eoio/base/buffer.h"
#include "eoio/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char blanks[] = " \t";

/* Of the value at `at`, up to its ";". SIZE_MAX if its braces do not close. */
static size_t value_size_of(const char *at)
{
    size_t size = 0;
    while (*at == '{' && (at[size] != '}' || at[size + 1] == '}')) {
        if (!at[size])
            return SIZE_MAX;
        size += at[size] == '}' ? 2 : 1;
    }
    return size + strcspn(at + size, ";");
}

static char *trimmed(const char *text, size_t size)
{
    while (size && strchr(blanks, text[size - 1]))
        size--;
    return text_slice(text, size);
}

bool connection_string_next(const char **at, char **name, char **value, struct error *err)
{
    const char *first = *at + strspn(*at, "; \t");
    size_t name_size = strcspn(first, "=;");
    if (!*first)
        return false;
    if (first[name_size] != '=')
        return error_set(err, ERROR_USAGE,
                         "expected NAME=VALUE pairs that ; divides, such as "
                         "DSN=orders or Driver=SQLite3;Database=orders.db");
    const char *start = first + name_size + 1;
    start += strspn(start, blanks);
    size_t size = value_size_of(start);
    if (size == SIZE_MAX)
        return error_set(err, ERROR_USAGE, "a { is not closed");
    *name = trimmed(first, name_size);
    *value = trimmed(start, size);
    *at = start + size;
    return true;
}

char *connection_string_get(const char *string, const char *name)
{
    struct error ignored = {0};
    char *found = NULL;
    for (char *its, *value; !found && connection_string_next(&string, &its, &value, &ignored);) {
        size_t brace = *value == '{';
        if (!strcasecmp(its, name))
            found = text_slice(value + brace, strlen(value) - 2 * brace);
        free(value);
        free(its);
    }
    error_clear(&ignored);
    return found;
}

/* Not every driver knows braces, and without them some read % and + as a URL does. */
static void add_password(struct buffer *whole, const char *password)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.#$!@";
    bool braces = password[strspn(password, plain)];
    buffer_text(whole, braces ? ";PWD={" : ";PWD=");
    for (; *password; password++)
        buffer_add(whole, *password == '}' ? "}}" : password, *password == '}' ? 2 : 1);
    buffer_text(whole, braces ? "}" : "");
}

char *connection_string_complete(const char *string, const char *options, const char *password)
{
    struct buffer whole = {0};
    struct error ignored = {0};
    buffer_text(&whole, string);
    for (char *name, *value; connection_string_next(&options, &name, &value, &ignored);) {
        char *own = connection_string_get(string, name);
        if (!own)
            buffer_format(&whole, ";%s=%s", name, value);
        free(own);
        free(value);
        free(name);
    }
    error_clear(&ignored);
    if (password)
        add_password(&whole, password);
    return buffer_take(&whole);
}
