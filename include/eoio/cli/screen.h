#ifndef EOIO_CLI_SCREEN_H
#define EOIO_CLI_SCREEN_H

/* A payload on standard output. A file or pipe gets the exact bytes. On a terminal lines and tabs
 * stay, and all else that it would act on is escaped. */

#include "eoio/base/log.h"
#include "eoio/base/source.h"

/* Start as {0}. */
struct screen {
    struct buffer pending;
    bool escaped;
    bool within_line;
};

struct sink screen_sink(struct screen *screen);
/* Finishes the last line, and tells `log` if anything had to be escaped. */
void screen_end(struct screen *screen, const struct log *log);

#endif
