#include "eoio/cli/span.h"

#include "eoio/core/moment.h"

bool span_read(const struct call *call, int64_t *since, int64_t *until, struct error *err)
{
    return moment_span(call_option(call, "since"), call_option(call, "until"),
                       world_real.now(&world_real), since, until, err) &&
           moment_check_span(*since, *until, err);
}
