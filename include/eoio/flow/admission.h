#ifndef EOIO_FLOW_ADMISSION_H
#define EOIO_FLOW_ADMISSION_H

#include "eoio/flow/census.h"

/* Puts the ready files in the order of pickup: ascending in each lane, and the lanes side by side.
 * Those for which the store has no room are taken out and counted in *left. */
bool admission_plan(struct census *census, int64_t *left, struct error *err);

#endif
