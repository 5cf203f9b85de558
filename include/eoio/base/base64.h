#ifndef EOIO_BASE_BASE64_H
#define EOIO_BASE_BASE64_H

#include "eoio/base/buffer.h"

#include <stdbool.h>

char *base64_encode(const void *bytes, size_t size);

/* Appends the bytes. Line breaks are allowed. */
bool base64_decode(const char *text, size_t size, struct buffer *into);

#endif
