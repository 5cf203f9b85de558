#include "sim/platter.h"

#include "eoio/base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    SECTOR = 512,
    SPARE_LIMIT = 64,
};

/* Buffers are used again, since fresh pages for each would cost a quarter of a story's time. */
static struct buffer spares[SPARE_LIMIT];
static size_t spare_count;

static char *extend(struct buffer *bytes, size_t size)
{
    if (!bytes->data && spare_count)
        *bytes = spares[--spare_count];
    return buffer_extend(bytes, size);
}

static void release(struct buffer *bytes)
{
    buffer_cut(bytes, 0);
    if (bytes->data && spare_count < SPARE_LIMIT)
        spares[spare_count++] = *bytes;
    else
        buffer_free(bytes);
    *bytes = (struct buffer){0};
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void resize(struct buffer *bytes, size_t size)
{
    size_t before = bytes->size;
    if (size > before)
        memset(extend(bytes, size - before), 0, size - before);
    else if (size < before)
        buffer_cut(bytes, size);
}

static struct buffer copy_of(const struct buffer *bytes)
{
    struct buffer copy = {0};
    if (bytes->size)
        memcpy(extend(&copy, bytes->size), bytes->data, bytes->size);
    return copy;
}

static void relink(struct platter *platter, bool exists)
{
    if (!platter->relinked) {
        struct buffer unused = platter->former;
        platter->former = platter->durable;
        platter->durable = unused;
    }
    platter->relinked = true;
    platter->exists = exists;
    platter->unsynced_count = 0;
    platter->cut = false;
    resize(&platter->cached, 0);
    resize(&platter->durable, 0);
}

void platter_create(struct platter *platter)
{
    relink(platter, true);
}

void platter_delete(struct platter *platter)
{
    relink(platter, false);
}

static void note_unsynced(struct platter *platter, size_t from, size_t to)
{
    size_t count = platter->unsynced_count;
    if (count && platter->unsynced[count - 1].to == from) {
        platter->unsynced[count - 1].to = to;
        return;
    }
    platter->unsynced = memory_grow(platter->unsynced, count, sizeof *platter->unsynced);
    platter->unsynced[platter->unsynced_count++] = (struct extent){from, to};
}

void platter_write(struct platter *platter, size_t offset, const void *bytes, size_t size)
{
    if (offset > platter->cached.size)
        platter_resize(platter, offset);
    if (offset + size > platter->cached.size)
        extend(&platter->cached, offset + size - platter->cached.size);
    if (size)
        memcpy(platter->cached.data + offset, bytes, size);
    note_unsynced(platter, offset, offset + size);
}

void platter_resize(struct platter *platter, size_t size)
{
    if (size > platter->cached.size)
        note_unsynced(platter, platter->cached.size, size);
    if (size < platter->cached.size) {
        platter->cut_to = platter->cut ? least(platter->cut_to, size) : size;
        platter->cut = true;
    }
    resize(&platter->cached, size);
}

static void keep(struct platter *platter, size_t from, size_t to)
{
    to = least(to, least(platter->cached.size, platter->durable.size));
    if (from < to)
        memcpy(platter->durable.data + from, platter->cached.data + from, to - from);
}

void platter_sync(struct platter *platter)
{
    /* Whatever the file grew by is among the unsynced extents. */
    if (platter->cached.size > platter->durable.size)
        extend(&platter->durable, platter->cached.size - platter->durable.size);
    resize(&platter->durable, platter->cached.size);
    for (size_t i = 0; i < platter->unsynced_count; i++)
        keep(platter, platter->unsynced[i].from, platter->unsynced[i].to);
    platter->unsynced_count = 0;
    platter->cut = false;
}

void platter_sync_name(struct platter *platter)
{
    platter->named = platter->exists;
    platter->relinked = false;
}

bool platter_is_synced(const struct platter *platter)
{
    return !platter->unsynced_count && platter->cached.size == platter->durable.size;
}

/* Bytes beside a write are never harmed, as SQLite assumes of every disk by default. */
static void tear(struct platter *platter, struct extent extent, struct dice *dice)
{
    size_t end = least(extent.to, platter->durable.size);
    int loss = 1 + dice_below(dice, 40);
    for (size_t from = extent.from; from < end;) {
        size_t to = least(end, (from / SECTOR + 1) * SECTOR);
        if (!dice_one_in(dice, loss))
            keep(platter, from, to);
        else if (dice_one_in(dice, 4))
            memset(platter->durable.data + from, dice_below(dice, 256), to - from);
        from = to;
    }
}

void platter_lose_power(struct platter *platter, struct dice *dice)
{
    if (platter->relinked && dice_one_in(dice, 2)) {
        release(&platter->durable);
        platter->durable = copy_of(&platter->former);
        resize(&platter->durable, platter->named ? platter->durable.size : 0);
        platter->exists = platter->named;
    } else if (dice_one_in(dice, 4)) {
        platter_sync(platter);
    } else if (!dice_one_in(dice, 3)) {
        /* What was written after a truncation goes to new blocks, never over the old ones. */
        if (platter->cut)
            resize(&platter->durable, least(platter->cut_to, platter->durable.size));
        if (!dice_one_in(dice, 4))
            resize(&platter->durable, platter->cached.size);
        for (size_t i = 0; i < platter->unsynced_count; i++)
            tear(platter, platter->unsynced[i], dice);
    }
    platter->unsynced_count = 0;
    platter->cut = false;
    platter_sync_name(platter);
    release(&platter->cached);
    platter->cached = copy_of(&platter->durable);
}

struct platter platter_copy(const struct platter *platter)
{
    struct platter copy = *platter;
    copy.cached = copy_of(&platter->cached);
    copy.durable = copy_of(&platter->durable);
    copy.former = copy_of(&platter->former);
    copy.unsynced = NULL;
    copy.unsynced_count = 0;
    for (size_t i = 0; i < platter->unsynced_count; i++)
        note_unsynced(&copy, platter->unsynced[i].from, platter->unsynced[i].to);
    return copy;
}

void platter_free(struct platter *platter)
{
    release(&platter->cached);
    release(&platter->durable);
    release(&platter->former);
    free(platter->unsynced);
    *platter = (struct platter){0};
}
