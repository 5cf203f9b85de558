#ifndef EOIO_SUPPORT_RELAY_H
#define EOIO_SUPPORT_RELAY_H

/* A network between a client and a server on loopback, which fails as it is told. It ends with the
 * test program. */

#include "support/testing.h"

struct relay;

struct relay *relay_start(int server_port);
/* For the client. */
int relay_port(const struct relay *relay);

/* Closes every connection. New ones get through. */
void relay_cut(struct relay *relay);
/* The same, and closes new ones at once. */
void relay_refuse(struct relay *relay);
/* Passes nothing on, not even that one side has closed. New connections hang too. */
void relay_stall(struct relay *relay);
/* Ends a refusal or a stall. What was held back goes on. */
void relay_mend(struct relay *relay);
/* New connections lead to this port. */
void relay_point(struct relay *relay, int server_port);

enum relay_fault {
    RELAY_LOSE,        /* The bytes that match are lost, and their connection is closed. */
    RELAY_LOSE_ANSWER, /* A request gets through, and the next bytes that come back are lost. */
    RELAY_STALL,       /* As relay_stall(), with the bytes that match still held back. */
};

/* Strikes once. Give a text that the client sends, or one that the server does. PostgreSQL answers
 * "COMMIT" to a commit, also where that was a prepared statement. */
struct relay_trap {
    const char *request;
    const char *answer;
    int skip; /* So many matches pass first. */
    enum relay_fault fault;
};

#define relay_trap(relay, ...) relay_set_trap(relay, (struct relay_trap){__VA_ARGS__})
/* Replaces the one before. With neither text, there is none. */
void relay_set_trap(struct relay *relay, struct relay_trap trap);
bool relay_has_struck(const struct relay *relay);

/* So far. A round trip is each time that a client speaks first or after an answer. */
int relay_connections(const struct relay *relay);
int relay_round_trips(const struct relay *relay);

#endif
