#include "eoio/sftp/patience.h"

#include "eoio/base/stop.h"
#include "eoio/base/text.h"
#include "eoio/base/world.h"

#include <stdlib.h>

enum {
    WHEN_STOPPING = 3000,
    LONGEST_WAIT = 250,
};

struct patience patience_start(int64_t timeout)
{
    return (struct patience){world_ticks(), timeout};
}

int patience_left(const struct patience *patience, struct error *err)
{
    int64_t limit = patience->timeout;
    if (limit > WHEN_STOPPING && stop_requested())
        limit = WHEN_STOPPING;
    int64_t left = limit - (world_ticks() - patience->since);
    if (left > 0)
        return left < LONGEST_WAIT ? (int)left : LONGEST_WAIT;
    char *duration = text_duration(limit);
    error_set(err, ERROR_UNREACHABLE, "timed out after %s without an answer", duration);
    free(duration);
    return 0;
}
