#ifndef EOIO_SIM_REPORTS_H
#define EOIO_SIM_REPORTS_H

/* Holds what auditors and partners get against the records, by reasoning of its own. */

#include "eoio/audit/trail.h"
#include "sim/sim.h"

/* `records` is the whole log, which `trail` has with its pruned files. */
void reports_check(struct sim *sim, const json_t *records, const struct trail *trail);

#endif
