#ifndef EOIO_SUPPORT_CHRONICLE_H
#define EOIO_SUPPORT_CHRONICLE_H

/* Audit logs told in a few words, so that tests can have histories that eoio would never write.
 *
 *     "received acme:2; received acme:1; delivered acme:1; skipped 3-5 user=ann reason=lost"
 *
 * A step is an event, a place, and any KEY=TEXT or FLAG. A place is [LANE:][CYCLE/][PERIOD.]SEQ,
 * and names one entry, whose file is PLACE.xml; a letter after it makes another entry of the same
 * number. `by` and `entry` take a place. Steps are a second apart, and "wait 60" adds to that.
 * "config" takes first, gaps, wrap, wrap_to and on_dead; the defaults come first by themselves. */

#include "eoio/store/store.h"
#include "support/testing.h"

#define CHRONICLE_START INT64_C(1767225600000) /* 2026-01-01 */

/* The records, as an array that the caller may change. Each has its time as a number in `at`. */
json_t *chronicle(const char *steps);
/* Chained, as an export. */
const char *chronicle_text(const json_t *records);
/* The path of that export. */
const char *chronicle_file(const char *steps);
/* The path of a job file, of the job ORDERS, whose store holds this log and what it leaves
 * waiting, without payloads. */
const char *chronicle_job(const json_t *records);

#endif
