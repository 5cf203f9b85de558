#ifndef EOIO_CLI_TRUST_H
#define EOIO_CLI_TRUST_H

#include "eoio/cli/call.h"

/* Shows the host key of each server of the open job, and records an unknown one once the person at
 * the terminal, or one of `fingerprints`, has vouched for it. Each trouble is reported. */
void trust_servers(struct call *call, const struct texts *fingerprints);

#endif
