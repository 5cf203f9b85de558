#include "eoio/store/neighbours.h"

#include "eoio/base/memory.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    SMALL_PAYLOAD = 128 * 1024,
    FETCH_BYTES = 2 * 1024 * 1024,
    JOB_BYTES = 4 * 1024 * 1024,
    PROCESS_BYTES = 16 * 1024 * 1024,
    OVERHEAD = 128, /* For each one that is kept. */
    LEAST_REACH = 8,
    FIRST_REACH = 64,
    MOST_REACH = 256,
};

struct neighbours {
    pthread_mutex_t lock;
    struct table payloads; /* Of buffers, by id. */
    size_t bytes;
    size_t reach; /* How many chunks to fetch. It follows how many of them were wanted. */
    size_t hits;
};

static atomic_size_t process_bytes;

struct id_text {
    char text[24];
};

static struct id_text text_of(int64_t id)
{
    struct id_text key;
    snprintf(key.text, sizeof key.text, "%" PRId64, id);
    return key;
}

struct neighbours *neighbours_new(void)
{
    struct neighbours *neighbours = memory_new(1, sizeof *neighbours);
    pthread_mutex_init(&neighbours->lock, NULL);
    neighbours->reach = FIRST_REACH;
    return neighbours;
}

static void free_payload(void *payload)
{
    buffer_free(payload);
    free(payload);
}

static void empty(struct neighbours *neighbours)
{
    table_free(&neighbours->payloads, free_payload);
    process_bytes -= neighbours->bytes;
    neighbours->bytes = 0;
}

void neighbours_forget(struct neighbours *neighbours)
{
    pthread_mutex_lock(&neighbours->lock);
    empty(neighbours);
    pthread_mutex_unlock(&neighbours->lock);
}

void neighbours_free(struct neighbours *neighbours)
{
    empty(neighbours);
    pthread_mutex_destroy(&neighbours->lock);
    free(neighbours);
}

static bool find(struct neighbours *neighbours, int64_t id, char *into, size_t size)
{
    const struct buffer *payload = table_get(&neighbours->payloads, text_of(id).text);
    if (!payload || payload->size != size)
        return false;
    memcpy(into, payload->data, size);
    neighbours->hits++;
    return true;
}

static void keep_chunk(struct neighbours *neighbours, struct query *query)
{
    struct id_text key = text_of(query_number(query, 0));
    struct buffer *payload = table_get(&neighbours->payloads, key.text);
    size_t size = 0;
    const void *bytes = query_bytes(query, 2, &size);
    if (!bytes || query_number(query, 1) != (payload ? (int64_t)payload->size : 0))
        return;
    if (!payload)
        table_put(&neighbours->payloads, key.text, payload = memory_new(1, sizeof *payload));
    size_t room = payload->room;
    buffer_add(payload, bytes, size);
    neighbours->bytes += payload->room - room + OVERHEAD;
    process_bytes += payload->room - room + OVERHEAD;
}

/* 0 if there is no room. */
static size_t plan_fetch(struct neighbours *neighbours)
{
    size_t reach = neighbours->reach;
    if (neighbours->bytes)
        reach = neighbours->hits * 2 >= reach ? reach * 2 : reach / 2;
    neighbours->reach = MAX(LEAST_REACH, MIN(reach, MOST_REACH));
    neighbours->hits = 0;
    if (neighbours->bytes > JOB_BYTES || process_bytes > PROCESS_BYTES)
        empty(neighbours);
    return process_bytes > PROCESS_BYTES ? 0 : neighbours->reach;
}

static bool is_small_and_whole(const struct payload_reader *reader, size_t size)
{
    return size == reader->source.size && size <= SMALL_PAYLOAD;
}

bool neighbours_find(struct neighbours *neighbours, const struct payload_reader *reader, char *into,
                     size_t size)
{
    pthread_mutex_lock(&neighbours->lock);
    bool found = is_small_and_whole(reader, size) && find(neighbours, reader->id, into, size);
    pthread_mutex_unlock(&neighbours->lock);
    return found;
}

bool neighbours_fetch(struct neighbours *neighbours, struct db *db,
                      const struct payload_reader *reader, char *into, size_t size)
{
    pthread_mutex_lock(&neighbours->lock);
    size_t reach = is_small_and_whole(reader, size) ? plan_fetch(neighbours) : 0;
    pthread_mutex_unlock(&neighbours->lock);
    if (!reach)
        return false;
    size_t largest = MAX(2 * size, FETCH_BYTES / MOST_REACH);
    struct query *query = db_query(
        db,
        "SELECT entry, start, CASE WHEN start + length(bytes) <= ?3 THEN bytes END FROM chunks"
        " WHERE entry >= ?1 ORDER BY entry, start LIMIT ?2",
        "iii", reader->id, (int64_t)MIN(reach, FETCH_BYTES / largest), (int64_t)largest);
    bool more = db_row(db, query);
    pthread_mutex_lock(&neighbours->lock);
    for (; more; more = db_row(db, query))
        keep_chunk(neighbours, query);
    bool found = find(neighbours, reader->id, into, size);
    pthread_mutex_unlock(&neighbours->lock);
    return found;
}
