#ifndef EOIO_SUPPORT_TERMINAL_H
#define EOIO_SUPPORT_TERMINAL_H

#include "support/testing.h"

/* Runs eoio on a terminal at which `typed` is typed. `out` holds all that the terminal got. */
struct outcome terminal_run(const char *typed, const char *const *argv);
#define eoio_on_terminal(typed, ...)                                                               \
    terminal_run(typed, (const char *[]){eoio_path(), __VA_ARGS__, NULL})

#endif
