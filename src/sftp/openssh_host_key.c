/* Only ssh knows what ssh_config makes of a host, so ssh is asked. It runs with an empty file in
 * front of the real known_hosts, and writes a key there exactly when that key is new to it. */

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/sftp/account.h"
#include "eoio/sftp/carrier.h"
#include "eoio/sftp/known_hosts.h"
#include "eoio/sftp/openssh.h"
#include "eoio/sftp/patience.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    OUTPUT_LIMIT = 1024 * 1024
};

static bool finish(struct openssh *ssh, struct buffer *output, struct error *err)
{
    struct patience patience = patience_start(ssh->settings->timeout);
    bool open = true;
    buffer_text(output, "\n");
    while (open || ssh->errors >= 0) {
        int left = patience_left(&patience, err);
        if (left == 0)
            return account_fail(ssh->settings, ERROR_UNREACHABLE, "cannot connect to", err);
        struct pollfd watched[1 + OPENSSH_WATCHES] = {{open ? ssh->output : -1, POLLIN, 0}};
        openssh_wait(ssh, watched, 1, left);
        char piece[4096];
        ssize_t got = read(ssh->output, piece, sizeof piece);
        if (got > 0 && output->size < OUTPUT_LIMIT)
            buffer_add(output, piece, (size_t)got);
        open = got > 0 || (got < 0 && errno == EAGAIN);
        /* A server that asks for no login has let us in, and would wait for requests. */
        if (strstr(ssh->said.data, "\ndebug1: Entering interactive session"))
            break;
    }
    return true;
}

/* Word number `index` of the line that follows the first `lead`, or NULL. */
static char *word_after(const char *text, const char *lead, size_t index)
{
    const char *at = strstr(text, lead);
    if (!at)
        return NULL;
    at += strlen(lead);
    for (; index > 0; index--) {
        at += strcspn(at, " \r\n");
        at += strspn(at, " ");
    }
    size_t size = strcspn(at, " \r\n");
    return size ? text_slice(at, size) : NULL;
}

static void add_configured_files(const char *config, struct texts *files)
{
    for (char *path = NULL; (path = word_after(config, "\nuserknownhostsfile ", files->count - 1));
         free(path)) {
        char *full = text_starts(path, "~/") ? account_path(path + 2) : text_copy(path);
        texts_add(files, full);
        free(full);
    }
}

static char *configured_name(const char *config)
{
    char *alias = word_after(config, "\nhostkeyalias ", 0);
    char *host = word_after(config, "\nhostname ", 0);
    char *port = word_after(config, "\nport ", 0);
    char *name = NULL;
    if (alias)
        name = known_hosts_name(alias, 0);
    else if (host && port)
        name = known_hosts_name(host, (int)strtol(port, NULL, 10));
    free(port);
    free(host);
    free(alias);
    return name;
}

bool openssh_read_config(const struct ssh_settings *settings, struct buffer *config,
                         struct error *err)
{
    struct texts options = {0};
    texts_add(&options, "-G");
    struct openssh ssh;
    bool ok = openssh_prepare(&ssh, settings, err) && openssh_start(&ssh, &options, err) &&
              finish(&ssh, config, err) &&
              (strstr(config->data, "\nhostname ") || openssh_failure(&ssh, err));
    openssh_end(&ssh);
    texts_free(&options);
    return ok;
}

/* Sets the key's name and file, and adds the user's known_hosts files to the one in `files`. */
static bool place_key(const struct ssh_settings *settings, struct host_key *key,
                      struct texts *files, struct error *err)
{
    struct buffer config = {0};
    bool ok = openssh_read_config(settings, &config, err);
    if (ok) {
        if (settings->known_hosts)
            texts_add(files, settings->known_hosts);
        else
            add_configured_files(config.data, files);
        key->name = configured_name(config.data);
        key->file = files->count > 1 ? text_copy(files->items[1]) : NULL;
        ok = (key->name && key->file) ||
             error_set(err, ERROR_REFUSED,
                       "SSH: ssh_config names no known_hosts file for %s: add `known_hosts`",
                       settings->host);
    }
    buffer_free(&config);
    return ok;
}

static bool read_shown(const struct openssh *ssh, struct host_key *key)
{
    static const char shown[] = "\ndebug1: Server host key: ";
    key->type = word_after(ssh->said.data, shown, 0);
    key->fingerprint = word_after(ssh->said.data, shown, 1);
    return key->fingerprint != NULL;
}

bool openssh_shown_key(const struct openssh *ssh, struct host_key *key)
{
    if (!ssh->known.name || !read_shown(ssh, key))
        return false;
    known_hosts_place(&ssh->known, key);
    return true;
}

static bool judge(struct openssh *ssh, const char *new_keys, struct host_key *key,
                  struct error *err)
{
    const char *said = ssh->said.data;
    key->encoded = word_after(new_keys, "", 2);
    if (ssh->settings->carrier == SSH_AUTO)
        return (openssh_shown_key(ssh, key) &&
                (key->encoded || key->standing != HOST_KEY_UNKNOWN)) ||
               openssh_failure(ssh, err);
    if (!read_shown(ssh, key))
        return openssh_failure(ssh, err);
    if (strstr(said, "REVOKED HOST KEY"))
        key->standing = HOST_KEY_REVOKED;
    else if (strstr(said, "HOST IDENTIFICATION HAS CHANGED"))
        key->standing = HOST_KEY_CHANGED;
    else if (!strstr(said, "\ndebug1: SSH2_MSG_NEWKEYS sent"))
        return openssh_failure(ssh, err);
    else
        key->standing = key->encoded ? HOST_KEY_UNKNOWN : HOST_KEY_KNOWN;
    return true;
}

static bool probe(struct openssh *ssh, const struct texts *files, struct host_key *key,
                  struct error *err)
{
    static const char *const fixed[] = {"-oStrictHostKeyChecking=accept-new", "-oCheckHostIP=no",
                                        "-oPreferredAuthentications=none", "-oBatchMode=yes"};
    struct texts options = {0};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        texts_add(&options, fixed[i]);
    struct buffer output = {0};
    char *new_keys = NULL;
    bool ok = openssh_add_paths(&options, "UserKnownHostsFile", files, err) &&
              openssh_start(ssh, &options, err) && finish(ssh, &output, err) &&
              (new_keys = file_read_text(files->items[0], err)) && judge(ssh, new_keys, key, err);
    free(new_keys);
    buffer_free(&output);
    texts_free(&options);
    return ok;
}

static void add_descriptor(struct texts *files, int descriptor)
{
    char *path = openssh_path(descriptor);
    texts_add(files, path);
    free(path);
}

bool openssh_host_key(const struct ssh_settings *settings, struct host_key *key, struct error *err)
{
    int empty = memfd_create("known_hosts", MFD_CLOEXEC);
    if (empty < 0)
        return error_system(err, errno, "SSH: cannot fetch the host key");
    struct texts files = {0};
    add_descriptor(&files, empty);
    struct openssh ssh;
    bool ok = openssh_prepare(&ssh, settings, err);
    if (ok && settings->carrier == SSH_AUTO)
        add_descriptor(&files, ssh.files[OPENSSH_HOST_KEYS]);
    else if (ok)
        ok = place_key(settings, key, &files, err);
    ok = ok && probe(&ssh, &files, key, err);
    openssh_end(&ssh);
    texts_free(&files);
    close(empty);
    return ok;
}
