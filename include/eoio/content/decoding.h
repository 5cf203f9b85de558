#ifndef EOIO_CONTENT_DECODING_H
#define EOIO_CONTENT_DECODING_H

/* Bytes as UTF-8, piece by piece. */

#include "eoio/base/source.h"

/* Whether iconv knows it; ERROR_USAGE if not. */
bool decoding_is_known(const char *encoding, struct error *err);

/* Pours the text of `source` into `sink`, without a byte-order mark. That outranks `encoding`,
 * which is NULL for UTF-8. At a NUL, or bytes that mean nothing, it stops with *garbled set, and
 * the sink has had all that came before. */
bool decoding_pour(const struct source *source, const char *encoding, const struct sink *sink,
                   bool *garbled, struct error *err);

#endif
