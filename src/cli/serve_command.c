#include "eoio/cli/command.h"

const struct command serve_commands[] = {
    {0},
};
