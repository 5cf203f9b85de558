#ifndef EOIO_FUZZ_FUZZ_H
#define EOIO_FUZZ_FUZZ_H

/* What the fuzzers share. Beyond memory errors, each aborts where a property fails. */

#include "eoio/base/text.h"

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds)
{
    if (!holds)
        abort();
}

/* The input as a string, cut in two at its first `divider`. Free the result. */
static inline char *halves(const uint8_t *data, size_t size, char divider, const char **second)
{
    char *first = text_slice((const char *)data, size);
    char *cut = strchr(first, divider);
    *second = cut ? cut + 1 : "";
    if (cut)
        *cut = '\0';
    return first;
}

#endif
