#ifndef EOIO_SFTP_OPENSSH_H
#define EOIO_SFTP_OPENSSH_H

/* One run of the system's ssh. It has no terminal, so it cannot prompt, and a Ctrl-C meant for
 * eoio does not cut its connection. With `ssh = openssh` it follows ssh_config. With `ssh = auto`
 * it stands in for libssh2: it reads no configuration, and gets the job's key and host keys from
 * eoio. */

#include "eoio/base/buffer.h"
#include "eoio/sftp/credentials.h"
#include "eoio/sftp/known_hosts.h"

#include <poll.h>
#include <sys/types.h>

enum {
    OPENSSH_WATCHES = 2
};

enum openssh_file {
    OPENSSH_KEY,
    OPENSSH_HOST_KEYS,
    OPENSSH_ASKPASS,   /* The program that ssh runs for a secret, ... */
    OPENSSH_QUESTIONS, /* ... which writes to this pipe, ... */
    OPENSSH_QUESTIONS_END,
    OPENSSH_ANSWERS_END, /* ... and reads from this one. */
    OPENSSH_ANSWERS,
    OPENSSH_FILES
};

struct openssh {
    const struct ssh_settings *settings;
    pid_t pid;
    int input; /* These two are sockets, and never block. */
    int output;
    int errors;         /* Its error output, or -1 after the end of that. */
    struct buffer said; /* Its error output so far. */

    /* Until it has logged in. */
    int files[OPENSSH_FILES]; /* What it finds under /proc in place of files on disk, or -1. */
    struct known_hosts known; /* Only with `ssh = auto`. */
    struct credentials credentials;
    size_t gave_passphrase; /* These two are the size of `said` at that moment, or 0. */
    size_t gave_password;
    struct error refusal; /* Why eoio ended the login. */
};

bool openssh_is_installed(void);

/* Appends an option whose value is a list of paths, quoted so that ssh takes each literally. */
bool openssh_add_paths(struct texts *options, const char *option, const struct texts *paths,
                       struct error *err);
/* The path under which ssh opens one of our descriptors. The caller frees. */
char *openssh_path(int descriptor);

/* Call openssh_end() even after a failure. */
bool openssh_prepare(struct openssh *ssh, const struct ssh_settings *settings, struct error *err);
/* Starts ssh for the SFTP subsystem. `options` win over the usual ones. */
bool openssh_start(struct openssh *ssh, const struct texts *options, struct error *err);
/* Puts `text` into one of `files`. */
bool openssh_put(struct openssh *ssh, enum openssh_file file, const char *text, struct error *err);

/* Waits up to `duration` for one of `count` descriptors, as poll() does. Gathers error output and
 * answers questions meanwhile, for which `watched` needs room for OPENSSH_WATCHES more. */
void openssh_wait(struct openssh *ssh, struct pollfd *watched, size_t count, int duration);

/* Forgets what served the login. */
void openssh_logged_in(struct openssh *ssh);
/* With its proxies, and before it can pass on requests that we have given up on. */
void openssh_kill(const struct openssh *ssh);
void openssh_end(struct openssh *ssh);

/* Reads the credentials, and adds the options that make ssh log in with them. */
bool openssh_login(struct openssh *ssh, struct texts *options, struct error *err);
/* Gives ssh the secret that it is asking for, or sets `refusal` and returns false. */
bool openssh_answer(struct openssh *ssh);
/* Whether the server has said no to a login, and not let ssh in since. */
bool openssh_was_denied(const struct openssh *ssh);
/* Whether ssh has begun to offer a key or password, and is not in yet. */
bool openssh_is_logging_in(const struct openssh *ssh);
/* Once ssh has been denied: puts the cause into `err`, if its log shows one. */
void openssh_find_refusal(const struct openssh *ssh, struct error *err);

/* Appends what ssh makes of its configuration for this server: a line break, and a line for each
 * option. */
bool openssh_read_config(const struct ssh_settings *settings, struct buffer *config,
                         struct error *err);

/* With `ssh = auto`: judges the host key that ssh has been shown. False if there was none. */
bool openssh_shown_key(const struct openssh *ssh, struct host_key *key);

/* Once its stream has ended: sets the error that ssh's last words stand for. Returns false. */
bool openssh_failure(struct openssh *ssh, struct error *err);

#endif
