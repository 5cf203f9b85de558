#ifndef EOIO_SIM_SERVICE_H
#define EOIO_SIM_SERVICE_H

/* A receiver that is sent requests, as over HTTP or through a command. It may answer late or never,
 * and may act on a request for up to GRACE after its sender has given up. */

#include "sim/sim.h"

struct service *service_new(struct sim *sim);
void service_free(struct service *service);

/* For the caller to free, which abandons its parcels. */
struct target *service_connect(struct service *service);

/* Acts on the requests that are due by `ticks`. */
void service_advance(struct service *service, int64_t ticks);

#endif
