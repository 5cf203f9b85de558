#ifndef EOIO_AUDIT_KEY_H
#define EOIO_AUDIT_KEY_H

/* Small keys under which the readers of a log remember things. */

#include "eoio/base/json.h"
#include "eoio/core/number.h"

/* The entry id in a record's `field`, for a table. */
struct number_text key_of_id(const json_t *record, const char *field);
/* 64 bits of the text's SHA-256. */
uint64_t key_of_text(const char *text);

#endif
