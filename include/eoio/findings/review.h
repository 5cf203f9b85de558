#ifndef EOIO_FINDINGS_REVIEW_H
#define EOIO_FINDINGS_REVIEW_H

/* Turns the survey into alerts: one when a condition is raised, and one when it has cleared. Both
 * follow from the store alone, so a crash can neither lose nor repeat one. */

#include "eoio/base/table.h"
#include "eoio/findings/survey.h"
#include "eoio/ledger/ledger.h"

/* Since when each kind of worker has been at one step, or 0. A server that drips never times out,
 * and the worker that waits for it cannot say so itself. */
struct slow_steps {
    int64_t poll_since;
    int64_t send; /* The entry. */
    int64_t send_since;
    int64_t route;
    int64_t notice_since;
};

/* Start with the first three. */
struct review {
    struct ledger *ledger;
    bool announce;            /* Log each finding when it is new. */
    int64_t began;            /* When the run did. */
    struct table told;        /* The keys of those. */
    struct slow_steps *noted; /* For each target, or NULL. */

    unsigned routes;        /* What the last review found: see outbox_routes(), ... */
    int64_t resumes;        /* MARK_RESUMES. */
    enum standing standing; /* ... and, if it announces, the worst. */
    /* The first deadline of [expect] that no poll has come after, or 0. Any thread may read it. */
    _Atomic int64_t due;
};

/* Puts the alerts into the outbox, and missed expectations on record. It fails only if the store
 * does. `steps` has one for each target, of which only the first tells of polls and notices. */
bool review_run(struct review *review, const struct slow_steps *steps, struct error *err);
void review_close(struct review *review);

/* Inside the transaction that starts a run: forgets the last one's slow steps, and takes on the
 * job's expectations. */
void review_start(struct ledger *ledger);
void review_tell(const struct log *log, const struct finding *finding);
/* For a store that cannot take an alert: the JSON to send past the outbox. */
char *review_store_alert(const struct settings *job, const char *message, int64_t now);

#endif
