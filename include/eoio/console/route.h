#ifndef EOIO_CONSOLE_ROUTE_H
#define EOIO_CONSOLE_ROUTE_H

/* What the console serves. A route for operators changes something and takes POST; all others only
 * read, and take GET. */

#include "eoio/console/exchange.h"

enum route_need {
    NEEDS_NOTHING,
    NEEDS_JOB,   /* The one that the parameter `job` names is opened first, ... */
    NEEDS_STORE, /* ... and must have run. */
};

struct route {
    const char *path;
    enum role role; /* The least that may call it. */
    enum route_need need;
    bool (*answer)(struct exchange *exchange, struct error *err);
    /* In place of `answer`, a file of the page. */
    const char *type;
    const char *text;
};

/* Each ends with {0}. */
extern const struct route page_routes[];
extern const struct route status_routes[];
extern const struct route letter_routes[];
extern const struct route audit_routes[];
extern const struct route decision_routes[];

/* NULL if there is none. */
const struct route *route_find(const char *path);
bool route_answer(const struct route *route, struct exchange *exchange, struct error *err);

#endif
