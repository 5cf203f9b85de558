#ifndef EOIO_SFTP_TRANSPORT_H
#define EOIO_SFTP_TRANSPORT_H

/* Byte streams to an SFTP server, which is all that the client knows of SSH. A new transport has
 * stream 0. After any failure it can only be freed. */

#include "eoio/sftp/backlog.h"
#include "eoio/sftp/ssh_settings.h"

#include <stdatomic.h>
#include <stddef.h>

enum {
    TRANSPORT_STREAMS = 10 /* As many as sshd allows by default. */
};

/* What the clients of one account know of each other's open files. */
struct crowding {
    atomic_int full;     /* Clients that may be holding all that the server allows. */
    atomic_uint reliefs; /* How often one of those has closed its last. */
};

struct transport;

/* Connects and logs in, or fails with ERROR_UNREACHABLE or ERROR_REFUSED. A carrier may instead
 * report that through the first read(). The transport borrows `settings`. */
typedef struct transport *transport_opener(const struct ssh_settings *settings, struct error *err);

/* What is known of a connection once the server has greeted. */
struct traits {
    bool sshd;     /* The SSH server is OpenSSH's, which refuses a stream without hanging up. */
    size_t window; /* How much the server may send ahead on a stream; 0 for more than is asked. */
    /* Unless NULL, makes the same login with a faster cipher. That is worth it only for bulk. */
    transport_opener *faster;
};

/* How many streams a transport has, and how many it is trying for. */
struct width {
    size_t open;
    size_t wanted;
};

struct transport_calls {
    /* These two never wait. They lower *size to what they moved, which may be nothing. Bytes that
     * write() did not take must be offered again. */
    bool (*read)(struct transport *transport, size_t stream, void *into, size_t *size,
                 struct error *err);
    bool (*write)(struct transport *transport, size_t stream, const void *bytes, size_t *size,
                  struct error *err);
    /* In place of those two, for a transport that keeps backlogs of its own. These move whole
     * packets, and set *size to how many bytes that was. */
    bool (*take)(struct transport *transport, size_t stream, struct backlog *into, size_t *size,
                 struct error *err);
    bool (*give)(struct transport *transport, size_t stream, struct backlog *from, size_t *size,
                 struct error *err);
    /* Sends on what was written, and returns once trying again may help, or after `duration`. */
    bool (*wait)(struct transport *transport, int64_t duration, struct error *err);
    /* Works towards more streams, each to a server process of its own, and never waits. Call it
     * again after each wait(), until no more are wanted than are open. A refusal harms nothing, and
     * lowers `wanted`. The server's greeting is the first thing to be read on a new stream. May be
     * NULL. */
    bool (*widen)(struct transport *transport, struct width *width, struct error *err);
    /* Whether another client is holding it up, and a new transport might do better. May be NULL. */
    bool (*is_held_up)(struct transport *transport);
    /* Whether a client of another job has the same connection. May be NULL. */
    bool (*is_shared)(struct transport *transport);
    void (*free)(struct transport *transport);
};

/* The first member of each implementation. */
struct transport {
    const struct transport_calls *calls;
    struct traits traits;
    int bell; /* Unless 0, a descriptor whose input ends a wait(). */

    /* For a connection that has several clients. */
    uint16_t tag;              /* The upper half of each request's id. */
    int64_t heard;             /* A silence counts from no earlier than these ticks. */
    int64_t answered;          /* When any of them last got an answer, in ticks, or 0. */
    bool spoiled;              /* Set before free() by a client that has given up on the server. */
    struct crowding *crowding; /* The account's, or NULL. */
};

/* Passes on as much of `from` as the transport takes, and sets *size to that. */
bool transport_send(struct transport *transport, size_t stream, struct backlog *from, size_t *size,
                    struct error *err);
/* A take(), or a read() of up to *size bytes, onto the end of `into`. */
bool transport_receive(struct transport *transport, size_t stream, struct backlog *into,
                       size_t *size, struct error *err);

#endif
