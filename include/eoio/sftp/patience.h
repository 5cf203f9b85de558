#ifndef EOIO_SFTP_PATIENCE_H
#define EOIO_SFTP_PATIENCE_H

/* How long to wait for a silent server: its time-out, or three seconds once asked to stop. */

#include "eoio/base/error.h"

#include <stdint.h>

struct patience {
    int64_t since;
    int64_t timeout;
    bool
        shared; /* Giving up would cost other jobs their connection: one job's stop is no reason. */
};

struct patience patience_start(int64_t timeout);

/* The length of the next wait, short enough to notice a request to stop. Once patience has run
 * out: 0, with ERROR_UNREACHABLE. */
int patience_left(const struct patience *patience, struct error *err);

#endif
