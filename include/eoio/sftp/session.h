#ifndef EOIO_SFTP_SESSION_H
#define EOIO_SFTP_SESSION_H

/* One libssh2 session, which never blocks past its deadline. */

#include "eoio/sftp/credentials.h"
#include "eoio/sftp/known_hosts.h"
#include "eoio/sftp/patience.h"
#include "eoio/sftp/wire.h"

#include <libssh2.h>

/* libssh2 points to it, so it must stay in place. Start as {0}; end with session_close(). */
struct session {
    const struct ssh_settings *settings;
    char *label; /* "user@host:port" */
    LIBSSH2_SESSION *ssh;
    struct wire wire;
    struct patience patience; /* For the call that is being repeated. */
    struct error failure;     /* Set once the connection is of no more use. */
    bool closing;
    struct buffer opening; /* What the server sent first, which has its algorithms in plain text. */
    const char *password;  /* Only while keyboard-interactive may ask for it. */
    bool questioned;       /* The server asked for more than that. */
};

/* Connects, agrees on keys, and refuses a host key that is not known. */
bool session_open(struct session *session, const struct ssh_settings *settings, struct error *err);

bool session_login(struct session *session, const struct credentials *credentials,
                   struct error *err);

/* For `while (session_again(session, result = libssh2_call(...)))`: waits if the call would have
 * blocked, and says whether to repeat it. Running out of patience sets `failure`. */
bool session_again(struct session *session, int result);
/* The same for calls that return a pointer. */
bool session_again_for(struct session *session, const void *result);

bool session_is_with_sshd(const struct session *session);
/* Whether the server offers AES-GCM, which this session lacks and the system's ssh may use. */
bool session_misses_gcm(const struct session *session);

/* libssh2's words for its last error. */
const char *session_words(const struct session *session);

/* Whether the linked libssh2 lacks SHA-2 signatures for RSA, GCM and encrypt-then-MAC. */
bool session_is_dated(void);
/* Whether what it cannot do may be left to the system's ssh. */
bool session_may_pass(const struct ssh_settings *settings);
/* Adds what it cannot do, and how to do without it. */
void session_blame(const struct ssh_settings *settings, const char *inability, struct error *err);

void session_close(struct session *session);

#endif
