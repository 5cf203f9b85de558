#ifndef EOIO_AUDIT_GAPS_H
#define EOIO_AUDIT_GAPS_H

/* A gap begins when a lane stands at a missing number while a higher one is there. It has all
 * numbers up to that one, and ends when the last of them has come or was given up. One that begins
 * and ends in the same millisecond held nothing, and is left out. */

#include "eoio/base/json.h"
#include "eoio/core/position.h"

/* Borrowed for the visit. */
struct gap {
    const char *lane;
    struct position from;
    struct position through;
    int64_t since;
    int64_t until;       /* 0 while it is open. */
    const char *outcome; /* "arrived", "skipped", "still open" and the like. */
};

typedef void gap_visitor(void *context, const struct gap *gap);

struct gaps;

struct gaps *gaps_new(gap_visitor *visit, void *context);
/* Takes all of one target that a verifier shows, in order, with its time. */
void gaps_take(struct gaps *gaps, const json_t *record, int64_t time);
/* Visits the rest, and the holes that lanes have yet to reach. Frees `gaps`. */
void gaps_finish(struct gaps *gaps);

#endif
