#ifndef EOIO_RUN_WORKERS_H
#define EOIO_RUN_WORKERS_H

/* A job's workers. Each has a store handle of its own, and a thread for as long as it has work.
 * They meet only in the store, so none waits for another's server. */

#include "eoio/deliver/delivery.h"
#include "eoio/findings/review.h"
#include "eoio/pickup/glance.h"
#include "eoio/run/pace.h"
#include "eoio/run/run.h"
#include "eoio/sorter/sorter.h"

enum role {
    ROLE_PICKUP,
    ROLE_SORT,
    ROLE_FINDINGS,
    ROLE_NOTIFY,                              /* One for each route. */
    ROLE_DELIVER = ROLE_NOTIFY + ROUTE_COUNT, /* One for each target. */
};

struct worker {
    struct workers *workers;
    enum role role;
    struct ledger ledger;
    struct task task;
    struct bell bell; /* Rings when work that it left going has ended. */
    bool wanted;      /* It starts as soon as it is free. */
    int64_t since;    /* When it last did. */
    int64_t journal;  /* The audit log's length as the job came to rest, or 0 once it has worked. */
    struct error failure; /* Of the store. It ends the run. */
};

/* The delivery to one target. */
struct deliverer {
    struct worker *worker;
    struct delivery delivery;
    struct delivery_report report;
    int64_t retry_at;      /* In ticks. */
    bool releasing;        /* Its task is to give up what it keeps between sends, ... */
    bool released;         /* ... and has kept nothing since it did. */
    atomic_bool expecting; /* Files are being picked up. */
    _Atomic int64_t deliveries;
    _Atomic int64_t removals; /* Those and the duplicates. */
};

/* What the store says of the next polls. */
struct forecast {
    int64_t polled;  /* When the last one began, or 0 if no forecast is wanted. */
    int64_t journal; /* The length of the audit log, which every decision adds to. */
    int64_t until;   /* When something falls due. */
};

/* Why a run that holds a lease ends early, as it would at a stop. */
enum leaving {
    LEAVING_NOT,
    LEAVING_SPREAD, /* Another process should have the job. */
    LEAVING_LAPSED, /* Its fence has fallen. */
};

/* What a worker's task reads and writes is its own until that task is collected. */
struct workers {
    struct ledger *ledger; /* The run's own. */
    struct bell bell;
    struct pace pace;
    struct worker *all; /* By role. */
    size_t count;
    uint64_t news; /* See store_has_news(). */
    int64_t news_at;
    struct lease *lease;     /* May be NULL. */
    const atomic_bool *stop; /* What its threads heed, for one that is none of them; may be NULL. */
    struct progress *progress; /* May be NULL. */
    _Atomic enum leaving leaving;
    bool ending;
    bool last_turns; /* A courier that has failed is not sent out again. */
    bool waited;     /* A worker was at a step when the run last looked. */
    struct gate *gate;
    uint64_t *ticket;
    /* It is one of many that are taken over at once, whose first files come before all that can
     * wait: reviews, tidying, and preparing for files that are still being picked up. */
    atomic_bool rushed;
    bool resting;
    int64_t worked; /* When a worker last was at work, in ticks. */
    struct owner owner;

    struct poller poller;
    bool poll; /* Otherwise pickup only advances the owner mark. */
    struct poll_report polled;
    int64_t expired; /* When old receipts were last forgotten. */
    atomic_bool picking_up;
    struct glance *glance;   /* NULL in a batch. */
    struct forecast at_poll; /* As the last poll began; `until` is in ticks. */
    struct forecast forecast;

    struct sorter *sorter; /* NULL if the job can have no unsorted file. */
    struct sorter_report sorted;
    int64_t sort_at; /* In ticks. */
    bool entered;    /* Since the last poll began. */

    struct deliverer *deliverers;
    size_t target_count;
    int64_t removals_seen;

    struct review review;
    struct slow_steps *slow; /* For each target. */
    struct forecast reviewed;

    struct courier couriers[ROUTE_COUNT];
    bool more[ROUTE_COUNT];

    int64_t explained; /* The sleep until then was announced. */
};

/* `wait` is as for pace_new(). They must not move. Call workers_close() either way. The caller is
 * inside the gate at each of these calls, and `ticket` is its way out. */
bool workers_open(struct workers *workers, struct ledger *ledger, const struct run_parts *parts,
                  int64_t wait, uint64_t *ticket, struct error *err);
/* Adds what they have done to `result`. */
void workers_close(struct workers *workers, struct run_result *result);

int64_t workers_now(const struct workers *workers);
int64_t workers_ticks(const struct workers *workers);
/* Whether a stop is requested, or the run is leaving. Any thread may ask these two. */
bool workers_stopping(const struct workers *workers);
bool workers_may_send(const struct workers *workers);
bool worker_is_busy(const struct worker *worker);
bool workers_busy(const struct workers *workers, enum role role);
/* That of a worker which has ended, or NULL. */
const struct error *workers_failure(const struct workers *workers);
/* Ends a rest, which may have to wait at the gate. */
void workers_wake(struct workers *workers);

/* These two do its task once: on a thread of its own, and on the caller's. */
void worker_start(struct worker *worker);
void worker_work(void *argument);

#endif
