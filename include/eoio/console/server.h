#ifndef EOIO_CONSOLE_SERVER_H
#define EOIO_CONSOLE_SERVER_H

/* The web console and /metrics. Each request reads its job file and opens its store anew, as a
 * command would, so the console holds nothing that could go stale. */

#include "eoio/base/error.h"
#include "eoio/base/log.h"
#include "eoio/base/text.h"

enum {
    CONSOLE_UPLOAD_LIMIT = 64 * 1024 * 1024
};

/* All borrowed until server_stop(), but for the jobs, of which the server has a copy. */
struct console {
    struct texts paths;      /* Of the job files, ... */
    struct texts names;      /* ... and their jobs' names. */
    const char *listen;      /* HOST:PORT; port 0 takes a free one. */
    const char *hosts;       /* More names under which it is reached, between commas; or NULL. */
    const char *certificate; /* Paths of PEM files: both, or neither on loopback. */
    const char *key;
    const char *operator_token;
    const char *auditor_token;
    const struct log *log;
};

struct server;

/* Serves on threads of its own. */
struct server *server_start(const struct console *console, struct error *err);
/* "http://127.0.0.1:8270/" */
const char *server_url(const struct server *server);
/* Requests from now on see the jobs that the console has now. */
void server_follow_jobs(struct server *server);
void server_stop(struct server *server);

#endif
