#ifndef EOIO_FLOW_ALARM_H
#define EOIO_FLOW_ALARM_H

/* Turns the survey into alerts: one when a condition is raised, and one when it has cleared. Both
 * follow from the store alone, so a crash can neither lose nor repeat one. */

#include "eoio/flow/ledger.h"
#include "eoio/flow/survey.h"

/* Puts the alerts into the outbox. `visit`, unless NULL, sees each finding. */
bool alarm_review(struct ledger *ledger, finding_visitor *visit, void *context, struct error *err);

/* For a store that cannot take an alert: the JSON to send past the outbox. */
char *alarm_of_store(const struct settings *job, const char *message, int64_t now);

#endif
