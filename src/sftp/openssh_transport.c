#include "eoio/base/memory.h"
#include "eoio/sftp/carrier.h"
#include "eoio/sftp/openssh.h"
#include "eoio/sftp/openssh_control.h"
#include "eoio/sftp/packet.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    WINDOW = 2 * 1024 * 1024 /* ssh has no option for it. */
};

struct piped {
    struct transport transport;
    struct openssh ssh;
    struct openssh_control control;
    bool logged_in;
    bool fast; /* It has the fastest cipher that it can get. */
    /* Stream 0 is ssh's own input and output. Those from `open` up to `count` have yet to greet. */
    struct openssh_channel channels[TRANSPORT_STREAMS];
    size_t open;
    size_t count;
    bool has_more[TRANSPORT_STREAMS]; /* The last write was not taken whole. */
    bool is_dry[TRANSPORT_STREAMS];   /* The last look found nothing to read. */
};

static int reading_end(const struct piped *piped, size_t stream)
{
    return stream ? piped->channels[stream].stream : piped->ssh.output;
}

static int writing_end(const struct piped *piped, size_t stream)
{
    return stream ? piped->channels[stream].stream : piped->ssh.input;
}

/* With other streams left, ssh would not end by itself. */
static bool fail(struct piped *piped, struct error *err)
{
    if (piped->count > 1)
        openssh_kill(&piped->ssh);
    return openssh_failure(&piped->ssh, err);
}

static void note_login(struct piped *piped)
{
    const char *said = piped->ssh.said.data;
    struct traits *traits = &piped->transport.traits;
    traits->sshd = strstr(said, ", remote software version OpenSSH_") != NULL;
    traits->window = WINDOW;
    if (traits->sshd && !piped->fast && !strstr(said, "-gcm@openssh.com MAC: "))
        traits->faster = openssh_transport_open_fast;
    piped->logged_in = true;
    openssh_logged_in(&piped->ssh);
    openssh_control_take(&piped->control);
}

/* One system call in place of one for each stream. */
static void look(struct piped *piped)
{
    struct pollfd watched[TRANSPORT_STREAMS];
    for (size_t i = 0; i < piped->open; i++)
        watched[i] = (struct pollfd){.fd = reading_end(piped, i), .events = POLLIN};
    bool known = poll(watched, piped->open, 0) >= 0;
    for (size_t i = 0; i < piped->open; i++)
        piped->is_dry[i] = known && !watched[i].revents;
}

static bool piped_read(struct transport *transport, size_t stream, void *into, size_t *size,
                       struct error *err)
{
    struct piped *piped = (struct piped *)transport;
    if (stream == 0 && piped->open > 1)
        look(piped);
    if (piped->is_dry[stream]) {
        *size = 0;
        return true;
    }
    ssize_t got = recv(reading_end(piped, stream), into, *size, 0);
    *size = got > 0 ? (size_t)got : 0;
    if (got > 0 && !piped->logged_in)
        note_login(piped);
    return got > 0 || (got < 0 && errno == EAGAIN) || fail(piped, err);
}

static bool piped_write(struct transport *transport, size_t stream, const void *bytes, size_t *size,
                        struct error *err)
{
    struct piped *piped = (struct piped *)transport;
    ssize_t sent = send(writing_end(piped, stream), bytes, *size, MSG_NOSIGNAL);
    piped->has_more[stream] = sent != (ssize_t)*size;
    *size = sent > 0 ? (size_t)sent : 0;
    return sent >= 0 || errno == EAGAIN || fail(piped, err);
}

static bool piped_wait(struct transport *transport, int64_t duration, struct error *err)
{
    (void)err;
    struct piped *piped = (struct piped *)transport;
    struct pollfd watched[2 * TRANSPORT_STREAMS + 1 + OPENSSH_WATCHES];
    size_t count = 0;
    for (size_t i = 0; i < piped->count; i++) {
        watched[count++] = (struct pollfd){.fd = reading_end(piped, i), .events = POLLIN};
        if (piped->has_more[i])
            watched[count++] = (struct pollfd){.fd = writing_end(piped, i), .events = POLLOUT};
    }
    if (transport->bell)
        watched[count++] = (struct pollfd){.fd = transport->bell, .events = POLLIN};
    openssh_wait(&piped->ssh, watched, count, (int)duration);
    return true;
}

static bool ask_for_channel(struct piped *piped)
{
    struct openssh_channel *channel = &piped->channels[piped->count];
    if (!openssh_channel_open(&piped->control, channel))
        return false;
    piped->count++;
    struct buffer init = {0};
    packet_encode(&init, 0, &(struct request){.kind = REQUEST_INIT});
    send(channel->stream, init.data, init.size, MSG_NOSIGNAL);
    buffer_free(&init);
    return true;
}

static bool piped_widen(struct transport *transport, struct width *width, struct error *err)
{
    (void)err;
    struct piped *piped = (struct piped *)transport;
    while (piped->count < width->wanted && ask_for_channel(piped))
        continue;
    for (size_t i = piped->open; i < piped->count;) {
        struct openssh_channel channel = piped->channels[i];
        ssize_t got = recv(channel.stream, (char[]){0}, 1, MSG_PEEK);
        if (got > 0) {
            piped->channels[i++] = piped->channels[piped->open];
            piped->channels[piped->open++] = channel;
        } else if (got < 0 && errno == EAGAIN) {
            i++;
        } else {
            openssh_channel_close(&channel);
            piped->channels[i] = piped->channels[--piped->count];
        }
    }
    *width = (struct width){piped->open, piped->count};
    return true;
}

static void piped_free(struct transport *transport)
{
    struct piped *piped = (struct piped *)transport;
    openssh_end(&piped->ssh);
    openssh_control_end(&piped->control);
    for (size_t i = 1; i < piped->count; i++)
        openssh_channel_close(&piped->channels[i]);
    free(piped);
}

static const struct transport_calls calls = {
    .read = piped_read,
    .write = piped_write,
    .wait = piped_wait,
    .widen = piped_widen,
    .free = piped_free,
};

/* Frees `options`. */
static struct transport *start(const struct ssh_settings *settings, struct texts *options,
                               struct error *err)
{
    struct piped *piped = memory_new(1, sizeof *piped);
    *piped = (struct piped){.transport.calls = &calls,
                            .fast = settings->carrier == SSH_AUTO || options->count > 0,
                            .open = 1,
                            .count = 1};
    openssh_control_prepare(&piped->control, options);
    bool ok = openssh_prepare(&piped->ssh, settings, err) &&
              openssh_login(&piped->ssh, options, err) && openssh_start(&piped->ssh, options, err);
    texts_free(options);
    if (ok)
        return &piped->transport;
    piped_free(&piped->transport);
    return NULL;
}

struct transport *openssh_transport_open(const struct ssh_settings *settings, struct error *err)
{
    return start(settings, &(struct texts){0}, err);
}

/* An option on the command line replaces the configured list, so that has to be asked for. */
static bool prefer_gcm(const struct ssh_settings *settings, struct texts *options,
                       struct error *err)
{
    static const char lead[] = "\nciphers ";
    static const char *const fastest[] = {"aes128-gcm@openssh.com", "aes256-gcm@openssh.com"};
    struct buffer config = {0};
    bool ok = openssh_read_config(settings, &config, err);
    char *allowed = ok ? strstr(config.data, lead) : NULL;
    if (allowed) {
        allowed += strlen(lead);
        allowed[strcspn(allowed, "\n")] = '\0';
    }
    for (size_t i = 0; allowed && !options->count && i < COUNT_OF(fastest); i++) {
        char *option = text_format("-oCiphers=%s,%s", fastest[i], allowed);
        if (strstr(allowed, fastest[i]))
            texts_add(options, option);
        free(option);
    }
    buffer_free(&config);
    return ok && (options->count ||
                  error_set(err, ERROR_UNSUPPORTED, "SSH: ssh_config allows no AES-GCM"));
}

struct transport *openssh_transport_open_fast(const struct ssh_settings *settings,
                                              struct error *err)
{
    struct texts options = {0};
    if (settings->carrier == SSH_OPENSSH && !prefer_gcm(settings, &options, err))
        return NULL;
    return start(settings, &options, err);
}
