#ifndef EOIO_DELIVER_WORK_H
#define EOIO_DELIVER_WORK_H

/* What has been done for an entry ahead of its send: its inspection, and its copy on the target.
 * That outlives a turn which is cut short, so nothing is parsed or uploaded twice. It lives in
 * memory: a copy that no work holds is a leftover, and is taken back. */

#include "eoio/base/table.h"
#include "eoio/deliver/inspector.h"

struct lane_work;

struct work {
    int64_t entry;
    struct inspection *inspection;
    char *window; /* In which its copy lies whole, with no request to publish it unanswered. */
    bool early;   /* That is of an early upload, and no turn has had it yet. */

    struct lane_work *lane;
    struct work *before;
    struct work *behind;
};

/* Start with the inspector. */
struct works {
    struct inspector *inspector;
    struct table by_entry;
    struct table by_lane;
    size_t count;
};

/* NULL if there is none. */
struct work *works_find(const struct works *works, int64_t entry);
/* The same, begun if there is none. */
struct work *works_begin(struct works *works, const struct entry *entry, int64_t now);
/* Takes NULL. */
void works_drop(struct works *works, struct work *work);

/* These two are not for a lane that has a turn. */
void works_forget(struct works *works, const char *lane);
/* If what it has kept is too old to trust by `time`, or too much is kept. */
void works_forget_stale(struct works *works, const char *lane, int64_t time);

/* Makes leftovers of them. */
void works_give_up_copies(struct works *works, const char *lane);
/* Those that have any. */
struct texts works_lanes(const struct works *works);

#endif
