#ifndef EOIO_BASE_JSON_H
#define EOIO_BASE_JSON_H

/* Jansson, with eoio's rule for names: they are bytes, and stray ones are written as \xNN. */

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

json_t *json_bytes(const char *bytes);

/* A NULL `bytes` sets nothing. */
void json_put_text(json_t *object, const char *key, const char *bytes);
void json_put_number(json_t *object, const char *key, int64_t number);
void json_put_flag(json_t *object, const char *key, bool flag);
/* As RFC 3339. */
void json_put_time(json_t *object, const char *key, int64_t time);

/* Borrowed; NULL when absent or no string. */
const char *json_get_text(const json_t *object, const char *key);
int64_t json_get_number(const json_t *object, const char *key);
bool json_get_flag(const json_t *object, const char *key);

/* One compact line without its newline, and with nothing in it that a terminal would act on. */
char *json_line(const json_t *value);

#endif
