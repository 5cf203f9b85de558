#ifndef EOIO_TARGET_DATABASE_LINK_H
#define EOIO_TARGET_DATABASE_LINK_H

/* A database target's side of one of its processes, which has one order at a time. However that
 * ends, by an answer, silence past the time-out, a crash or a stop, it ends in a last report. */

#include "eoio/base/subprocess.h"
#include "eoio/target/database_order.h"

struct link {
    /* The caller sets these two, and the rest to 0. */
    const struct target *target;
    const struct target_settings *settings;

    struct subprocess process;
    bool busy;
    enum order_kind kind;
    struct parcel **parcels; /* Of the order. */
    size_t count;
    struct order_report report; /* The latest. */
    int64_t heard;              /* These two are ticks. */
    int64_t stopping;
};

/* Starts a process unless it has one. Keeps a copy of the list `parcels`, whose bodies it reads. */
void link_begin(struct link *link, struct order order, struct parcel **parcels, size_t count);
/* For a busy one, whenever its socket may have something and at least a few times a second. Returns
 * whether the report is the last. */
bool link_advance(struct link *link);
/* After the last report. */
void link_settle(struct link *link);
/* Ends the process, in good order unless it is busy. */
void link_close(struct link *link);

#endif
