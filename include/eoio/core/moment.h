#ifndef EOIO_CORE_MOMENT_H
#define EOIO_CORE_MOMENT_H

/* Times and durations as people type them. */

#include "eoio/base/error.h"

#include <stdint.h>

enum {
    MOMENT_DAY = 24 * 60 * 60 * 1000
};

/* Steps over a date such as 2026-12-31, and gives its first moment in UTC. */
bool moment_take_date(const char **at, int64_t *time);

/* "250ms", "30s", "5m", "2h" or "90d", in any letter case and up to a hundred years. Anything else
 * is ERROR_USAGE. */
bool moment_duration(const char *text, int64_t *duration, struct error *err);

/* Takes RFC 3339 ("2026-12-31T09:12:00.250+01:00"), the same without seconds or without a zone
 * (which then is UTC), a date (its first moment in UTC), or a duration before `now` ("90m", "2d").
 * Anything else, and a time before 1970, is ERROR_USAGE. */
bool moment_parse(const char *text, int64_t now, int64_t *time, struct error *err);

/* From *since to before *until, as typed. Either text may be NULL, which leaves its time alone. A
 * date that ends a span which begins on that date means the end of the day. */
bool moment_span(const char *from, const char *to, int64_t now, int64_t *since, int64_t *until,
                 struct error *err);
/* Refuses one that holds no time. 0 is an end that was not given. */
bool moment_check_span(int64_t since, int64_t until, struct error *err);

#endif
