#include "eoio/store/libpq.h"

#include "eoio/base/library.h"
#include "eoio/base/memory.h"

#include <pthread.h>

#define LIBPQ_SYMBOL(name) {"PQ" #name, offsetof(struct libpq, name)},

static const struct library_call symbols[] = {LIBPQ_CALLS(LIBPQ_SYMBOL)};

/* Written once. */
static struct libpq calls;
static char *obstacle;

const struct libpq *const pq = &calls;

static void load(void)
{
    obstacle = library_load("libpq.so.5", NULL, symbols, COUNT_OF(symbols), &calls);
}

bool libpq_load(struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return !obstacle ||
           error_set(
               err, ERROR_STORE,
               "a store on PostgreSQL needs libpq 14 or later. Install it, and start anew: %s",
               obstacle);
}

int64_t libpq_number(const PGresult *result, int row, int column)
{
    const unsigned char *bytes = (const unsigned char *)pq->getvalue(result, row, column);
    int size = pq->getlength(result, row, column);
    uint64_t number = size && bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (int i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return (int64_t)number;
}

const char *libpq_text(const PGresult *result, int row, int column)
{
    return pq->getisnull(result, row, column) ? NULL : pq->getvalue(result, row, column);
}
