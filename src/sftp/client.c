#include "eoio/sftp/client.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/base/world.h"
#include "eoio/sftp/backlog.h"
#include "eoio/sftp/patience.h"

#include <stdlib.h>
#include <string.h>

enum {
    SLOTS = 4096,
    FEW_SLOTS = 8,
    BUSY_SLOTS = SLOTS - 4 * CLIENT_HANDLES, /* The rest are for requests that must follow. */
    READ_SIZE = 256 * 1024,
    FIRST_READ_SIZE = 4 * 1024,
    UNSENT_LIMIT = 128 * 1024,
    SAFE_PIECE = 32 * 1024, /* What every server takes. */
    LARGEST_PIECE = 255 * 1024,
    USUAL_WRITE = 63 * 1024, /* On a slow link, the wait for its reply counts as silence. */
    USUAL_HANDLES = 256,
    IDLE = 2000,
    SHORT_TIMEOUT = 5000, /* For questions whose failure only costs a new connection. */
    DENIED = 3,           /* These two are statuses. */
    FAILURE = 4,
};

/* A request in flight, at the index that its id gives. */
struct slot {
    bool taken;
    uint32_t id;
    enum request_kind kind;
    size_t stream;
    uint32_t size;
    void *subject;
    struct buffer opening; /* The packet, if it opens something. */
    unsigned reliefs;      /* The account's, when that was sent. */
};

struct stream {
    struct backlog in;
    struct backlog out;
    size_t filled; /* The most that one read has brought. */
    bool greeted;
};

struct client {
    struct transport *transport; /* NULL: `failure` says why. */
    struct error failure;
    int64_t timeout;
    int64_t last_heard;
    struct offer offer;
    struct stream streams[TRANSPORT_STREAMS];
    struct width width;
    int64_t round_trip; /* TIME_NEVER until one is known. */
    int64_t timed;      /* When the request was sent that found it idle, until an answer; or 0. */
    struct slot *slots;
    size_t slot_count; /* A power of two. */
    int64_t awaited;   /* Since when it waits for a whole answer after a request to stop, or 0. */
    size_t unanswered;
    uint16_t tag;
    uint16_t next_id;
    size_t handles;
    bool full;               /* It counts in the account's crowding. */
    struct patience crowded; /* Since it began to wait for others' files to close, or {0}. */
};

static void set_full(struct client *client, bool full)
{
    struct crowding *crowding = client->transport->crowding;
    if (!crowding || full == client->full)
        return;
    client->full = full;
    if (!full)
        atomic_fetch_add(&crowding->reliefs, 1);
    atomic_fetch_add(&crowding->full, full ? 1 : -1);
}

/* Closing at once keeps requests that are still queued from ever reaching the server. */
static bool hang_up(struct client *client)
{
    if (client->transport) {
        set_full(client, false);
        client->transport->spoiled = client->failure.kind != ERROR_NONE;
        client->transport->calls->free(client->transport);
    }
    client->transport = NULL;
    return false;
}

void client_drop(struct client *client, const char *cause)
{
    if (client->transport)
        error_set(&client->failure, ERROR_UNREACHABLE, "SFTP: connection lost: %s", cause);
    hang_up(client);
}

bool client_lost(const struct client *client, struct error *err)
{
    const char *text = client->failure.text;
    return error_set(err, ERROR_UNREACHABLE, "%s", text ? text : "SFTP: not connected");
}

static void reset(struct client *client)
{
    hang_up(client);
    error_clear(&client->failure);
    for (size_t i = 0; i < TRANSPORT_STREAMS; i++) {
        backlog_free(&client->streams[i].in);
        backlog_free(&client->streams[i].out);
    }
    for (size_t i = 0; i < client->slot_count; i++)
        buffer_free(&client->slots[i].opening);
    free(client->slots);
    int64_t timeout = client->timeout;
    memset(client, 0, sizeof *client);
    client->timeout = timeout;
    client->width = (struct width){1, 1};
    client->round_trip = TIME_NEVER;
}

struct client *client_new(int64_t timeout)
{
    struct client *client = memory_new(1, sizeof *client);
    client->timeout = timeout;
    reset(client);
    return client;
}

void client_free(struct client *client)
{
    reset(client);
    free(client);
}

size_t client_streams(const struct client *client)
{
    return client->width.open;
}

bool client_is_widening(const struct client *client)
{
    return client->width.open < client->width.wanted;
}

bool client_was_lost_widening(const struct client *client)
{
    return !client->transport && client_is_widening(client);
}

struct traits client_traits(const struct client *client)
{
    return client->transport ? client->transport->traits : (struct traits){0};
}

int64_t client_round_trip(const struct client *client)
{
    return client->round_trip == TIME_NEVER ? 0 : client->round_trip;
}

struct offer *client_offer(struct client *client)
{
    return &client->offer;
}

size_t client_unanswered(const struct client *client)
{
    return client->unanswered;
}

bool client_has_room(const struct client *client, size_t stream)
{
    return client->transport && client->unanswered < BUSY_SLOTS &&
           backlog_size(&client->streams[stream].out) < UNSENT_LIMIT;
}

static bool opens(enum request_kind kind)
{
    return kind == REQUEST_OPEN || kind == REQUEST_CREATE || kind == REQUEST_OPENDIR;
}

static struct slot *slot_of(const struct client *client, uint32_t id)
{
    return &client->slots[id & (client->slot_count - 1)];
}

/* Ids that differ in the old table's bits differ in the new one's too. */
static void resize_slots(struct client *client, size_t count)
{
    struct slot *old = client->slots;
    size_t old_count = client->slot_count;
    client->slots = memory_new(count, sizeof *client->slots);
    client->slot_count = count;
    for (size_t i = 0; i < old_count; i++)
        if (old[i].taken)
            *slot_of(client, old[i].id) = old[i];
    free(old);
}

/* A process may have a thousand clients, so one that is done with its files keeps little. */
static void trim(struct client *client)
{
    if (client->slot_count > FEW_SLOTS)
        resize_slots(client, FEW_SLOTS);
    for (struct stream *stream = client->streams; stream < client->streams + TRANSPORT_STREAMS;
         stream++) {
        backlog_trim(&stream->in);
        backlog_trim(&stream->out);
        stream->filled = 0;
    }
}

bool client_send_data(struct client *client, size_t stream, const struct request *request,
                      void *subject, const struct source *source, struct error *err)
{
    if (!client->unanswered && !client->handles)
        trim(client);
    if (client->slot_count < SLOTS && 2 * client->unanswered >= client->slot_count)
        resize_slots(client, client->slot_count ? 2 * client->slot_count : FEW_SLOTS);
    while (slot_of(client, client->next_id)->taken)
        client->next_id++;
    uint32_t id = (uint32_t)client->tag << 16 | client->next_id++;
    struct buffer *out = backlog_end(&client->streams[stream].out);
    size_t start = out->size;
    packet_encode(out, id, request);
    if (source && !source->read(source, request->offset, buffer_extend(out, request->size),
                                request->size, err)) {
        buffer_cut(out, start);
        return false;
    }
    struct slot *slot = slot_of(client, id);
    *slot = (struct slot){true, id, request->kind, stream, request->size, subject, {0}, 0};
    if (client->transport && client->transport->crowding && opens(request->kind)) {
        buffer_add(&slot->opening, out->data + start, out->size - start);
        slot->reliefs = atomic_load(&client->transport->crowding->reliefs);
    }
    if (client->unanswered++ == 0)
        client->timed = world_ticks();
    return true;
}

void client_send(struct client *client, size_t stream, const struct request *request, void *subject)
{
    client_send_data(client, stream, request, subject, NULL, NULL);
}

static bool misbehaved(struct client *client, const struct stream *stream, const char *cause)
{
    if (stream->greeted) {
        client_drop(client, cause);
        return false;
    }
    error_set(&client->failure, ERROR_REFUSED,
              "SSH: the server does not answer in SFTP version 3 "
              "(does a login script of this account print something?)");
    return hang_up(client);
}

/* Whether another client that was full has made way since this request was sent. Waits for that
 * while one is full, but no longer than one time-out between two files that it gets to open. */
static bool await_relief(struct client *client, struct slot *slot)
{
    struct crowding *crowding = client->transport->crowding;
    if (!client->crowded.timeout)
        client->crowded = patience_start(client->timeout);
    struct error spent = {0};
    while (patience_left(&client->crowded, &spent) > 0) {
        bool full = atomic_load(&crowding->full) > 0;
        unsigned before = slot->reliefs;
        slot->reliefs = atomic_load(&crowding->reliefs);
        if (slot->reliefs != before)
            return true;
        if (!full) {
            client->crowded = (struct patience){0};
            return false;
        }
        world_real.sleep(&world_real, 1);
    }
    error_clear(&spent);
    return false;
}

/* A server that limits open files says "denied" or "failure" past that. With none of its own open,
 * a client would take that for the truth, though another of the account may be holding them all. */
static bool is_crowded_out(struct client *client, struct slot *slot, const struct reply *reply)
{
    if (reply->type == REPLY_HANDLE) {
        client->crowded = (struct patience){0};
        if (++client->handles >= client->offer.handles)
            set_full(client, true);
    } else if (slot->kind == REQUEST_CLOSE) {
        if (--client->handles == 0)
            set_full(client, false);
    } else if (slot->opening.size && (reply->status == DENIED || reply->status == FAILURE)) {
        if (client->handles == 0)
            return await_relief(client, slot);
        set_full(client, true);
    }
    return false;
}

static void time_answer(struct client *client)
{
    int64_t took = client->timed ? world_ticks() - client->timed : TIME_NEVER;
    client->round_trip = took < client->round_trip ? took : client->round_trip;
    client->timed = 0;
}

static bool match(struct client *client, size_t index, struct answer *answer)
{
    struct stream *stream = &client->streams[index];
    const struct reply *reply = &answer->reply;
    client->awaited = 0;
    if (!stream->greeted) {
        stream->greeted = reply->type == REPLY_VERSION && reply->id == PACKET_VERSION;
        answer->kind = REQUEST_INIT;
        return stream->greeted;
    }
    struct slot *slot = client->unanswered ? slot_of(client, reply->id) : NULL;
    if (!slot || !slot->taken || slot->id != reply->id || slot->stream != index ||
        !packet_answers(reply, slot->kind))
        return false;
    time_answer(client);
    if (is_crowded_out(client, slot, reply)) {
        buffer_add(backlog_end(&stream->out), slot->opening.data, slot->opening.size);
        *answer = (struct answer){0};
        return true;
    }
    buffer_free(&slot->opening);
    answer->kind = slot->kind;
    answer->subject = slot->subject;
    answer->stream = index;
    answer->size = slot->size;
    slot->taken = false;
    client->unanswered--;
    return true;
}

static bool take_from(struct client *client, size_t index, struct answer *answer)
{
    struct stream *stream = &client->streams[index];
    struct bytes packet = {backlog_front(&stream->in), backlog_size(&stream->in)};
    *answer = (struct answer){0};
    if (!packet_measure(packet, &packet.size))
        return misbehaved(client, stream, "the server sent a packet of more than 1 MiB");
    if (packet.size == 0)
        return true;
    backlog_use(&stream->in, packet.size);
    if (!packet_parse(packet, &answer->reply))
        return misbehaved(client, stream, "the server sent a malformed reply");
    return match(client, index, answer) ||
           misbehaved(client, stream, "the server sent a reply that fits no request");
}

/* Leaves REPLY_NONE unless a whole reply has come. A further stream's greeting is nobody's. */
static bool take_answer(struct client *client, struct answer *answer)
{
    *answer = (struct answer){0};
    for (size_t i = 0; i < client->width.open && answer->reply.type == REPLY_NONE; i++)
        if (!take_from(client, i, answer) ||
            (i > 0 && answer->reply.type == REPLY_VERSION && !take_from(client, i, answer)))
            return false;
    return true;
}

static bool exchange(struct client *client, size_t index, bool *moved)
{
    struct transport *transport = client->transport;
    struct stream *stream = &client->streams[index];
    size_t written = 0;
    if (!transport_send(transport, index, &stream->out, &written, &client->failure))
        return false;

    size_t got = FIRST_READ_SIZE + 2 * stream->filled;
    got = got < READ_SIZE ? got : READ_SIZE;
    bool ok = transport_receive(transport, index, &stream->in, &got, &client->failure);
    stream->filled = got > stream->filled ? got : stream->filled;
    *moved |= written > 0 || got > 0;
    return ok;
}

static bool exchange_all(struct client *client, bool *moved)
{
    struct transport *transport = client->transport;
    if (client_is_widening(client) &&
        !transport->calls->widen(transport, &client->width, &client->failure))
        return hang_up(client);
    for (size_t i = 0; i < client->width.open; i++)
        if (!exchange(client, i, moved))
            return hang_up(client);
    return true;
}

static bool pause_for(struct client *client, int64_t duration)
{
    return client->transport->calls->wait(client->transport, duration, &client->failure) ||
           hang_up(client);
}

static int patience_with_server(struct client *client, struct patience patience)
{
    struct transport *transport = client->transport;
    patience.shared = stop_requested() && transport && transport->calls->is_shared &&
                      transport->calls->is_shared(transport);
    return patience_left(&patience, &client->failure);
}

/* A server that drips is never silent. So once eoio is to stop, only whole answers count. */
static bool holds_up_a_stop(struct client *client)
{
    if (!stop_requested())
        return false;
    if (!client->awaited)
        client->awaited = world_ticks();
    if (patience_with_server(client, (struct patience){client->awaited, .timeout = TIME_NEVER}) > 0)
        return false;
    error_wrap(&client->failure, "SFTP: connection lost");
    hang_up(client);
    return true;
}

static bool pause_within(struct client *client, struct patience *patience)
{
    if (patience->since < client->transport->heard)
        patience->since = client->transport->heard;
    int duration = patience_with_server(client, *patience);
    if (duration == 0) {
        error_wrap(&client->failure, "SFTP: connection lost");
        return hang_up(client);
    }
    return !holds_up_a_stop(client) && pause_for(client, duration);
}

static bool step_within(struct client *client, int64_t timeout, struct answer *answer)
{
    if (!client->transport || !take_answer(client, answer))
        return false;
    if (answer->reply.type != REPLY_NONE)
        return true;
    struct patience patience = patience_start(timeout);
    for (bool moved = false; exchange_all(client, &moved);) {
        if (moved) {
            client->last_heard = world_ticks();
            return take_answer(client, answer) &&
                   (answer->reply.type != REPLY_NONE || !holds_up_a_stop(client));
        }
        if (!pause_within(client, &patience))
            return false;
    }
    return false;
}

bool client_step(struct client *client, struct answer *answer)
{
    return step_within(client, client->timeout, answer);
}

static bool await_answer(struct client *client, int64_t timeout, struct answer *answer)
{
    while (step_within(client, timeout, answer))
        if (answer->reply.type != REPLY_NONE)
            return true;
    return false;
}

bool client_ask(struct client *client, const struct request *request, struct answer *answer)
{
    if (client->transport)
        client_send(client, 0, request, NULL);
    return await_answer(client, client->timeout, answer);
}

static uint64_t at_most(uint64_t stated, uint64_t ceiling)
{
    return stated > 0 && stated < ceiling ? stated : ceiling;
}

static bool learn_limits(struct client *client)
{
    struct offer *offer = &client->offer;
    struct answer answer = {0};
    if (offer->limits && !client_ask(client, &(struct request){.kind = REQUEST_LIMITS}, &answer))
        return false;
    const struct offer *stated = &answer.reply.offer;
    bool known = answer.reply.type == REPLY_EXTENDED;
    offer->read_size = at_most(stated->read_size, stated->read_size ? LARGEST_PIECE : SAFE_PIECE);
    offer->fast_write_size =
        at_most(stated->write_size, stated->write_size ? LARGEST_PIECE : SAFE_PIECE);
    offer->write_size = at_most(offer->fast_write_size, USUAL_WRITE);
    offer->handles = at_most(stated->handles, known ? CLIENT_HANDLES : USUAL_HANDLES);
    return true;
}

static bool take_over(struct client *client, struct transport *transport)
{
    reset(client);
    client->transport = transport;
    client->tag = transport->tag;
    struct answer answer = {0};
    packet_encode(backlog_end(&client->streams[0].out), 0, &(struct request){.kind = REQUEST_INIT});
    bool greeted = await_answer(client, client->timeout, &answer);
    client->offer = answer.reply.offer;
    return greeted;
}

bool client_start(struct client *client, struct transport *transport, struct error *err)
{
    if (!take_over(client, transport))
        return error_copy(err, &client->failure);
    return learn_limits(client) || client_lost(client, err);
}

static int64_t short_timeout(const struct client *client)
{
    return client->timeout < SHORT_TIMEOUT ? client->timeout : SHORT_TIMEOUT;
}

static bool ping(struct client *client)
{
    struct answer answer;
    client_send(client, 0, &(struct request){.kind = REQUEST_PING, .object = packet_text(".")},
                NULL);
    return await_answer(client, short_timeout(client), &answer);
}

bool client_alive(struct client *client)
{
    struct transport *transport = client->transport;
    if (transport && transport->calls->is_held_up && transport->calls->is_held_up(transport))
        return hang_up(client);
    bool greets = client_is_widening(client);
    bool moved = false;
    /* A transport reports its end only after the bytes before it, so one look is not enough. */
    for (int look = 0; look < 3; look++)
        if (!client->transport || !pause_for(client, 0) || !exchange_all(client, &moved))
            return false;
    int64_t answered = client->transport->answered;
    int64_t heard = answered > client->last_heard ? answered : client->last_heard;
    return ((!moved || greets) && world_ticks() - heard < IDLE) || ping(client);
}

bool client_ping(struct transport *transport, int64_t timeout)
{
    struct client *client = client_new(timeout);
    bool answered = take_over(client, transport) && ping(client);
    client_free(client);
    return answered;
}

void client_widen(struct client *client, size_t streams)
{
    streams = streams < TRANSPORT_STREAMS ? streams : TRANSPORT_STREAMS;
    if (client->transport && client->transport->calls->widen && streams > client->width.wanted)
        client->width.wanted = streams;
}

bool client_await_streams(struct client *client, size_t enough)
{
    struct patience patience = patience_start(short_timeout(client));
    while (client->transport && client_is_widening(client) && client->width.open < enough) {
        size_t before = client->width.open;
        bool moved = false;
        if (!exchange_all(client, &moved) || !take_answer(client, &(struct answer){0}))
            return false;
        if (client->width.open > before) {
            patience = patience_start(patience.timeout);
        } else if (client_is_widening(client)) {
            struct error silence = {0};
            int duration = patience_left(&patience, &silence);
            error_clear(&silence);
            if (!duration)
                return ping(client);
            if (!pause_for(client, duration))
                return false;
        }
    }
    return true;
}
