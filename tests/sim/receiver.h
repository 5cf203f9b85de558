#ifndef EOIO_SIM_RECEIVER_H
#define EOIO_SIM_RECEIVER_H

/* The far side: what has arrived, a receiver that takes files, and a janitor. The promises that
 * can be judged in the instant are judged here. */

#include "sim/sim.h"

/* Whether the job's scope has the keys of these two compared. */
bool receiver_compares(const struct sim *sim, const struct document *a, const struct document *b);
bool receiver_has(const struct sim *sim, const struct document *document);
/* Its first arrival, or the one from the archive; NULL if there is none. */
struct arrival_of *receiver_arrival(struct sim *sim, const struct document *document, bool again);
/* Notes whether the target's hours are open, ... */
void receiver_watch_hours(struct sim *sim);
/* ... and fails if they have not been just now. */
void receiver_check_hours(struct sim *sim, const char *name);
/* `node` is NULL unless it lies in the target folder. */
void receiver_book(struct sim *sim, const char *name, const struct buffer *bytes, bool flagged,
                   const struct node *node);

/* The target server's `watch`, with the simulation as its context. */
void receiver_watch(void *context, const char *path, struct node *node);
/* Takes every whole file. In a mailbox, a person also clears away partial ones between runs. */
void receiver_take(struct sim *sim);
/* The same, but for those of the next call. */
void receiver_take_new(struct sim *sim);
/* Takes all dot files, and books those that hold a whole document. */
void receiver_snatch(struct sim *sim);
/* Leaves somebody else's file under a name that eoio will want. */
void receiver_squat(struct sim *sim);
/* What nobody had taken, and the power cut has undone, never arrived. */
void receiver_lose_power(struct sim *sim);

/* Removes all dot files on the target, or only the older or the empty ones, or dot folders. */
void janitor_act(struct sim *sim);

#endif
