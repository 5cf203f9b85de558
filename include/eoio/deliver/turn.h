#ifndef EOIO_DELIVER_TURN_H
#define EOIO_DELIVER_TURN_H

/* A lane's turn: some of its entries on their way to the target, in order.
 *
 *     EXAMINING ──▶ PREPARING ──▶ SENDING ──▶ ended          RESOLVING ──▶ ended
 *     content       in a window   committed                  found prepared
 *
 * Where the target takes an idempotency key, by which it knows a repeat:
 *
 * 1. One key never goes with two bodies.
 * 2. What may have arrived keeps its key. So it keeps its bytes too, or waits for a person.
 * 3. What was refused for good gets a new key, since a receiver may remember its answer.
 *
 * None of this is needed where the target itself `keeps_keys`. */

#include "eoio/deliver/work.h"
#include "eoio/store/payloads.h"
#include "eoio/target/target.h"

/* An entry, and all that its parcel points to. It never moves. */
struct send {
    struct entry entry;
    struct parcel parcel;
    struct work *work; /* NULL while resolving, and once the entry is settled. */
    struct payload_reader reader;
    struct receipt original; /* If it is passed over as a duplicate. */
    bool flag_on_arrival;    /* See ledger_flag_repeat(). */
    struct buffer former_body;
    bool keeps_body;   /* Its own is stored, in case no answer comes. */
    bool lost;         /* Bytes that may have arrived cannot be made again. */
    bool key_is_fixed; /* See `keeps_keys` in struct target. */
    struct digest key;
    char *sample_key;
    struct number_text seq;
    const atomic_bool *cancel;
};

enum stage {
    STAGE_EXAMINING,
    STAGE_PREPARING,
    STAGE_SENDING,
    STAGE_RESOLVING,
};

/*   sends: [0, recorded) delivered, and committed as such
 *          [recorded, next) confirmed
 *          [next, count) still to go; once it is launched, the target has those up to `called`
 *          [count, loaded) cut off, and not prepared */
struct turn {
    const char *lane; /* The scheduler's. */
    enum stage stage;
    struct send *sends;
    size_t recorded;
    size_t next;
    size_t called;
    size_t count;
    size_t loaded;
    int64_t began;      /* Ticks. */
    int64_t first_call; /* By the stride's clock, once any has been `called`. */
    int64_t since;      /* When sends[next] came to be next. */
    int64_t outages;    /* Of the target, when it began. */
    int64_t generation; /* MARK_GENERATION, when it was committed. */
    int64_t asked;      /* When the target was asked what has arrived, ... */
    int64_t clock_lead; /* ... and how far the clock was ahead of the ticks then. */
    bool fresh;         /* It began in the open transaction. */
    bool launched;      /* The target has a call for it, or has failed sends[next]. */
    bool aside;         /* Another thread has its parcels. */
    bool ended;         /* Nothing more will be sent. */
    int64_t rest;       /* The wake of its lane afterwards. */
};

struct turns {
    struct turn **items;
    size_t count;
};

/* A list for one call to the target. */
struct parcels {
    struct parcel **items;
    size_t count;
};

/* Inside a transaction: moves the first `count` of `entries` into a new turn. */
struct turn *turn_new(struct ledger *ledger, const struct target *target, const char *lane,
                      struct entries *entries, size_t count);
void turn_free(struct turn *turn);
void turns_add(struct turns *turns, struct turn *turn);

/* Keeps only the first `count` entries, and links the parcels of those that are to be sent. */
void turn_cut(struct turn *turn, size_t count);
/* For a call to the target: adds the parcels of the next `most` entries that are to be sent. */
void turn_launch(struct turn *turn, size_t most, struct parcels *parcels);
/* The target has answered publish(): moves past what is confirmed. A failure ends the turn. */
void turn_advance(struct turn *turn);
/* Of a turn that has ended: from which entry on none can have arrived. */
size_t turn_unsent(const struct turn *turn);
/* Whether the store has its entries as prepared. */
bool turn_is_committed(const struct turn *turn);
bool turn_is_busy(const struct turn *turn);
/* What is left to upload or send, as far as it is examined. */
uint64_t send_bytes(const struct send *send);
uint64_t turn_bytes(const struct turn *turn);

/* Inside a transaction: gives the entry and its parcel what the inspection has found, or its fault.
 * Reading the body fails once `cancel` is set. */
void send_fill(struct ledger *ledger, struct send *send, const atomic_bool *cancel);
/* Points the parcel at what the entry says. */
void send_label(struct send *send);
bool send_has_failed(const struct send *send);
/* Inside the transaction that commits it as prepared. */
void send_keep_body(struct ledger *ledger, struct send *send);

/* Clears the parcel's results, and adds it. */
void parcels_add(struct parcels *parcels, struct send *send);

#endif
