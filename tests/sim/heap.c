#include "sim/heap.h"

#include <sanitizer/asan_interface.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

enum {
    GRAIN = 8,
    LARGEST_KEPT = 4608, /* A page of a database, with what its cache adds. */
    READY_LIMIT = 4096,
    REST = 64, /* So many blocks of its size are freed after one, before it is used again. */
};

struct block {
    size_t size;
    char bytes[];
};

static struct shelf {
    unsigned oldest;
    unsigned ready_count;
    struct block *resting[REST];
    struct block *ready[READY_LIMIT];
} shelves[LARGEST_KEPT / GRAIN + 1];

static struct block *block_of(void *bytes)
{
    return (struct block *)bytes - 1;
}

static int round_up(int size)
{
    return (size + GRAIN - 1) / GRAIN * GRAIN;
}

static int size_of(void *bytes)
{
    return (int)block_of(bytes)->size;
}

static struct block *take_rested(size_t size)
{
    if (size > LARGEST_KEPT || !shelves[size / GRAIN].ready_count)
        return NULL;
    struct shelf *shelf = &shelves[size / GRAIN];
    struct block *block = shelf->ready[--shelf->ready_count];
    shelf->ready[shelf->ready_count] = NULL;
    ASAN_UNPOISON_MEMORY_REGION(block, sizeof *block + size);
    return block;
}

static void *allocate(int wanted)
{
    size_t size = (size_t)round_up(wanted);
    struct block *block = take_rested(size);
    if (!block)
        block = malloc(sizeof *block + size);
    if (!block)
        return NULL;
    block->size = size;
    return block->bytes;
}

static void release(void *bytes)
{
    struct block *block = block_of(bytes);
    size_t size = block->size;
    if (size > LARGEST_KEPT || shelves[size / GRAIN].ready_count == READY_LIMIT) {
        free(block);
        return;
    }
    struct shelf *shelf = &shelves[size / GRAIN];
    if (shelf->resting[shelf->oldest])
        shelf->ready[shelf->ready_count++] = shelf->resting[shelf->oldest];
    shelf->resting[shelf->oldest] = block;
    shelf->oldest = (shelf->oldest + 1) % REST;
    ASAN_POISON_MEMORY_REGION(block, sizeof *block + size);
}

static void *resize(void *bytes, int size)
{
    void *moved = allocate(size);
    if (moved) {
        memcpy(moved, bytes, (size_t)(size < size_of(bytes) ? size : size_of(bytes)));
        release(bytes);
    }
    return moved;
}

static int start(void *unused)
{
    (void)unused;
    return SQLITE_OK;
}

void heap_install(void)
{
    sqlite3_mem_methods methods = {.xMalloc = allocate,
                                   .xFree = release,
                                   .xRealloc = resize,
                                   .xSize = size_of,
                                   .xRoundup = round_up,
                                   .xInit = start};
    sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    /* No pages ahead of need, as most stores here use few. */
    sqlite3_config(SQLITE_CONFIG_PAGECACHE, NULL, 0, 0);
}
