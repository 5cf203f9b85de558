#ifndef EOIO_SUPPORT_WEB_H
#define EOIO_SUPPORT_WEB_H

/* HTTP, HTTPS and mail servers on loopback. None outlives the test program. */

#include "support/testing.h"

struct web {
    const char *url; /* Scheme, host and port, without a slash. */
    const char *folder;
    int port; /* Stays ours while the server is down, when connections to it are refused. */
    const char *argv[8];
    struct child child;
};

/* A new file with a key and its self-signed certificate for the address or host `name`, which
 * serves as ca_file and as client_cert. */
const char *web_certificate(const char *name);

struct web *web_http(void);
/* Demands the certificate `client` of each caller, unless that is NULL. While its folder holds
 * "no-resumption", a handshake that resumes a session fails. */
struct web *web_https(const char *certificate, const char *client);
/* `mode` is plain, starttls or smtps. The password is mail-secret. The mailbox gone@ is refused,
 * and after a mail for mute@ or mute-at-quit@ the server falls silent. */
struct web *web_smtp(const char *mode, const char *certificate);
/* Only a port, for a server of the caller's own that says "listening": fill argv and start it. */
struct web *web_reserve(const char *scheme);

void web_stop(struct web *web);
/* Again, on the same port and with the same log. Scripts start over. */
void web_start(struct web *web);

/* The key with which eoio tests a probe. It gets a 404, unless its whole path has a script. */
#define WEB_UNSENT_KEY "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

/* Sets the answers for a route: a delivered file's name, else a path, else a folder such as
 * "/probe/". Each request takes the next step, and the last step repeats. Without a script the
 * answer is 200. A step is a line of words, then header lines, then a blank line and a body:
 *
 *     web_script(web, "/orders", "503\nRetry-After: 2", "drop", "201\n\n<id>7</id>");
 *
 *     hold      wait for web_release()      drop      close without an answer
 *     cut       close within the body       headless  close within the head
 *     early     leave the request unread    echo      quote the request's path and headers
 *     large     add 2 MiB to the body       gzip      compress the body
 *     cp1252    send the body in that encoding */
#define web_script(web, route, ...) web_set_script(web, (const char *[]){route, __VA_ARGS__, NULL})
void web_set_script(const struct web *web, const char *const *route_and_steps);
/* Ends each hold, now and later. */
void web_release(const struct web *web);

/* The requests whose path starts with `prefix`, as they came, each logged before it is answered:
 * method, path, body, sha256, connection (a number), resumed (1 in a resumed TLS session), time,
 * and each header in lower case. */
json_t *web_requests(const struct web *web, const char *prefix);
size_t web_count(const struct web *web, const char *prefix);
/* The mails: to, headers (their names), subject, body, tls and user. */
json_t *web_mails(const struct web *web);

#endif
