#include "eoio/base/secret.h"

#include "eoio/base/file.h"
#include "eoio/base/text.h"

#include <stdlib.h>
#include <string.h>

struct secret secret_copy(const struct secret *secret)
{
    return (struct secret){text_copy(secret->file), text_copy(secret->env)};
}

void secret_free(struct secret *secret)
{
    free(secret->file);
    free(secret->env);
}

bool secret_is_set(const struct secret *secret)
{
    return secret->file || secret->env;
}

static char *first_line(const char *path, struct error *err)
{
    char *text = file_read_text(path, err);
    if (!text) {
        err->kind = ERROR_USAGE;
        return NULL;
    }
    const char *start = text + strspn(text, " \t\r\n");
    bool blank = !*start;
    /* A password may begin with a space. */
    while (start > text && strchr(" \t", start[-1]))
        start--;
    char *line = blank ? NULL : text_slice(start, strcspn(start, "\r\n"));
    if (!line)
        error_set(err, ERROR_USAGE, "%s is empty", path);
    secret_forget(text);
    return line;
}

bool secret_read(const struct secret *secret, char **value, struct error *err)
{
    *value = NULL;
    if (secret->file) {
        *value = first_line(secret->file, err);
        return *value != NULL;
    }
    if (!secret->env)
        return true;
    const char *text = getenv(secret->env);
    if (!text || !*text)
        return error_set(err, ERROR_USAGE, "the environment variable %s is not set", secret->env);
    *value = text_copy(text);
    return true;
}

void secret_forget(char *value)
{
    if (value)
        explicit_bzero(value, strlen(value));
    free(value);
}
