#ifndef EOIO_STORE_QUEUE_H
#define EOIO_STORE_QUEUE_H

/* The entries: deliveries, with their files and places. Whatever is read is the caller's to free;
 * whatever is visited is borrowed. */

#include "eoio/base/buffer.h"
#include "eoio/core/entry.h"
#include "eoio/store/store.h"

/* Adds or changes an entry, in a lane that has been saved. One without a `payload` brings a new
 * file and its place; one with it is a further delivery of that file. */
void queue_save(struct store *store, struct entry *entry);
/* Adds only its file, without a place, and sets its `payload`. The file needs a user before the
 * commit. */
void queue_add_file(struct store *store, struct entry *entry);
/* For a file that was added so. */
void queue_add_place(struct store *store, const struct entry *entry);
/* Like queue_save(), for one whose file gets another place. */
void queue_move(struct store *store, struct entry *entry);
/* If that was its file's last user, the payload is deleted some time after the commit. */
void queue_remove(struct store *store, struct entry *entry);

/* Why a file is kept without a delivery. Stored as these numbers. */
enum hold {
    HOLD_ASIDE = 0, /* It left unsent or unconfirmed, and may be wanted after all. */
    HOLD_ARCHIVE = 1,
    HOLD_UNSORTED = 2, /* Its place is still to be found out. */
};

void queue_hold(struct store *store, const struct entry *entry, enum hold hold, int64_t since);
void queue_end_hold(struct store *store, int64_t file, enum hold hold);
/* Those from before `time`. */
void queue_end_holds(struct store *store, enum hold hold, int64_t time);

/* The mapped bytes of a send that may arrive; NULL drops them. The second gives none as empty. */
void queue_keep_body(struct store *store, struct entry *entry, const struct buffer *body);
struct buffer queue_body(struct store *store, const struct entry *entry);

/* Finds out, in one go, at which of these places the target has never had a file, with no later one
 * on its way. */
void queue_expect(struct store *store, const struct entry *entries, size_t count);
/* True once for each such place. False only means that it has to be looked into. */
bool queue_take_free_place(struct store *store, const struct entry *entry);

bool queue_find(struct store *store, int64_t id, struct entry *entry);
/* The target of an entry, whichever the handle sees: NULL for the main one, or if there is no such
 * entry. The caller frees it. */
char *queue_target_of(struct store *store, int64_t id, bool *found);
/* Of an entry of any target, also one that is gone, for as long as its file is stored: its id,
 * payload, file, size and sha256. */
bool queue_find_file(struct store *store, int64_t id, struct entry *entry);

/* The first of a lane's entries that are not parked, in the order of their turns. */
struct entries queue_front(struct store *store, const char *lane, size_t limit);
struct entries queue_prepared(struct store *store, const char *lane, size_t limit);
/* All at one position, parked ones too, but for resends and unsorted letters. */
struct entries queue_at(struct store *store, const char *lane, const struct position *position);
struct entries queue_dead(struct store *store);

/* Return false to stop. A visitor must not change entries. */
typedef bool entry_visitor(void *context, const struct entry *entry);
/* By lane and position. A NULL lane means all. */
void queue_each(struct store *store, const char *lane, entry_visitor *visit, void *context);
/* By id. */
void queue_each_dead(struct store *store, entry_visitor *visit, void *context);

struct queue_depth {
    int64_t entries; /* Dead letters included. */
    int64_t dead;
    int64_t bytes;
};

struct queue_depth queue_depth(struct store *store);
/* The files that any target still waits for, once each. It counts no dead letters apart. */
struct queue_depth queue_stored(struct store *store);
/* Whether another target has yet to pass a file of the lane before `position`. */
bool queue_has_before(struct store *store, const char *lane, const struct position *position);
/* These two count only entries that are not parked. */
int64_t queue_lane_depth(struct store *store, const char *lane);
void queue_lane_depths(struct store *store, const char *const *lanes, size_t count,
                       int64_t *depths);

/* The highest id that an entry ever had. */
int64_t queue_last_id(struct store *store);
bool queue_has_prepared(struct store *store);

enum overtaking {
    OVERTAKEN_NOT = 0,
    OVERTAKEN_BY_FORMER = 1, /* Only an earlier owner of staging may have sent one. */
    OVERTAKEN = 2,
};

/* Whether an entry after `position` may have reached the target. */
enum overtaking queue_overtaking(struct store *store, const char *lane,
                                 const struct position *position);

enum twin {
    TWIN_NONE = 0,
    TWIN_BEHIND = 1, /* Further back in the same lane, where it cannot be waited for. */
    TWIN_AHEAD = 2,
};

/* Whether another entry that shares a business key with this one may have reached the target. See
 * receipts_note_orders() for files of several orders. */
enum twin queue_twin(struct store *store, const struct entry *entry, bool any_lane);

#endif
