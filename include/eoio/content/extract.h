#ifndef EOIO_CONTENT_EXTRACT_H
#define EOIO_CONTENT_EXTRACT_H

/* A business key by regular expression, for payloads that are not XML. */

#include "eoio/base/buffer.h"
#include "eoio/base/error.h"

struct extract;

/* A wrong expression is ERROR_USAGE. */
struct extract *extract_new(const char *regex, struct error *err);
/* Takes NULL. */
void extract_free(struct extract *extract);

/* From the first match: the group named "key", else all groups joined by "/", else the whole, with
 * white space normalised. No match, or one with only blanks, is ERROR_INVALID. Sets *partial if
 * one of several groups is blank. */
char *extract_key(struct extract *extract, const struct buffer *bytes, bool *partial,
                  struct error *err);

#endif
