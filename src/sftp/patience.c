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
    return (struct patience){world_ticks(), .timeout = timeout};
}

static bool is_stopping(const struct patience *patience)
{
    const atomic_bool *own = world_heeded();
    world_heed(patience->shared ? NULL : own);
    bool stopping = stop_requested();
    world_heed(own);
    return stopping;
}

int patience_left(const struct patience *patience, struct error *err)
{
    int64_t limit = patience->timeout;
    if (limit > WHEN_STOPPING && is_stopping(patience))
        limit = WHEN_STOPPING;
    int64_t left = limit - (world_ticks() - patience->since);
    if (left > 0)
        return left < LONGEST_WAIT ? (int)left : LONGEST_WAIT;
    char *duration = text_duration(limit);
    error_set(err, ERROR_UNREACHABLE, "timed out after %s without an answer", duration);
    free(duration);
    return 0;
}
