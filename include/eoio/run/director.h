#ifndef EOIO_RUN_DIRECTOR_H
#define EOIO_RUN_DIRECTOR_H

/* Decides when each of a job's workers runs. It does no work itself: it starts whoever is due, and
 * sleeps on the bell. */

#include "eoio/run/workers.h"

/* Until a batch is done, a stop is requested, or the lease or the owner mark is lost. It fails only
 * if the store does. */
bool director_run(struct workers *workers, struct error *err);

#endif
