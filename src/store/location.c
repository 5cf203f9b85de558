#include "eoio/store/location.h"

#include "eoio/base/text.h"
#include "eoio/store/pg_connection.h"

struct location location_of(const char *state)
{
    return (struct location){.state = state};
}

bool location_is_url(const char *state)
{
    return text_starts(state, "postgresql://");
}

bool location_check_url(const char *url, struct error *err)
{
    return libpq_load(err) && pg_check_url(url, err);
}
