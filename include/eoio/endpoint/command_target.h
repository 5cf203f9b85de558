#ifndef EOIO_ENDPOINT_COMMAND_TARGET_H
#define EOIO_ENDPOINT_COMMAND_TARGET_H

#include "eoio/endpoint/target.h"

/* A shell command for each entry. Keeps its spool and lock files in `state`. Borrows both. */
struct target *command_target_new(const struct target_settings *settings, const char *state);

#endif
