#ifndef EOIO_BASE_SIGNALS_H
#define EOIO_BASE_SIGNALS_H

/* What a process inherits must not change what it does. A hang-up never ends it, so it needs no
 * nohup; to those that ask, it is the request to reload. See stop.h for the request to stop. */

#include <stdbool.h>

/* Before any thread: ends timers, drops pending signals but SIGTERM and SIGINT, and gives each
 * signal its default. SIGXFSZ is ignored, so that it shows as a failed write. */
void signals_reset(void);

/* Whether SIGHUP has come since this was last asked, however often. */
bool signals_take_hangup(void);

#endif
