#ifndef EOIO_OPERATE_POLL_STATUS_H
#define EOIO_OPERATE_POLL_STATUS_H

/* Whether a job's polls go on. No run can report that they have stopped, so this finding is no part
 * of the survey: only a reader makes it.
 *
 * It needs a person only where a poll was promised, by a watch or by `poll_within`. Where the
 * promise is a guess from earlier runs, it at most waits. */

#include "eoio/base/json.h"
#include "eoio/findings/survey.h"

/* Sets `polling` and `poll_within` in a status that has been through holder_status_put(), and
 * visits the finding "unpolled" unless the polls go on. `store` is NULL for a job that has never
 * run, and otherwise in a transaction, with the main target selected. */
void poll_status_put(json_t *status, const struct settings *job, struct store *store, int64_t now,
                     finding_visitor *visit, void *context);

#endif
