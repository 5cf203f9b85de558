#ifndef EOIO_SIM_PROMISES_H
#define EOIO_SIM_PROMISES_H

/* The promises that are judged between runs. A failure's first word names its kind: lost, twice,
 * order, partial, overwritten, record, silent, store or progress. */

#include "sim/sim.h"

/* How the last run ended. */
struct ending {
    bool finished; /* With a result, which is ... */
    enum standing standing;
    bool undisturbed; /* Nothing failed, and nobody else did anything meanwhile. */
};

void promises_check(struct sim *sim, const struct ending *ending);

/* What is still undone or left lying around, for the caller to free; NULL if nothing is. */
char *promises_unfinished(struct sim *sim);

#endif
