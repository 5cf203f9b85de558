#ifndef EOIO_SFTP_CLIENT_H
#define EOIO_SFTP_CLIENT_H

/* Many SFTP requests in flight over a transport. Sending only queues; each step both writes and
 * reads, so neither side can block the other. A reply that is malformed or answers nothing ends
 * the connection, as silence does. */

#include "eoio/base/source.h"
#include "eoio/sftp/packet.h"
#include "eoio/sftp/transport.h"

enum {
    CLIENT_HANDLES = 512 /* The most files that are ever open at once. */
};

/* A reply with the request that it answers. It is valid until the next step. */
struct answer {
    struct reply reply;
    enum request_kind kind;
    void *subject;
    size_t stream;
    uint32_t size;
};

struct client;

/* Not yet connected. `timeout` is the longest silence. */
struct client *client_new(int64_t timeout);
void client_free(struct client *client);

/* Takes over a new transport in place of any other, and greets the server. */
bool client_start(struct client *client, struct transport *transport, struct error *err);
/* Whether the connection still stands. Asks the server only if it has been idle for a while. It
 * leaves one that another client is holding up. */
bool client_alive(struct client *client);
/* Whether the server answers on a new transport, which is then freed. */
bool client_ping(struct transport *transport, int64_t timeout);
/* Asks for this many streams in all, as far as the server allows. They open while other requests
 * go on. */
void client_widen(struct client *client, size_t streams);
bool client_is_widening(const struct client *client);
bool client_was_lost_widening(const struct client *client);
/* Waits, while nothing is in flight, until `enough` are open or no more come. False if that cost
 * the connection. */
bool client_await_streams(struct client *client, size_t enough);
size_t client_streams(const struct client *client);

/* All {0} without a connection. */
struct traits client_traits(const struct client *client);
/* The shortest that a request has taken, or 0. */
int64_t client_round_trip(const struct client *client);

/* What the server offers, with usable limits. The caller may lower what proves untrue. */
struct offer *client_offer(struct client *client);

/* Whether to start more on a stream. Without room, an answer may still be followed by one request,
 * and an open file by two. */
bool client_has_room(const struct client *client, size_t stream);
/* `subject` comes back with the answer. */
void client_send(struct client *client, size_t stream, const struct request *request,
                 void *subject);
/* A write, whose data goes from `source` straight into the packet. On failure nothing is sent. */
bool client_send_data(struct client *client, size_t stream, const struct request *request,
                      void *subject, const struct source *source, struct error *err);
size_t client_unanswered(const struct client *client);

/* Waits for progress: an answer, or REPLY_NONE when bytes have merely moved. False once the
 * connection is lost. */
bool client_step(struct client *client, struct answer *answer);
/* One request and its answer, while nothing else is in flight. */
bool client_ask(struct client *client, const struct request *request, struct answer *answer);

/* Ends the connection because of what the server did. */
void client_drop(struct client *client, const char *cause);
/* Sets ERROR_UNREACHABLE, with why there is no connection, and returns false. */
bool client_lost(const struct client *client, struct error *err);

#endif
