#include "eoio/core/version.h"

#include "eoio/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct version version_of(char *facts)
{
    struct version version = {0};
    memcpy(version.text, digest_of(facts, strlen(facts)).hex, sizeof version.text - 1);
    free(facts);
    return version;
}

struct version version_of_entry(const struct entry *entry)
{
    return version_of(text_format("%" PRId64 " %s %d %d %" PRId64 " %" PRId64 " %" PRId64 " %d%d%d",
                                  entry->id, entry->sha256.hex, (int)entry->state,
                                  (int)entry->reason, entry->changed, entry->attempts, entry->step,
                                  entry->parked, entry->out_of_order, entry->maybe_sent));
}
