#ifndef EOIO_SFTP_OPENSSH_H
#define EOIO_SFTP_OPENSSH_H

/* One run of the system's ssh. It has no terminal, so it cannot prompt, and a Ctrl-C meant for
 * eoio does not cut its connection. */

#include "eoio/base/buffer.h"
#include "eoio/base/text.h"
#include "eoio/sftp/ssh_settings.h"

#include <sys/types.h>

struct openssh {
    const struct ssh_settings *settings;
    pid_t pid;
    int stream;         /* Its standard input and output; never blocks. */
    int errors;         /* Its error output, or -1 after the end of that. */
    int askpass;        /* Holds the program that gives it the password, or -1. */
    struct buffer said; /* Its error output so far. */
};

/* Appends an option whose value is a list of paths, quoted so that ssh takes each literally. */
bool openssh_add_paths(struct texts *options, const char *option, const struct texts *paths,
                       struct error *err);

/* Starts ssh for the SFTP subsystem. `options` win over the usual ones. With `login`, it is given
 * the key and password. Call openssh_end() even after a failure. */
bool openssh_start(struct openssh *ssh, const struct ssh_settings *settings,
                   const struct texts *options, bool login, struct error *err);

/* Waits up to `duration` for poll's `events` on the stream, and gathers error output meanwhile. */
void openssh_wait(struct openssh *ssh, short events, int duration);

/* Once its stream has ended: sets the error that ssh's last words stand for. Returns false. */
bool openssh_failure(struct openssh *ssh, struct error *err);

void openssh_end(struct openssh *ssh);

#endif
