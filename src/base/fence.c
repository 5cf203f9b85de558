#include "eoio/base/fence.h"

#include "eoio/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char lead[] = "-ep";

bool fence_holds(struct fence *fence, struct error *err)
{
    if (!fence)
        return true;
    const struct world *world = fence->world;
    if (world->ticks(world) >= fence->until_ticks || world->now(world) >= fence->until_time)
        fence->fallen = true;
    return !fence->fallen ||
           (err && error_set(err, ERROR_STOPPED, "this process no longer holds the job"));
}

char *fence_word(const struct fence *fence)
{
    return fence ? text_format("%s%" PRId64, lead, fence->epoch) : text_copy("");
}

bool fence_is_successors(const struct fence *fence, const char *rest)
{
    return fence && text_starts(rest, lead) &&
           strtoll(rest + strlen(lead), NULL, 10) > fence->epoch;
}
