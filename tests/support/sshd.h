#ifndef EOIO_SUPPORT_SSHD_H
#define EOIO_SUPPORT_SSHD_H

/* Private SFTP servers on loopback, with fresh keys. They show this machine's folders under their
 * own paths, obey file permissions even for root, and end with the test program. */

#include "eoio/fs/fs.h"
#include "support/testing.h"

struct sshd {
    const char *folder; /* Holds its keys, "config" and "log". */
    int port;
    const char *user;
    const char *key;         /* The client's private key. */
    const char *host_key;    /* The server's private key. */
    const char *known_hosts; /* Knows the server. */
    const char *const *argv;
    bool per_connection; /* `argv` is run for each connection, and not once for the listener. */
    pid_t pid;
};

/* OpenSSH. */
struct sshd *sshd_start(void);
/* Lines of sshd_config that win over the usual ones, from the next connection on. */
void sshd_configure(const struct sshd *sshd, const char *lines);

/* ProFTPD's mod_sftp and asyncssh. They also take the password SSHD_PASSWORD; asyncssh asks the
 * user "interactive" for it by keyboard-interactive only. */
#define SSHD_PASSWORD "it's a \"secret\" $HOME %s"
struct sshd *sshd_start_proftpd(void);
struct sshd *sshd_start_asyncssh(void);
/* `rclone serve sftp`, which cannot be stopped and resumed. */
struct sshd *sshd_start_rclone(void);
/* It lists each folder on the way for every request, so this is quicker where /tmp is full. Its
 * paths start at `root`. */
struct sshd *sshd_start_rclone_in(const char *root);

/* Refuses new connections, and takes them again. */
void sshd_stop(struct sshd *sshd);
void sshd_resume(struct sshd *sshd);

/* The `url`, `key` and `known_hosts` lines of a job file, for a folder on the server. */
const char *sshd_lines(const struct sshd *sshd, const char *folder);
/* The same as settings, which the caller may change. */
struct fs_settings *sshd_settings(const struct sshd *sshd, const char *folder);

/* Makes FOLDER/NAME and FOLDER/NAME.pub, and returns the first. */
const char *make_key(const char *folder, const char *name, const char *type,
                     const char *passphrase);
/* "TYPE BASE64" of a private key's public half. */
const char *public_key(const char *key);
/* Lets one more key log in to OpenSSH. */
void sshd_authorize(const struct sshd *sshd, const char *key);

#endif
