#ifndef EOIO_CONSOLE_TOKEN_H
#define EOIO_CONSOLE_TOKEN_H

/* The console's logins. Release a token with secret_forget(). */

#include "eoio/base/error.h"

/* The first line of the file, or for a NULL `path` 192 random bits. */
char *token_get(const char *path, struct error *err);

/* Takes the same time wherever the two differ. */
bool token_matches(const char *token, const char *offered);

#endif
