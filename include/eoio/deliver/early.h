#ifndef EOIO_DELIVER_EARLY_H
#define EOIO_DELIVER_EARLY_H

/* An early upload: that of a large file, under its temporary name, while pickup still reads it. See
 * ledger/incoming.h.
 *
 * 1. Its copy is noted like any other, and is a leftover unless the entry's work takes it over.
 * 2. Its last bytes go only once the entry is committed, and all bytes match the entry's hash.
 * 3. Its failure counts for nothing: the entry is then uploaded in its turn.
 *
 * These calls fail only if the store does. */

#include "eoio/deliver/delivery.h"

/* Whether early_begin() has anything to do, were the loop not barred. */
bool early_is_due(const struct delivery *delivery);
bool early_begin(struct delivery *delivery, struct error *err);
/* If the upload has ended. */
bool early_collect(struct delivery *delivery, struct error *err);
/* Another upload of this lane has ended. */
void early_note_upload(struct delivery *delivery, const char *lane);
/* Until it is collected. */
bool early_has(const struct delivery *delivery, int64_t entry);
/* Waits for the upload, which `cancel` ends. */
void early_free(struct delivery *delivery);

#endif
