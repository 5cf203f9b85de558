#ifndef EOIO_STORE_LANES_H
#define EOIO_STORE_LANES_H

/* The lanes, and the skips that people have planned in them. */

#include "eoio/base/text.h"
#include "eoio/core/lane.h"
#include "eoio/store/store.h"

/* Always fills `lane`, as a new one if it returns false. Free its name. */
bool lanes_load(struct store *store, const char *name, struct lane *lane);
/* Wakes it. */
void lanes_save(struct store *store, const struct lane *lane);

void lanes_set_wake(struct store *store, const char *name, int64_t wake);
/* Wakes every lane whose wake is `from` or above; see WAKE_NOW. */
void lanes_wake(struct store *store, int64_t from);
void lanes_wake_twins(struct store *store);

/* The names of lanes that are due, those that have waited longest first. */
struct texts lanes_due(struct store *store, int64_t now, size_t limit);
/* The earliest wake after `now`, or TIME_NEVER. */
int64_t lanes_next_wake(struct store *store, int64_t now);

/* By name: all, or only those that have entries or are held. */
struct texts lanes_all(struct store *store);
struct texts lanes_active(struct store *store);

struct skip {
    struct position from;
    struct position through;
    char *user;
    char *reason;
};

void lanes_plan_skip(struct store *store, const char *lane, const struct skip *skip);
/* One that covers `position`. Free its two strings. */
bool lanes_find_skip(struct store *store, const char *lane, const struct position *position,
                     struct skip *skip);
/* Drops those that end before `position`. */
void lanes_forget_skips(struct store *store, const char *lane, const struct position *position);

#endif
