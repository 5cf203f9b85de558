#ifndef EOIO_CONSOLE_LISTENER_H
#define EOIO_CONSOLE_LISTENER_H

/* The console's socket, and the host names under which it answers. */

#include "eoio/console/server.h"

#include <openssl/types.h>

/* Start as {0}. */
struct listener {
    int socket; /* Whoever serves it closes it. */
    char *url;
    struct texts hosts;
    char *certificate; /* These three are NULL without TLS. */
    char *key;
    X509 *parsed;
};

/* An address off loopback without TLS is ERROR_USAGE, and is never bound. */
bool listener_open(struct listener *listener, const struct console *console, struct error *err);
void listener_free(struct listener *listener);

/* Whether a Host header names this console: loopback, the address it listens on, a name that was
 * given, or one in its certificate. The port is free, since a tunnel changes it. */
bool listener_answers_to(const struct listener *listener, const char *host);

#endif
