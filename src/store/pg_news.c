#include "eoio/store/pg_news.h"

#include "eoio/base/memory.h"
#include "eoio/base/world.h"
#include "eoio/store/pg_pool.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    READ_INTERVAL = 2000,
    RETRY = 500,
    PATIENCE = 3000,
};

struct pg_news {
    struct pg_pool *pool;
    pthread_mutex_t lock;
    struct table versions;
    atomic_bool listening;
    atomic_bool stopping;
    int alarm;      /* Ends the thread's wait. */
    int64_t server; /* The `started` of the last one that it has read. */
    void *thread;
};

struct pg_news *pg_news_new(struct pg_pool *pool)
{
    struct pg_news *news = memory_new(1, sizeof *news);
    news->pool = pool;
    pthread_mutex_init(&news->lock, NULL);
    return news;
}

void pg_news_free(struct pg_news *news)
{
    table_free(&news->versions, free);
    pthread_mutex_destroy(&news->lock);
    free(news);
}

_Atomic int64_t *pg_news_version(struct pg_news *news, int64_t job)
{
    char *key = text_format("%" PRId64, job);
    pthread_mutex_lock(&news->lock);
    void *version = table_get(&news->versions, key);
    if (!version)
        table_put(&news->versions, key, version = memory_new(1, sizeof(_Atomic int64_t)));
    pthread_mutex_unlock(&news->lock);
    free(key);
    return version;
}

void pg_news_raise(_Atomic int64_t *version, int64_t to)
{
    int64_t known = *version;
    while (known < to && !atomic_compare_exchange_weak(version, &known, to))
        continue;
}

/* On another server than before, a version may also have gone back. */
static bool read_versions(struct pg_news *news, struct pg_connection *connection, bool anew)
{
    PGresult *result = NULL;
    pg_send(connection, &(struct pg_statement){.sql = "SELECT id, version FROM jobs"},
            (struct pg_taker){pg_keep, &result});
    bool ok = pg_await(connection);
    for (int row = 0; ok && row < pq->ntuples(result); row++) {
        _Atomic int64_t *version = pg_news_version(news, libpq_number(result, row, 0));
        if (anew)
            *version = libpq_number(result, row, 1);
        else
            pg_news_raise(version, libpq_number(result, row, 1));
    }
    pq->clear(result);
    return ok;
}

/* Each names a job and its version. */
static void read_notices(struct pg_news *news, struct pg_connection *connection)
{
    for (PGnotify *notice; (notice = pq->notifies(connection->link)); pq->freemem(notice)) {
        char *rest = NULL;
        int64_t job = strtoll(notice->extra, &rest, 10);
        pg_news_raise(pg_news_version(news, job), strtoll(rest, NULL, 10));
    }
}

static bool wait_for(struct pg_news *news, int socket, int64_t duration)
{
    struct pollfd both[] = {{news->alarm, POLLIN, 0}, {socket, POLLIN, 0}};
    if (!news->stopping && duration > 0)
        poll(both, COUNT_OF(both), (int)duration);
    return !news->stopping;
}

static void follow(struct pg_news *news, struct pg_connection *connection)
{
    pg_send_text(connection, "LISTEN eoio", (struct pg_taker){0});
    bool ok = pg_await(connection) &&
              read_versions(news, connection, news->server && news->server != connection->started);
    news->server = ok ? connection->started : news->server;
    for (int64_t due = world_ticks() + READ_INTERVAL; ok;) {
        read_notices(news, connection);
        ok = wait_for(news, pq->socket(connection->link), due - world_ticks()) &&
             pg_is_alive(connection);
        if (ok && world_ticks() >= due) {
            ok = read_versions(news, connection, false);
            due = world_ticks() + READ_INTERVAL;
        }
    }
}

static void keep_listening(void *argument)
{
    struct pg_news *news = argument;
    struct pg_connection connection = {.patience = PATIENCE};
    world_heed(NULL);
    do {
        if (pg_pool_connect(news->pool, &connection))
            follow(news, &connection);
        pg_close(&connection);
    } while (wait_for(news, -1, RETRY));
}

void pg_news_listen(struct pg_news *news)
{
    if (news->listening || atomic_exchange(&news->listening, true))
        return;
    news->alarm = eventfd(0, EFD_CLOEXEC);
    news->thread = world_real.spawn(&world_real, keep_listening, news);
}

void pg_news_stop(struct pg_news *news)
{
    if (!news->listening)
        return;
    news->stopping = true;
    eventfd_write(news->alarm, 1);
    world_real.join(&world_real, news->thread);
    if (news->alarm >= 0)
        close(news->alarm);
    news->listening = news->stopping = false;
}
