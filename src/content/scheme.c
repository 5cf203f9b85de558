#include "eoio/content/content.h"

#include "eoio/base/json.h"
#include "eoio/base/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Schemes are stored, so their form has to last: {"regex":R}, or {"namespaces":{P:URI},"xpath":X}
 * with only the prefixes that X may use. */

static bool uses_prefix(const char *expression, const char *prefix)
{
    for (const char *at = strstr(expression, prefix); at; at = strstr(at + 1, prefix))
        if (at[strlen(prefix)] == ':' && (at == expression || !isalpha((unsigned char)at[-1])))
            return true;
    return false;
}

static json_t *namespaces_used(const struct content_settings *settings)
{
    json_t *used = memory_must(json_object());
    for (size_t i = 0; i < settings->namespaces.count; i++) {
        char *uri = text_copy(settings->namespaces.items[i]);
        char *prefix = strsep(&uri, "=");
        if (*prefix && uses_prefix(settings->key, prefix))
            json_put_text(used, prefix, uri);
        free(prefix);
    }
    return used;
}

char *content_key_scheme(const struct content_settings *settings)
{
    if (!settings->key && !settings->key_regex)
        return NULL;
    json_t *scheme = memory_must(json_object());
    json_put_text(scheme, "xpath", settings->key);
    /* A stray byte becomes \xNN, which means that byte to PCRE2. */
    json_put_text(scheme, "regex", settings->key_regex);
    if (settings->key)
        json_object_set_new(scheme, "namespaces", namespaces_used(settings));
    char *text = memory_must(json_dumps(scheme, JSON_COMPACT | JSON_SORT_KEYS));
    json_decref(scheme);
    return text;
}

struct content *content_of_scheme(const char *scheme, uint64_t max_size, struct error *err)
{
    json_t *parsed = json_loads(scheme, 0, NULL);
    struct content_settings settings = {
        .max_size = max_size,
        .key = text_copy(json_get_text(parsed, "xpath")),
        .key_regex = text_copy(json_get_text(parsed, "regex")),
    };
    json_t *namespaces = json_object_get(parsed, "namespaces");
    for (void *at = json_object_iter(namespaces); at; at = json_object_iter_next(namespaces, at)) {
        const char *uri = json_string_value(json_object_iter_value(at));
        char *pair = text_format("%s=%s", json_object_iter_key(at), uri ? uri : "");
        texts_add(&settings.namespaces, pair);
        free(pair);
    }
    struct content *content = NULL;
    if (settings.key || settings.key_regex)
        content = content_new(&settings, err);
    else
        error_set(err, ERROR_STORE, "the way in which earlier keys were made is unknown: %s",
                  scheme);
    free(settings.key);
    free(settings.key_regex);
    texts_free(&settings.namespaces);
    json_decref(parsed);
    return content;
}
