#ifndef EOIO_TARGET_DATABASE_ORDER_H
#define EOIO_TARGET_DATABASE_ORDER_H

/* What a database target and one of its processes say to each other.
 *
 *     target                        process
 *     settings                 ->
 *     order                    ->                                     \
 *                              <-   reports, as it gets on             |  for
 *     a reply, to a report that asks for one  ->                       |  each
 *                              <-   the last report                   /
 *
 * The process commits only with the target's leave. So the target always knows whether a commit may
 * have left, and none does while eoio is frozen or dead. */

#include "eoio/base/message.h"
#include "eoio/target/database.h"

enum {
    ORDER_PIECE = 1024 * 1024
};

enum order_kind {
    ORDER_LOAD,  /* These files of a lane, in turn, up to the first that fails. */
    ORDER_ASK,   /* Which of them are there. */
    ORDER_PRUNE, /* The keys from before `time`. */
    ORDER_CHECK,
    ORDER_LEAVE,
};

/* Lists have an item for each file. Owns them. */
struct order {
    enum order_kind kind;
    uint64_t time;
    bool wary; /* Its first transactions are small, since a large one has hung. */
    struct texts keys;
    struct texts names;
    struct texts lanes;
    struct texts seqs;
    struct buffer sizes;  /* Each a uint64_t. */
    struct buffer bodies; /* Of the first files, as far as they fit. Others are asked for. */
};

enum order_step {
    STEP_CONNECTING,
    STEP_WORKING,
    STEP_READING, /* It waits for up to ORDER_PIECE bytes of `file`, from `offset` on. */
    STEP_READY,   /* It waits for leave to commit: a reply without an error. */
    STEP_COMMITTING,
    STEP_FINISHED,
};

struct order_report {
    enum order_step step;
    uint64_t done; /* So many files are committed. */
    uint64_t file;
    uint64_t offset;

    /* Once it has finished. A failure in loading is that of file number `done`. */
    struct error error;
    bool unknown;        /* That file, and those behind it, may be committed all the same. */
    bool absent;         /* The table lacks its key. */
    struct buffer there; /* A bool for each file that was asked about. */
    struct texts notes;
};

/* Each of these writes its arguments into a new message, or fills them, as {0} at first, from one
 * that was received. Settings that are filled get `rows` of their own. */
void order_carry_settings(struct message *message, struct database_settings *settings,
                          char **directory, uint64_t *timeout);
void order_carry(struct message *message, struct order *order);
void order_carry_report(struct message *message, struct order_report *report);
void order_carry_reply(struct message *message, struct buffer *bytes, struct error *error);

/* These leave it as {0}. */
void order_free(struct order *order);
void order_report_free(struct order_report *report);

#endif
