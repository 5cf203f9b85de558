#include "eoio/console/guard.h"

#include "eoio/console/token.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

static struct admission refuse(unsigned status, const char *why)
{
    return (struct admission){.status = status, .why = why};
}

static enum role role_of(const struct console *console, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return ROLE_NOBODY;
    const char *offered = authorization + strlen(scheme);
    bool is_auditor = token_matches(console->auditor_token, offered);
    if (token_matches(console->operator_token, offered))
        return ROLE_OPERATOR;
    return is_auditor ? ROLE_AUDITOR : ROLE_NOBODY;
}

/* The scheme is not compared, since a proxy in front may end TLS. */
static bool is_cross_site(const struct request_head *head)
{
    if (head->fetch_site && !text_equal(head->fetch_site, "same-origin") &&
        !text_equal(head->fetch_site, "none"))
        return true;
    if (!head->origin)
        return false;
    const char *authority = strstr(head->origin, "://");
    return !authority || strcasecmp(authority + strlen("://"), head->host) != 0;
}

static struct admission admit_body(const struct route *route, enum role role,
                                   const struct request_head *head)
{
    bool changes = route->role == ROLE_OPERATOR;
    bool reads = text_equal(head->method, "GET") || text_equal(head->method, "HEAD");
    unsigned long long length = head->length ? strtoull(head->length, NULL, 10) : 0;
    if (changes ? !text_equal(head->method, "POST") : !reads)
        return (struct admission){.status = MHD_HTTP_METHOD_NOT_ALLOWED,
                                  .why = "decisions take POST, and all else takes GET",
                                  .allow = changes ? "POST" : "GET, HEAD"};
    if (head->transfer_encoding)
        return refuse(MHD_HTTP_LENGTH_REQUIRED, "a body needs a Content-Length");
    if (length && !changes)
        return refuse(MHD_HTTP_BAD_REQUEST, "this request takes no body");
    if (length > CONSOLE_UPLOAD_LIMIT)
        return refuse(MHD_HTTP_CONTENT_TOO_LARGE,
                      "the console takes uploads of up to 64 MiB; use eoio dlq replace");
    return (struct admission){.route = route, .role = role};
}

struct admission guard_admit(const struct console *console, const struct listener *listener,
                             const struct request_head *head)
{
    if (!head->host || !listener_answers_to(listener, head->host))
        return refuse(MHD_HTTP_FORBIDDEN,
                      "the console does not answer to this host name; serve it with --host NAME");
    const struct route *route = route_find(head->path);
    if (!route)
        return refuse(MHD_HTTP_NOT_FOUND, "there is no such page");
    if (route->role == ROLE_NOBODY)
        return admit_body(route, ROLE_NOBODY, head);

    if (is_cross_site(head))
        return refuse(MHD_HTTP_FORBIDDEN, "requests from other sites are refused");
    enum role role = role_of(console, head->authorization);
    if (role == ROLE_NOBODY)
        return refuse(MHD_HTTP_UNAUTHORIZED, "the token is missing or wrong");
    if (role < route->role)
        return refuse(MHD_HTTP_FORBIDDEN, "this token is read-only");
    return admit_body(route, role, head);
}
