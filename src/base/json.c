#include "eoio/base/json.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"

#include <stdlib.h>

json_t *json_bytes(const char *bytes)
{
    json_t *value = json_string(bytes);
    if (value)
        return value;
    char *text = text_utf8(bytes);
    value = memory_must(json_string(text));
    free(text);
    return value;
}

static void put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) != 0)
        memory_must(NULL);
}

void json_put_text(json_t *object, const char *key, const char *bytes)
{
    if (bytes)
        put(object, key, json_bytes(bytes));
}

void json_put_number(json_t *object, const char *key, int64_t number)
{
    put(object, key, json_integer(number));
}

void json_put_flag(json_t *object, const char *key, bool flag)
{
    put(object, key, json_boolean(flag));
}

void json_put_time(json_t *object, const char *key, int64_t time)
{
    char *text = text_time(time);
    json_put_text(object, key, text);
    free(text);
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t json_get_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool json_get_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

char *json_line(const json_t *value)
{
    return memory_must(json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY));
}
