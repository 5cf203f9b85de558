#ifndef EOIO_SFTP_ALGORITHMS_H
#define EOIO_SFTP_ALGORITHMS_H

#include "eoio/sftp/known_hosts.h"

#include <libssh2.h>

/* Limits a session to strong algorithms, the fastest first, and prefers the types of host key
 * that are on record. False if the library has none of some kind. */
bool algorithms_choose(LIBSSH2_SESSION *ssh, const struct known_hosts *known);

#endif
