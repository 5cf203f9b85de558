#ifndef EOIO_CONSOLE_STRIP_H
#define EOIO_CONSOLE_STRIP_H

/* What lies ahead of a lane, for drawing. Call inside a transaction. */

#include "eoio/base/json.h"
#include "eoio/core/position.h"
#include "eoio/store/store.h"

/* The first runs of like numbers from the lane's turn on: [{kind, from, through}], where kind is
 * "queued", "sending", "dead" or "missing". A last {kind: "more", count} tells of further entries.
 */
json_t *strip_read(const struct order_rules *rules, struct store *store, const char *lane,
                   int64_t now);

#endif
