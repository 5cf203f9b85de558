#include "eoio/base/memory.h"
#include "eoio/sftp/account.h"
#include "eoio/sftp/carrier.h"
#include "eoio/sftp/packet.h"
#include "eoio/sftp/session.h"

#include <stdlib.h>

enum {
    WINDOW = 16 * 1024 * 1024,
    REMARK_SIZE = 200,
};

/* A further channel whose server has yet to greet. */
struct coming {
    LIBSSH2_CHANNEL *channel;
    bool started;
    size_t written; /* Of our own greeting. sshd takes none before it has started the server. */
};

struct channels {
    struct transport transport;
    struct session session;
    LIBSSH2_CHANNEL *open[TRANSPORT_STREAMS];
    size_t count;
    struct coming coming[TRANSPORT_STREAMS];
    size_t coming_count;
    char *remark; /* The last of the server's error output. */
};

static bool lost(const struct channels *channels, const char *cause, struct error *err)
{
    const struct session *session = &channels->session;
    if (session->failure.text)
        cause = session->failure.text;
    error_set(err, ERROR_UNREACHABLE, "SSH: connection lost to %s: %s", session->label,
              cause ? cause : session_words(session));
    if (channels->remark)
        error_set(err, ERROR_UNREACHABLE, "%s (%s)", err->text, channels->remark);
    return false;
}

/* Unread, it would use up the window; libssh2's own way to ignore it is not memory-safe. */
static void drain_remarks(struct channels *channels, LIBSSH2_CHANNEL *channel)
{
    char piece[REMARK_SIZE];
    for (ssize_t got = 0; (got = libssh2_channel_read_stderr(channel, piece, sizeof piece)) > 0;) {
        free(channels->remark);
        channels->remark = text_slice(piece, (size_t)got - (piece[got - 1] == '\n'));
    }
}

static LIBSSH2_CHANNEL *open_channel(const struct session *session)
{
    return libssh2_channel_open_ex(session->ssh, "session", sizeof "session" - 1, WINDOW,
                                   LIBSSH2_CHANNEL_PACKET_DEFAULT, NULL, 0);
}

static int start_sftp(LIBSSH2_CHANNEL *channel)
{
    return libssh2_channel_process_startup(channel, "subsystem", sizeof "subsystem" - 1, "sftp",
                                           sizeof "sftp" - 1);
}

static bool channels_read(struct transport *transport, size_t stream, void *into, size_t *size,
                          struct error *err)
{
    struct channels *channels = (struct channels *)transport;
    LIBSSH2_CHANNEL *channel = channels->open[stream];
    ssize_t got = libssh2_channel_read(channel, into, *size);
    *size = got > 0 ? (size_t)got : 0;
    if (got < 0 && got != LIBSSH2_ERROR_EAGAIN)
        return lost(channels, NULL, err);
    if (got > 0)
        return true;
    drain_remarks(channels, channel);
    return libssh2_channel_eof(channel) != 1 ||
           lost(channels, "connection closed by the SFTP server", err);
}

static bool channels_write(struct transport *transport, size_t stream, const void *bytes,
                           size_t *size, struct error *err)
{
    struct channels *channels = (struct channels *)transport;
    size_t done = 0;
    while (done < *size && wire_has_room(&channels->session.wire)) {
        ssize_t taken =
            libssh2_channel_write(channels->open[stream], (const char *)bytes + done, *size - done);
        if (taken == 0 || taken == LIBSSH2_ERROR_EAGAIN)
            break;
        if (taken < 0)
            return lost(channels, NULL, err);
        done += (size_t)taken;
    }
    *size = done;
    return true;
}

static bool channels_wait(struct transport *transport, int64_t duration, struct error *err)
{
    struct channels *channels = (struct channels *)transport;
    struct session *session = &channels->session;
    return (session->failure.kind == ERROR_NONE &&
            wire_wait(&session->wire, transport->bell, (int)duration, &session->failure)) ||
           lost(channels, NULL, err);
}

/* libssh2 opens one channel at a time, but those before it may be starting meanwhile. */
static void ask_for_more(struct channels *channels, struct width *width)
{
    const struct session *session = &channels->session;
    while (channels->count + channels->coming_count < width->wanted) {
        LIBSSH2_CHANNEL *channel = open_channel(session);
        if (channel)
            channels->coming[channels->coming_count++] = (struct coming){.channel = channel};
        else if (libssh2_session_last_errno(session->ssh) == LIBSSH2_ERROR_EAGAIN)
            return;
        else
            width->wanted = channels->count + channels->coming_count;
    }
}

static void greet(struct coming *coming)
{
    struct buffer init = {0};
    packet_encode(&init, 0, &(struct request){.kind = REQUEST_INIT});
    size_t left = init.size - coming->written;
    ssize_t taken =
        left ? libssh2_channel_write(coming->channel, init.data + coming->written, left) : 0;
    coming->written += taken > 0 ? (size_t)taken : 0;
    buffer_free(&init);
}

/* Returns 0 once the server has greeted, or else one of libssh2's errors. */
static int bring_up(struct channels *channels, struct coming *coming)
{
    int result = coming->started ? 0 : start_sftp(coming->channel);
    if (result != 0)
        return result;
    coming->started = true;
    greet(coming);
    drain_remarks(channels, coming->channel);
    unsigned long waiting = 0;
    libssh2_channel_window_read_ex(coming->channel, &waiting, NULL);
    if (waiting)
        return 0;
    return libssh2_channel_eof(coming->channel) == 1 ? LIBSSH2_ERROR_CHANNEL_CLOSED
                                                     : LIBSSH2_ERROR_EAGAIN;
}

/* A refused channel stays with the session, which frees it. */
static bool channels_widen(struct transport *transport, struct width *width, struct error *err)
{
    struct channels *channels = (struct channels *)transport;
    ask_for_more(channels, width);
    for (size_t i = channels->coming_count; i-- > 0;) {
        int result = bring_up(channels, &channels->coming[i]);
        if (result == LIBSSH2_ERROR_EAGAIN)
            continue;
        if (result == 0)
            channels->open[channels->count++] = channels->coming[i].channel;
        else
            width->wanted--;
        channels->coming[i] = channels->coming[--channels->coming_count];
    }
    width->open = channels->count;
    return channels->session.failure.kind == ERROR_NONE || lost(channels, NULL, err);
}

static void channels_free(struct transport *transport)
{
    struct channels *channels = (struct channels *)transport;
    session_close(&channels->session);
    free(channels->remark);
    free(channels);
}

static const struct transport_calls calls = {
    .read = channels_read,
    .write = channels_write,
    .wait = channels_wait,
    .widen = channels_widen,
    .free = channels_free,
};

static bool open_first(struct channels *channels, struct error *err)
{
    struct session *session = &channels->session;
    session->patience = patience_start(session->settings->timeout);
    do
        channels->open[0] = open_channel(session);
    while (session_again_for(session, channels->open[0]));
    if (!channels->open[0])
        return lost(channels, NULL, err);
    channels->count = 1;
    channels->transport.traits =
        (struct traits){.sshd = session_is_with_sshd(session),
                        .faster = session_misses_gcm(session) ? openssh_transport_open_fast : NULL};
    int result = 0;
    do
        result = start_sftp(channels->open[0]);
    while (session_again(session, result));
    if (result == 0)
        return true;
    if (result != LIBSSH2_ERROR_CHANNEL_REQUEST_DENIED || session->failure.kind != ERROR_NONE)
        return lost(channels, NULL, err);
    error_set(err, ERROR_REFUSED, "the server offers it no SFTP");
    return account_refuse(session->settings, err);
}

static struct transport *log_in(const struct ssh_settings *settings,
                                const struct credentials *credentials, struct error *err)
{
    struct channels *channels = memory_new(1, sizeof *channels);
    channels->transport.calls = &calls;
    if (session_open(&channels->session, settings, err) &&
        session_login(&channels->session, credentials, err) && open_first(channels, err))
        return &channels->transport;
    channels_free(&channels->transport);
    return NULL;
}

struct transport *session_transport_open(const struct ssh_settings *settings, struct error *err)
{
    struct credentials credentials;
    bool ok = credentials_read(&credentials, settings, err);
    if (ok && credentials.rsa && session_is_dated() && session_may_pass(settings))
        ok = error_set(err, ERROR_UNSUPPORTED, "%s is an RSA key", settings->key);
    struct transport *transport = ok ? log_in(settings, &credentials, err) : NULL;
    credentials_forget(&credentials);
    return transport;
}
