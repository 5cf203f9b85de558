#ifndef EOIO_HTTP_LOGIN_H
#define EOIO_HTTP_LOGIN_H

/* Who we are to an HTTP server: the job's headers and secrets, and the passes that have to be
 * fetched before a request. Nothing here waits; the caller runs the transfers. */

#include "eoio/base/digest.h"
#include "eoio/http/scrubber.h"
#include "eoio/http/transfer.h"

/* In the order in which they are fetched. */
enum pass_kind {
    PASS_OAUTH,
    PASS_CSRF,
    PASS_COUNT,
};

struct pass {
    char *value; /* NULL: to be fetched. Empty: the server wants none. */
    int64_t expires;
    uint64_t issue; /* Counts the values fetched. */
};

/* Set `access`, and `csrf_url` for OData; both are borrowed. The rest starts as 0. */
struct http_login {
    const struct http_access *access;
    const char *csrf_url;
    struct scrubber scrubber; /* Knows each secret that was sent. */
    struct pass passes[PASS_COUNT];
    struct digest secrets; /* Of the password and token in the latest request. */
    CURLSH *sessions;      /* Those of TLS, and OData's cookies. */
    bool resumes;          /* Whether a request may resume one of TLS. The owner sets it. */
};

/* Whether the job uses this pass and holds none. An expired one counts as none. */
bool http_login_lacks(const struct http_login *login, enum pass_kind kind);

/* A GET of `url` with headers, secrets and the passes held. NULL if a secret cannot be read. */
struct transfer *http_login_request(struct http_login *login, const char *url, struct error *err);

/* The request that fetches a pass, and what to do once it has ended. Failing to get one has sent
 * no entry: it is ERROR_REFUSED if the server said no, and otherwise an outage. */
struct transfer *http_login_fetch(struct http_login *login, enum pass_kind kind, struct error *err);
bool http_login_accept(struct http_login *login, enum pass_kind kind, const struct transfer *fetch,
                       struct error *err);

/* Fetches every pass that it lacks, on the spot. */
bool http_login_complete(struct http_login *login, struct error *err);

/* Whether this answer turns a request away, unread, for the sake of that pass. */
bool http_login_spurned(const struct http_login *login, enum pass_kind kind,
                        const struct transfer *transfer);
bool http_login_wants_csrf(const struct transfer *transfer);
/* Whether the password or token is no longer the one that gave `secrets`. */
bool http_login_has_changed(const struct http_login *login, const struct digest *secrets);
void http_login_drop(struct http_login *login, enum pass_kind kind);

/* These two are for when every transfer made from it has been freed. After the first, a handshake
 * proves both sides' certificates anew. */
void http_login_forget_tls(struct http_login *login);
void http_login_free(struct http_login *login);

#endif
