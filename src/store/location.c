#include "eoio/store/location.h"

#include "eoio/base/text.h"

struct location location_of(const char *state)
{
    return (struct location){.state = state};
}

bool location_is_url(const char *state)
{
    return text_starts(state, "postgresql://");
}
