#ifndef EOIO_OPERATE_STATUS_H
#define EOIO_OPERATE_STATUS_H

/* A job at a glance, for the command line and the console alike. */

#include "eoio/base/json.h"
#include "eoio/flow/survey.h"

/* `store` is NULL for a job that has never run. Times are RFC 3339.
 *
 * {job, standing ("clear", "waiting" or "attention"), running, held, last_poll, last_delivery,
 *  queue: {name, entries, bytes, max_entries, max_bytes}, dlq: {name, entries},
 *  delivered_total, duplicates_24h,
 *  lanes: [{lane, next, period, cycle, entries, held, state}],
 *  findings: [{kind, lane, message, advice, since, needs_person}]} */
json_t *status_read(const struct settings *job, struct store *store, int64_t now,
                    enum standing *standing, struct error *err);

#endif
