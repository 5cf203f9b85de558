#ifndef EOIO_SFTP_DIAL_H
#define EOIO_SFTP_DIAL_H

#include "eoio/base/error.h"

#include <stdint.h>

/* A connected, non-blocking TCP socket, or -1. `timeout` holds for the look-up, and for each of
 * the host's addresses. */
int dial(const char *host, int port, int64_t timeout, struct error *err);

/* Waits until `socket` is ready for poll's `events`. */
bool dial_await(int socket, short events, int64_t timeout, struct error *err);

#endif
