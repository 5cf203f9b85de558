#include "eoio/sftp/session.h"

#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "eoio/sftp/account.h"
#include "eoio/sftp/carrier.h"
#include "eoio/sftp/openssh.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    LIBSSH2_1_11 = 0x010b00,
    NO_MORE_LOGIN_METHODS = 14,
    OPENING_SIZE = 4096,
};

#if LIBSSH2_VERSION_NUM >= 0x010b01
#define set_callback libssh2_session_callback_set2
#else
static void set_callback(LIBSSH2_SESSION *ssh, int type, void (*callback)(void))
{
    libssh2_session_callback_set(ssh, type, __extension__(void *) callback);
}
#endif

/* libssh2 talks to the agent through the session's callbacks too, and would wait for ever. */
static bool await_agent(struct session *session, int agent, short events)
{
    fcntl(agent, F_SETFD, FD_CLOEXEC);
    return wire_await(agent, events, session->settings->timeout, &session->failure) ||
           error_wrap(&session->failure, "the SSH agent");
}

static LIBSSH2_SEND_FUNC(on_send)
{
    struct session *session = *abstract;
    if (socket != session->wire.socket)
        return await_agent(session, socket, POLLOUT)
                   ? send(socket, buffer, length, flags | MSG_NOSIGNAL)
                   : -ETIMEDOUT;
    if (session->closing)
        return -EPIPE;
    wire_put(&session->wire, buffer, length);
    return (ssize_t)length;
}

static LIBSSH2_RECV_FUNC(on_receive)
{
    struct session *session = *abstract;
    if (socket != session->wire.socket) {
        ssize_t got =
            await_agent(session, socket, POLLIN) ? recv(socket, buffer, length, flags) : 0;
        return got > 0 ? got : -ECONNRESET;
    }
    if (session->closing)
        return -ECONNRESET;
    size_t got = wire_take(&session->wire, buffer, length);
    size_t room = OPENING_SIZE - session->opening.size;
    buffer_add(&session->opening, buffer, got < room ? got : room);
    return got > 0 ? (ssize_t)got : -EAGAIN;
}

static void on_disconnect(LIBSSH2_SESSION *ssh, int reason, const char *message, int message_size,
                          const char *language, int language_size, void **abstract)
{
    (void)ssh, (void)language, (void)language_size;
    struct session *session = *abstract;
    char *words = text_slice(message ? message : "", message ? (size_t)message_size : 0);
    bool refusal = reason == NO_MORE_LOGIN_METHODS || strcasestr(words, "authentication fail");
    error_set(&session->failure, refusal ? ERROR_REFUSED : ERROR_UNREACHABLE,
              "connection closed by the server (%.200s)", words);
    free(words);
}

bool session_again(struct session *session, int result)
{
    if (result != LIBSSH2_ERROR_EAGAIN) {
        session->patience = patience_start(session->patience.timeout);
        return false;
    }
    if (session->failure.kind != ERROR_NONE)
        return false;
    int duration = patience_left(&session->patience, &session->failure);
    return duration > 0 && wire_wait(&session->wire, 0, duration, &session->failure);
}

bool session_again_for(struct session *session, const void *result)
{
    return session_again(session, result ? 0 : libssh2_session_last_errno(session->ssh));
}

const char *session_words(const struct session *session)
{
    char *words = NULL;
    libssh2_session_last_error(session->ssh, &words, NULL, 0);
    return words;
}

bool session_is_dated(void)
{
    return !libssh2_version(LIBSSH2_1_11);
}

bool session_may_pass(const struct ssh_settings *settings)
{
    return settings->carrier == SSH_AUTO && openssh_is_installed();
}

bool session_is_with_sshd(const struct session *session)
{
    const char *banner = libssh2_session_banner_get(session->ssh);
    return banner && text_starts(banner, "SSH-2.0-OpenSSH_");
}

bool session_misses_gcm(const struct session *session)
{
    static const char gcm[] = "-gcm@openssh.com";
    const char *cipher = libssh2_session_methods(session->ssh, LIBSSH2_METHOD_CRYPT_SC);
    return cipher && !strstr(cipher, gcm) &&
           memmem(session->opening.data, session->opening.size, gcm, sizeof gcm - 1) &&
           session_may_pass(session->settings);
}

void session_blame(const struct ssh_settings *settings, const char *inability, struct error *err)
{
    error_set(err, err->kind, "%s. The linked libssh2 %s %s: %s", err->text, libssh2_version(0),
              inability,
              settings->carrier == SSH_AUTO
                  ? "install OpenSSH's ssh (the package openssh-client), which eoio then uses"
                  : "remove the line `ssh = libssh2`");
}

static bool give_way(const struct ssh_settings *settings, const char *inability, struct error *err)
{
    err->kind = session_may_pass(settings) ? ERROR_UNSUPPORTED : ERROR_REFUSED;
    session_blame(settings, inability, err);
    return false;
}

static void start_library(void)
{
    libssh2_init(0);
}

static bool unreachable(const struct session *session, const char *cause, struct error *err)
{
    return error_set(err, ERROR_UNREACHABLE, "SSH: cannot connect to %s: %s", session->label,
                     cause);
}

static bool nothing_in_common(const struct session *session, struct error *err)
{
    error_set(err, ERROR_REFUSED, "SSH: no algorithm in common with %s", session->label);
    return give_way(session->settings,
                    session_is_dated()
                        ? "cannot use a server that has only an RSA host key, only GCM or "
                          "ChaCha20 ciphers, or only EtM MACs, and weak algorithms are not offered"
                        : "has none of the server's, or only weak ones",
                    err);
}

/* Nothing here rests on SHA-1, MD5, CBC, RC4, DSA or a group of fewer than 2048 bits. */
static const char *const exchanges[] = {
    "curve25519-sha256",
    "curve25519-sha256@libssh.org",
    "ecdh-sha2-nistp256",
    "ecdh-sha2-nistp384",
    "ecdh-sha2-nistp521",
    "diffie-hellman-group16-sha512",
    "diffie-hellman-group14-sha256",
    "diffie-hellman-group18-sha512",
    "diffie-hellman-group-exchange-sha256",
    /* Not exchanges but signals: for SHA-2 with RSA keys, and against prefix truncation. */
    "ext-info-c",
    "kex-strict-c-v00@openssh.com",
};

static const char *const ciphers[] = {
    "aes128-gcm@openssh.com",
    "aes256-gcm@openssh.com",
    "aes128-ctr",
    "aes256-ctr",
    "aes192-ctr",
    "chacha20-poly1305@openssh.com",
};

static const char *const macs[] = {
    "hmac-sha2-256-etm@openssh.com",
    "hmac-sha2-256",
    "hmac-sha2-512-etm@openssh.com",
    "hmac-sha2-512",
};

static const char *const signatures[] = {
    "ssh-ed25519",         "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521", "rsa-sha2-512",        "rsa-sha2-256",
};

static bool prefer(LIBSSH2_SESSION *ssh, int method, const char *const *names, size_t count)
{
    const char **supported = NULL;
    int supported_count = libssh2_session_supported_algs(ssh, method, &supported);
    struct buffer list = {0};
    for (size_t i = 0; i < count; i++)
        for (int j = 0; j < supported_count; j++)
            if (text_equal(names[i], supported[j]))
                buffer_format(&list, "%s%s", list.size ? "," : "", names[i]);
    bool ok = list.data && libssh2_session_method_pref(ssh, method, list.data) == 0;
    buffer_free(&list);
    if (supported_count > 0)
        libssh2_free(ssh, supported);
    return ok;
}

static bool is_on_record(const struct known_hosts *known, const char *signature)
{
    return known_hosts_has_type(known, text_starts(signature, "rsa-") ? "ssh-rsa" : signature);
}

static bool prefer_recorded(LIBSSH2_SESSION *ssh, const struct known_hosts *known)
{
    const char *names[COUNT_OF(signatures)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (is_on_record(known, signatures[i]))
            names[count++] = signatures[i];
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (!is_on_record(known, signatures[i]))
            names[count++] = signatures[i];
    return prefer(ssh, LIBSSH2_METHOD_HOSTKEY, names, count);
}

/* Limits a session to strong algorithms, the fastest first, and prefers the types of host key
 * that are on record. False if the library has none of some kind. */
static bool choose_algorithms(LIBSSH2_SESSION *ssh, const struct known_hosts *known)
{
    return prefer(ssh, LIBSSH2_METHOD_KEX, exchanges, COUNT_OF(exchanges)) &&
           prefer_recorded(ssh, known) &&
           prefer(ssh, LIBSSH2_METHOD_CRYPT_CS, ciphers, COUNT_OF(ciphers)) &&
           prefer(ssh, LIBSSH2_METHOD_CRYPT_SC, ciphers, COUNT_OF(ciphers)) &&
           prefer(ssh, LIBSSH2_METHOD_MAC_CS, macs, COUNT_OF(macs)) &&
           prefer(ssh, LIBSSH2_METHOD_MAC_SC, macs, COUNT_OF(macs));
}

static bool handshake(struct session *session, const struct known_hosts *known, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    session->ssh = memory_must(libssh2_session_init_ex(NULL, NULL, NULL, session));
    libssh2_session_set_blocking(session->ssh, 0);
    set_callback(session->ssh, LIBSSH2_CALLBACK_SEND, (void (*)(void))on_send);
    set_callback(session->ssh, LIBSSH2_CALLBACK_RECV, (void (*)(void))on_receive);
    set_callback(session->ssh, LIBSSH2_CALLBACK_DISCONNECT, (void (*)(void))on_disconnect);
    if (!choose_algorithms(session->ssh, known))
        return nothing_in_common(session, err);

    session->patience = patience_start(session->settings->timeout);
    int result = 0;
    do
        result = libssh2_session_handshake(session->ssh, session->wire.socket);
    while (session_again(session, result));
    if (session->failure.kind != ERROR_NONE)
        return unreachable(session, session->failure.text, err);
    if (result == LIBSSH2_ERROR_KEX_FAILURE)
        return nothing_in_common(session, err);
    return result == 0 || unreachable(session, session_words(session), err);
}

static bool meet(struct session *session, const struct ssh_settings *settings,
                 struct known_hosts *known, struct host_key *key, struct error *err)
{
    *session =
        (struct session){.settings = settings, .label = account_label(settings), .wire.socket = -1};
    if (!known_hosts_read(known, settings, err))
        return false;
    session->wire.socket =
        wire_dial(settings->host, account_port(settings), settings->timeout, &session->failure);
    if (session->wire.socket < 0)
        return unreachable(session, session->failure.text, err);
    if (!handshake(session, known, err))
        return false;
    size_t size = 0;
    const char *blob = libssh2_session_hostkey(session->ssh, &size, NULL);
    if (!blob)
        return unreachable(session, "the server showed no host key", err);
    known_hosts_judge(known, blob, size, key);
    return true;
}

/* A server that is known only by a key which we cannot ask for has not changed for all we know. */
static bool can_compare(const struct ssh_settings *settings, const struct known_hosts *known,
                        const struct host_key *key, struct error *err)
{
    if (key->standing != HOST_KEY_CHANGED || !session_is_dated() ||
        known_hosts_has_type(known, key->type) || !known_hosts_has_type(known, "ssh-rsa"))
        return true;
    error_set(err, ERROR_REFUSED, "SSH: host key cannot be checked: %s knows %s by its RSA key",
              key->file, key->name);
    return give_way(settings, "cannot verify that safely", err);
}

static bool identify(struct session *session, const struct ssh_settings *settings,
                     struct host_key *key, struct error *err)
{
    struct known_hosts known = {0};
    bool ok = meet(session, settings, &known, key, err) && can_compare(settings, &known, key, err);
    known_hosts_free(&known);
    return ok;
}

bool session_open(struct session *session, const struct ssh_settings *settings, struct error *err)
{
    struct host_key key = {0};
    bool ok = identify(session, settings, &key, err) && host_key_check(&key, err);
    host_key_free(&key);
    return ok;
}

bool session_host_key(const struct ssh_settings *settings, struct host_key *key, struct error *err)
{
    struct session session = {0};
    bool ok = identify(&session, settings, key, err);
    session_close(&session);
    return ok;
}

void session_close(struct session *session)
{
    if (session->ssh) {
        if (session->failure.kind == ERROR_NONE &&
            libssh2_session_hostkey(session->ssh, NULL, NULL))
            libssh2_session_disconnect(session->ssh, "done");
        /* With its socket failing, libssh2 frees everything without waiting for the server. */
        session->closing = true;
        libssh2_session_free(session->ssh);
    }
    wire_close(&session->wire);
    error_clear(&session->failure);
    buffer_free(&session->opening);
    free(session->label);
}
