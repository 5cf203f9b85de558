#ifndef EOIO_CORE_PATTERN_SYNTAX_H
#define EOIO_CORE_PATTERN_SYNTAX_H

#include "eoio/base/error.h"

/* The PCRE2 expression, for whole names, that a pattern with {seq}, {lane}, {period} and * stands
 * for. A wrong pattern is ERROR_USAGE. */
char *pattern_syntax_regex(const char *text, struct error *err);

#endif
