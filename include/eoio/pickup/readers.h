#ifndef EOIO_PICKUP_READERS_H
#define EOIO_PICKUP_READERS_H

/* Who reads a batch: the poll itself, or a task beside the polls if it is large or takes long.
 *
 * 1. A reader has a ledger of its own, and a poll of its own with the notes on its files. It shares
 *    nothing with the polls but the store and its atomic flags.
 * 2. One that goes on beside the polls has a struct loan, and keeps the connection that it was
 *    reading from. The poller gets another, which is connected when it is first needed.
 * 3. It is collected only between polls, so each poll sees its files as lent from start to end.
 * 4. Its end brings a poll at once. So the files of one that failed stay lent for a while, or they
 *    would be read in a loop.
 * 5. A backlog of small files in a local folder goes in a row: the poll claims one batch while the
 *    one before is read, and the one before that released. They have no name in common, and are
 *    committed in their order. The row ends within the poll. */

#include "eoio/pickup/pickup.h"

struct poller;
struct reader;

/* Start as {0}. */
struct readers {
    struct reader *beside;  /* At work, or resting after a failure. */
    struct reader *spare;   /* A list, for the poll that is under way. */
    struct reader *reading; /* These two are the row. */
    struct reader *releasing;
    struct fs *given;      /* The poller's first fs, while a reader has it. */
    struct table failures; /* By a file's own name: how often in a row, as an int. */
    bool interrupted;      /* See struct poll_report. */
};

/* Before a poll: takes in the readers that have ended. Fails if the store failed one of them. */
bool readers_collect(struct poller *poller, struct error *err);
/* What polls have to leave alone just now. */
const struct loan *readers_loans(const struct readers *readers);
/* Whether one more may go on beside the polls. */
bool readers_have_place(const struct readers *readers);

/* Takes a batch, and frees `files`. After `patience`, unless that is TIME_NEVER, it leaves the
 * reading to go on beside the polls, and adds its loan to `poll`. */
bool readers_take(struct poller *poller, struct poll *poll, struct pickup *pickup,
                  struct stageds *files, int64_t patience, struct error *err);

/* The most room that the row may yet take on the store's disk. */
uint64_t readers_unwritten(const struct readers *readers);
/* After a poll's last batch: waits for the row, and gives the poll its notes back. */
bool readers_finish(struct poller *poller, struct poll *poll, struct pickup *pickup,
                    struct error *err);

/* After a poll. */
bool readers_tidy(struct poller *poller, struct error *err);
/* Whether any has yet to be collected. */
bool readers_are_pending(const struct readers *readers);
/* The trouble with staging for which a reader rests, or NULL. */
const struct error *readers_trouble(const struct readers *readers);
/* Once no poll is to follow by itself: ends all rests. Returns whether one more poll may help. */
bool readers_forgive(struct readers *readers);
/* Waits for all, and gives the poller its first fs back. */
void readers_close(struct poller *poller);

#endif
