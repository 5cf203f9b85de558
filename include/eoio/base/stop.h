#ifndef EOIO_BASE_STOP_H
#define EOIO_BASE_STOP_H

/* The request to stop in good order. */

#include <stdbool.h>

/* The first SIGTERM or SIGINT sets the request; a second one kills. Also ignores SIGPIPE and
 * SIGXFSZ, so that they show as failed writes. */
void stop_watch_signals(void);

bool stop_requested(void);

#endif
