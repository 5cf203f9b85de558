#ifndef EOIO_CLI_INPUT_H
#define EOIO_CLI_INPUT_H

/* A payload in a file that the caller names, read piece by piece. */

#include "eoio/base/source.h"

struct input {
    struct source source;
    const char *path;
    int descriptor;
};

/* Borrows `path`, and must not move afterwards. A failure is ERROR_USAGE, and leaves nothing to
 * close. */
bool input_open(struct input *input, const char *path, struct error *err);
void input_close(struct input *input);

#endif
