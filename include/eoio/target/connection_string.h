#ifndef EOIO_TARGET_CONNECTION_STRING_H
#define EOIO_TARGET_CONNECTION_STRING_H

/* ODBC's "NAME=VALUE;NAME={VALUE}". Within braces, ";" is text and "}}" is "}". The caller frees
 * all that these give. */

#include "eoio/base/error.h"

/* Reads the attribute at `*at`, without blanks around its parts but with its braces, and moves on.
 * False at the end, and with ERROR_USAGE at a mistake. */
bool connection_string_next(const char **at, char **name, char **value, struct error *err);

/* By its name in any letter case, without braces. NULL if it has none. */
char *connection_string_get(const char *string, const char *name);

/* `string` with those `options` that it lacks, and with `password` unless that is NULL. */
char *connection_string_complete(const char *string, const char *options, const char *password);

#endif
