#ifndef EOIO_PICKUP_SCREENING_H
#define EOIO_PICKUP_SCREENING_H

/* Holds back staged files whose names fit, but are not to be believed until a person accepts them:
 * a period that would not sort by date, a date well in the future, and, without a pattern, a name
 * unlike the feed's own. Also what may be the job's own delivery; see own_delivery.h. */

#include "eoio/ledger/ledger.h"

struct poll;

/* Leaves such files of poll->ready in staging, as strays. A claim is past judging. */
bool screening_sift(struct poll *poll, struct error *err);

/* The same judgement, for a caller that changes nothing. Call these inside one transaction.
 * `store` is NULL for a job that has never run. */
struct screening *screening_new(const struct settings *job, struct store *store, int64_t now);
void screening_free(struct screening *screening);
/* Show it every staged file before asking about any. */
void screening_see(struct screening *screening, const char *name, const char *lane,
                   const struct position *position);
/* NULL for a file that may be taken. Else the cause and the way out, which the caller frees. */
char *screening_objection(struct screening *screening, const char *name, const char *lane,
                          const struct position *position);

/* Whether a person has said to take this file. That holds until one of its name has been taken. */
bool screening_is_accepted(struct store *store, const char *name);
/* `cause`, and the command that says so. The caller frees it. */
char *screening_advice(const struct settings *job, const char *name, const char *cause);
/* Whether the job goes by the shape of its names; see shapes.h. */
bool screening_has_shapes(const struct settings *job);

#endif
