#ifndef EOIO_OPERATE_STATUS_H
#define EOIO_OPERATE_STATUS_H

/* A job at a glance, for the command line and the console alike. */

#include "eoio/findings/survey.h"
#include "eoio/operate/selection.h"

/* How much of a job with many lanes is wanted. */
struct status_cut {
    size_t lanes;          /* Of each target. The worst come first. */
    size_t findings;       /* Likewise. */
    const char *lane_part; /* Only lanes with this in their name, in any case; may be NULL. */
};

/* The selection's `store` is NULL for a job that has never run. Times are RFC 3339. A time, limit
 * or period that there is none of is left out.
 *
 * {job, standing ("clear", "waiting" or "attention"), has_store, running, held, refused, last_poll,
 *  polling ("active", "stopped" or "never"), poll_within (in seconds), trouble, since,
 *  last_delivery, queue: {name, entries, bytes, max_entries, max_bytes}, dlq: {name, entries},
 *  received_total, delivered_total, duplicates_total, retries_total, dead_total, duplicates_24h,
 *  hours: {schedule, open, opens, closes}, archive: {files, bytes, oldest}, resends, resent_total,
 *  unsorted: {files, bytes, since}, expectations: [{name, lane, state, missed, last_arrival, due}],
 *  lanes: [{lane, next, period, cycle, entries, held, state, standing, trouble, since}],
 *  findings: [{kind, lane, message, advice, since, needs_person}]}
 *
 * `trouble` and `since` are those of the worst finding. One that polls have stopped is the worst.
 * The queue's `entries` leaves dead letters out; its `bytes` and the limits count them. A lane's
 * state is idle, ready, sending, gap, retry, dead, hold, upload, refused or closed.
 *
 * A job with several targets has `targets`: [{target, place, standing, held, refused, queue, dlq,
 * last_delivery, the totals, hours}]. Lanes and findings then name their `target`. The job's own
 * counts are sums, but each file is received and stored once. It is held if all targets are, and
 * refused if any is.
 *
 * A job whose store is shared has holder: {command, host, pid, differs, since, epoch}, unless it is
 * free; standby: [{command, host, pid, differs}]; handover: {at, from, to, reason}; and
 * handovers_total. The holder `differs` if its job file is not the reader's, and a standby if its
 * file is not the holder's.
 *
 * With a `cut`, `lane_count`, `expectation_count` and `finding_count` say how many there were to
 * choose from. The job, its targets and its lanes then have the `versions` of premise.h, and a lane
 * has:
 *   strip    the first runs of like numbers from its turn on: [{kind, from, through}], where kind
 * is "queued", "sending", "resend", "dead" or "missing", and last {kind: "more", count} at_hand
 * {file, detail, letter, seq}: a file that may belong in its gap, if there is one */
json_t *status_read(const struct selection *selection, int64_t now, const struct status_cut *cut,
                    enum standing *standing, struct error *err);

/* {job, standing, error, trouble}, for a job that cannot be read. */
json_t *status_of_failure(const char *job, const struct error *why);

/* status_read() with a handle of its own, or else status_of_failure(). */
json_t *status_of_job(const struct settings *job, const struct settings *only, int64_t now,
                      enum standing *standing);

const char *status_standing_name(enum standing standing);
/* These two read a status or a part of it, and give STANDING_CLEAR and 0 for what it lacks. */
enum standing status_standing(const json_t *figures);
int64_t status_time(const json_t *figures, const char *key);
void status_put_trouble(json_t *figures, const struct finding *finding);

/* Puts the worst jobs first, and of like ones that with the oldest `since`. */
void status_sort(json_t *statuses);
/* The same for anything with a weight, which is higher for worse. */
void status_sort_by(json_t *array, int (*weight)(const json_t *figures));

/* Prometheus text from an array of status_read() or status_of_job() results. The caller frees it.
 */
char *metrics_text(const json_t *statuses);

#endif
