#ifndef EOIO_STORE_LANES_H
#define EOIO_STORE_LANES_H

/* The lanes, the skips that people have planned in them, and what their files are called. */

#include "eoio/base/text.h"
#include "eoio/core/entry.h"
#include "eoio/core/lane.h"
#include "eoio/store/staging.h"
#include "eoio/store/store.h"

/* Always fills `lane`, as a new one if it returns false. Free its name. */
bool lanes_load(struct store *store, const char *name, struct lane *lane);
/* Reads those that the transaction will load, in one go. */
void lanes_expect(struct store *store, const char *const *names, size_t count);
void lanes_save(struct store *store, const struct lane *lane);
void lanes_await_twin(struct store *store, const char *name, bool awaits);

/* What a lane's next step depends on, but for its entries. The caller frees the name and the note.
 */
struct lane_facts {
    struct lane lane;
    int64_t oldest; /* See struct lane_view. */
    bool has_prepared;
    bool has_skips;
    struct staging_note barrier; /* Its lowest file still to come; the name is NULL for none. */
};

/* Also gives the queue_front() of each. */
void lanes_look(struct store *store, const char *const *names, size_t count, size_t limit,
                struct lane_facts *facts, struct entries *fronts);

/* Saving a lane or one of its entries, or touching it, gives it a new revision. That is how
 * delivery hears what pickup and operators have done. */
void lanes_touch(struct store *store, const char *name);
int64_t lanes_revision(struct store *store);
/* Since `revision`, the earliest first. */
struct texts lanes_changed(struct store *store, int64_t revision);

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
/* Gives a further target those of the main one, in place of its own. */
void lanes_copy_skips(struct store *store);

/* Changes a position and returns true, or leaves it. */
typedef bool position_mover(void *context, struct position *position);
/* Files a lane's receipts under other positions, so that a repeat is still known after the lane
 * itself has moved. */
void lanes_move_receipts(struct store *store, const char *lane, position_mover *mover,
                         void *context);

/* For a job without a pattern: one example of each shape of name that is its own. */
struct texts lanes_shapes(struct store *store);
void lanes_add_shape(struct store *store, const char *shape, const char *example);

#endif
