#ifndef EOIO_CONSOLE_ROUTE_H
#define EOIO_CONSOLE_ROUTE_H

/* What the console serves. A route for operators changes something and takes POST; all others only
 * read, and take GET. */

#include "eoio/console/server.h"
#include "eoio/operate/decide.h"
#include "eoio/operate/selection.h"

/* In rising order of rights. */
enum role {
    ROLE_NOBODY,
    ROLE_AUDITOR,
    ROLE_OPERATOR,
};

/* One request and its answer, as the routes see them: without HTTP. Owns all but `console` and
 * `type`. */
struct exchange {
    const struct console *console;
    enum role role;
    json_t *query; /* Texts by name. */
    struct buffer upload;
    int64_t now;

    struct settings *job; /* Set by exchange_open(). */
    struct store *store;  /* Likewise; NULL for a job that has never run. */
    const struct settings
        *only; /* The target that the parameter `target` names, if there are several. */

    const char *type;
    struct buffer answer;
    int spool; /* In place of `answer`, a file that holds it; else -1. */
};

void exchange_free(struct exchange *exchange);

/* NULL if it is absent or empty. */
const char *exchange_text(const struct exchange *exchange, const char *name);
/* These three leave the value alone if it is absent. A wrong one is ERROR_USAGE. */
bool exchange_number(const struct exchange *exchange, const char *name, int64_t *number,
                     struct error *err);
bool exchange_seq(const struct exchange *exchange, const char *name, struct number *seq,
                  struct error *err);
bool exchange_time(const struct exchange *exchange, const char *name, int64_t *time,
                   struct error *err);

/* Closes the job that was open, and opens the served job of this name. */
bool exchange_open(struct exchange *exchange, const char *name, struct error *err);

/* The targets of the open job that the request covers. */
struct selection exchange_selection(const struct exchange *exchange);

/* These two release what they are given, and fail for NULL. */
bool exchange_answer_json(struct exchange *exchange, json_t *value);
bool exchange_answer_text(struct exchange *exchange, const char *type, char *text);
/* For an answer of any size. It is complete before its first byte is sent, so a failure on the way
 * cannot pass for a short download. */
bool exchange_answer_spool(struct exchange *exchange, struct sink *sink, struct error *err);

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
extern const struct route archive_routes[];
extern const struct route audit_routes[];
extern const struct route decision_routes[];

/* Which letters a list shows, or a decision on all takes. It borrows from the exchange. */
bool letter_routes_filter(const struct exchange *exchange, struct letter_filter *filter,
                          struct error *err);

/* Queues the resend that /api/resend has shown for the same parameters, whose `plan` it names. */
bool archive_routes_resend(const struct desk *desk, const struct exchange *exchange, json_t *answer,
                           struct error *err);

/* NULL if there is none. */
const struct route *route_find(const char *path);
bool route_answer(const struct route *route, struct exchange *exchange, struct error *err);

#endif
