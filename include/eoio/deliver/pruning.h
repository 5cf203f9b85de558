#ifndef EOIO_DELIVER_PRUNING_H
#define EOIO_DELIVER_PRUNING_H

/* A target that keeps the keys of its deliveries drops them after the job's retention. That counts
 * back from the oldest entry that may have arrived, whose key has yet to settle the doubt. */

#include "eoio/deliver/delivery.h"

/* For when nothing is active or pending. Mostly there is nothing to do. It fails only if the store
 * does. */
bool pruning_run(struct delivery *delivery, struct error *err);

#endif
