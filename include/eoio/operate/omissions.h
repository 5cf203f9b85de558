#ifndef EOIO_OPERATE_OMISSIONS_H
#define EOIO_OPERATE_OMISSIONS_H

/* The numbers that a resend was asked for and cannot send, joined into ranges. */

#include "eoio/base/table.h"
#include "eoio/base/text.h"
#include "eoio/core/position.h"

enum omission {
    OMITTED_ABSENT,
    OMITTED_ELSEWHEN,
    OMITTED_EXPIRED, /* Known to have been delivered. */
    OMITTED_UNDELIVERED,
    OMITTED_ON_ITS_WAY,
    OMITTED_JUST_RESENT,
};

/* Start with `rules`. */
struct omissions {
    const struct order_rules *rules;
    struct table open; /* By lane: the range that may yet grow. */
    struct texts lines;
    int64_t unnamed; /* Ranges past the most that are put into words. */
};

void omissions_add(struct omissions *omissions, const char *lane, const struct position *from,
                   const struct position *through, enum omission why);
/* Deliveries up to that time are not known any more. */
void omissions_add_pruned(struct omissions *omissions, int64_t latest);
/* Frees the rest, and hands over one line for each range. */
struct texts omissions_finish(struct omissions *omissions);

#endif
