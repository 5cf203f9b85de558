#ifndef EOIO_CORE_LANE_H
#define EOIO_CORE_LANE_H

/* What a lane does next. This is all of the ordering logic, and it has no I/O and no clock.
 *
 * A listing can miss a file that arrives during it. So wherever a turn rests on nothing lower being
 * there (gaps = ignore, first = lowest, a new period, a timed skip), it waits for one more complete
 * poll. */

#include "eoio/core/entry.h"

/* When the sequencer next looks at a lane: a time, or one of these. */
enum {
    WAKE_NOW = 0,
    WAKE_ON_POLL = -1,
    WAKE_ON_TWIN = -2,   /* When an entry with a business key is settled. */
    WAKE_ON_CHANGE = -3, /* When one of its own entries or switches changes. */
};

/* Owns its name. */
struct lane {
    char *name;
    bool started;         /* It has passed a number, or was reset. */
    struct position next; /* Once started: the lowest position not passed. */
    bool has_highest;
    struct position highest; /* Received. */
    int64_t held;            /* Since when; 0 if it is not. */
    bool awaits_twin;        /* Its head waits for an entry with the same business key. */
};

struct lane_view {
    const struct lane *lane;
    const struct entry *head; /* Its first entry that is not parked, or NULL. */
    int64_t now;
    bool job_held;
    int64_t oldest;                 /* When the longest-waiting of its entries was received. */
    int64_t drained_id;             /* Entries up to this id were stored before ... */
    int64_t drained_at;             /* ... this time, when the last complete poll began. */
    const struct position *barrier; /* Its lowest file still to come from staging, or NULL. */
    int64_t cleared_id;             /* Entries up to this id need not wait for that. */
    const struct position *planned; /* The end of a person's skip over lane_expected(), or NULL. */
};

enum lane_action {
    LANE_IDLE,
    LANE_SEND,
    LANE_RESOLVE, /* Ask the target what became of the prepared head. */

    /* Bookkeeping, after which the lane is asked again. */
    LANE_RECORD, /* The head has arrived. */
    LANE_PASS,   /* The head uses up its number unsent. */
    LANE_PARK,   /* The head is a dead letter behind the lane. */
    LANE_LATE,   /* The head is queued behind the lane. */
    LANE_SKIP,   /* Give up on `from` to `through`. */

    LANE_WAIT_GAP, /* For `from` to `through`. */
    LANE_WAIT_RETRY,
    LANE_WAIT_DEAD,
    LANE_WAIT_HOLD,
    LANE_WAIT_POLL,   /* A lower number may be in staging. */
    LANE_WAIT_UPLOAD, /* One is. */
};

struct lane_step {
    enum lane_action action;
    struct position from;
    struct position through;
    int64_t wake; /* While it waits. */
};

/* The position whose turn it is, given the lowest stored one (or NULL). */
struct position lane_expected(const struct order_rules *rules, const struct lane *lane,
                              const struct position *head);

struct lane_step lane_next(const struct order_rules *rules, const struct lane_view *view);

/* Moves the lane to just after `position`, unless it is further already. */
void lane_pass(const struct order_rules *rules, struct lane *lane, const struct position *position);

/* Gives a received file's position its cycle. */
void lane_place(const struct order_rules *rules, const struct lane *lane,
                struct position *position);
/* Under a wrap, a file's cycle is judged by those received before it. So files that come together,
 * with these rising `numbers`, are taken round the circle from this one on. */
struct number lane_circle_start(const struct order_rules *rules, const struct lane *lane,
                                const struct number *numbers, size_t count);
/* Notes that a placed position was received. */
void lane_note(struct lane *lane, const struct position *position);

#endif
