#include "eoio/ledger/room.h"

#include "eoio/base/text.h"
#include "eoio/store/home.h"
#include "eoio/store/payload_files.h"
#include "eoio/store/payloads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
    SPARE = 4 * 1024 * 1024, /* For the databases' own needs. */
    OVERHEAD_SHARE = 32,
};

static const char lead[] = "the store's disk is too full for it. It needs at least ";

static uint64_t left_under_limit(uint64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    return limit.rlim_cur > size ? limit.rlim_cur - size : 0;
}

uint64_t room_left(const struct settings *job, struct store *store)
{
    struct payload_space space;
    struct error error = {0};
    /* A store that cannot be read says so when it is written to. */
    if (!payloads_measure(store, &space, &error))
        space = (struct payload_space){0};
    error_clear(&error);
    if (store_is_shared(store))
        return space.presumed_room;
    uint64_t disk = home_room(job->state);
    uint64_t allowed = left_under_limit(space.size);
    uint64_t growth = disk < allowed ? disk : allowed;
    /* Holes serve small payloads only, so no more of them counts than one such needs. */
    uint64_t holes = MIN(space.unused, 2 * PAYLOAD_HEAD);
    return growth < UINT64_MAX - holes ? growth + holes : UINT64_MAX;
}

uint64_t room_needed(uint64_t size, bool once)
{
    uint64_t margin = size / OVERHEAD_SHARE + (once || size > SPARE ? SPARE : size);
    return size < UINT64_MAX - margin ? size + margin : UINT64_MAX;
}

char *room_detail(uint64_t needed)
{
    char *size = text_size(needed);
    char *detail = text_format("%s%" PRIu64 " bytes (%s) free", lead, needed, size);
    free(size);
    return detail;
}

uint64_t room_noted(const struct staging_note *note)
{
    bool lacks = note->kind == STAGED_NO_ROOM && note->detail && text_starts(note->detail, lead);
    return lacks ? strtoull(note->detail + strlen(lead), NULL, 10) : 0;
}
