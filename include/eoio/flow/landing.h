#ifndef EOIO_FLOW_LANDING_H
#define EOIO_FLOW_LANDING_H

/* Commits what the flights have achieved, and clears up after those that have ended. */

#include "eoio/flow/delivery.h"

bool landing_commit(struct delivery *delivery, struct error *err);

#endif
