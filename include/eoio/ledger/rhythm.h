#ifndef EOIO_LEDGER_RHYTHM_H
#define EOIO_LEDGER_RHYTHM_H

/* How often a job is polled, so that a reader of its store can tell when that has stopped. Only the
 * start of a run writes anything. Call inside a transaction, with the main target selected. */

#include "eoio/ledger/ledger.h"

/* How it is known, from the least certain. */
enum rhythm_source {
    RHYTHM_ASSUMED, /* Too few runs to tell: one a day. */
    RHYTHM_LEARNED, /* From the pauses between runs, which a timer or a person may have started. */
    RHYTHM_WATCHED, /* From the interval of the watch that last had the job. */
    RHYTHM_STATED,  /* By the job's `poll_within`. */
};

struct rhythm {
    enum rhythm_source source;
    int64_t within; /* The longest time that may pass without a poll. */
    int64_t began;  /* When the last run or watch did; 0 if that is not known. */
    bool watched;   /* It was a watch. */
};

void rhythm_note_run(struct ledger *ledger, bool watching);
struct rhythm rhythm_of(const struct settings *job, struct store *store);

#endif
