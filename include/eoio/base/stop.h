#ifndef EOIO_BASE_STOP_H
#define EOIO_BASE_STOP_H

/* The request to stop in good order. */

#include <stdbool.h>

/* The first SIGTERM or SIGINT sets the request; a second one kills. Also ignores SIGPIPE, so
 * that it shows as a failed write. */
void stop_watch_signals(void);

/* Of the process, or of the job for which this thread works; see world_heed(). */
bool stop_requested(void);

#endif
