#ifndef EOIO_SFTP_HOST_KEY_H
#define EOIO_SFTP_HOST_KEY_H

/* A server's host key, and what known_hosts says about it, through either carrier. */

#include "eoio/sftp/ssh_settings.h"

enum host_key_standing {
    HOST_KEY_KNOWN,
    HOST_KEY_UNKNOWN,
    HOST_KEY_CHANGED, /* known_hosts has other keys for this server, and not this one. */
    HOST_KEY_REVOKED,
};

/* Start as {0}; end with host_key_free(). */
struct host_key {
    enum host_key_standing standing;
    char *name;        /* As known_hosts spells it: "host", or "[host]:port". */
    char *type;        /* "ssh-ed25519" */
    char *fingerprint; /* "SHA256:…", as `ssh-keygen -l` prints it. */
    char *encoded;     /* The key in base64. May be NULL unless the key is unknown. */
    char *file;        /* The known_hosts file in which it would be recorded. */
};

/* Asks the server for its key. Does not log in, and reads no secret. */
bool host_key_fetch(const struct ssh_settings *settings, struct host_key *key, struct error *err);

/* Passes a known key. Any other is ERROR_REFUSED, with the cause and what to do. */
bool host_key_check(const struct host_key *key, struct error *err);

/* Appends an unknown key to its file, durably, creating the file and its folder if need be. A
 * known key is left alone; a changed or revoked one fails as in host_key_check(). */
bool host_key_record(const struct host_key *key, struct error *err);

void host_key_free(struct host_key *key);

#endif
