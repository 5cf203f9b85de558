#ifndef EOIO_DELIVER_WINDOW_H
#define EOIO_DELIVER_WINDOW_H

/* Gets examined turns as far as "prepared". A window is the turns that go through that together:
 *
 *     form (in a transaction) ──▶ upload ──▶ commit (in a transaction)
 *
 * A long upload runs beside the loop, on a side: a second handle of the target, with a thread of
 * its own. A lane with a long one has a window to itself, and lanes whose last upload failed share
 * one. Where a target has nothing to upload, a window is committed as soon as it is formed. */

#include "eoio/deliver/delivery.h"

/* What the word of each window starts with, and none of another target or store. The caller frees
 * it. */
char *windows_prefix(const struct delivery *delivery);
char *windows_new_word(const struct delivery *delivery);

/* Uploads, durably. On any thread that has `target` to itself. */
void windows_prepare(struct target *target, struct parcels *parcels);
/* Whether no turn needs the target's connection, once so many have gone to a side. */
bool windows_leave_idle(const struct delivery *delivery, size_t leaving);
/* Lets the target get ready for a file of this size, beside whatever comes before it. */
void windows_expect_large(const struct delivery *delivery, uint64_t size);

/* Whether windows_form() has anything to do. */
bool windows_are_due(const struct delivery *delivery);
/* Inside a transaction. */
void windows_form(struct delivery *delivery);
/* Begins the uploads of new windows. It fails only if the store does. */
bool windows_upload(struct delivery *delivery, struct error *err);
/* Collects the sides that have ended. Returns whether any window is there to commit. */
bool windows_collect(struct delivery *delivery);
/* Inside a transaction. Returns whether there was any. */
bool windows_commit(struct delivery *delivery);

/* Opens an empty window and closes it again, so that the target has been tried while files are
 * still being picked up. What goes wrong is left for them to find. It fails only if the store does.
 */
bool windows_rehearse(struct delivery *delivery, struct error *err);

/* Publishes the turn's run on a side, if that would take long. Returns whether it does. */
bool windows_publish_aside(struct delivery *delivery, struct turn *turn, struct parcel **run,
                           size_t count);
/* Waits for the sides. */
void windows_free(struct delivery *delivery);

#endif
