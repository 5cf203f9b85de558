#ifndef EOIO_OPERATE_STATUS_H
#define EOIO_OPERATE_STATUS_H

/* A job at a glance, for the command line and the console alike. */

#include "eoio/base/json.h"
#include "eoio/flow/survey.h"

/* `store` is NULL for a job that has never run. Times are RFC 3339. A time, limit or period that
 * there is none of is left out.
 *
 * {job, standing ("clear", "waiting" or "attention"), has_store, running, held, last_poll,
 *  last_delivery, queue: {name, entries, bytes, max_entries, max_bytes}, dlq: {name, entries},
 *  received_total, delivered_total, duplicates_total, retries_total, dead_total, duplicates_24h,
 *  lanes: [{lane, next, period, cycle, entries, held, state}],
 *  findings: [{kind, lane, message, advice, since, needs_person}]}
 *
 * The queue's `entries` leaves dead letters out; its `bytes` and the limits count them. A lane's
 * state is idle, ready, sending, gap, retry, dead, hold or upload. */
json_t *status_read(const struct settings *job, struct store *store, int64_t now,
                    enum standing *standing, struct error *err);

/* The same with a handle of its own. A store that cannot be read gives {job, standing, error}. */
json_t *status_of_job(const struct settings *job, int64_t now, enum standing *standing);

const char *status_standing_name(enum standing standing);

#endif
