#ifndef SIM_LAUNCH_H
#define SIM_LAUNCH_H

/* One eoio, from its start to its end. */

#include "sim/sim.h"

/* A `wait` below 0 is `watch`. Where the plan has several hosts, it holds the job by a lease. */
bool launch_eoio(struct sim *sim, int host, int64_t wait, enum standing *standing,
                 struct error *err);

#endif
