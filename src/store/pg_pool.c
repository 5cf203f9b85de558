#include "eoio/store/pg_pool.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/base/world.h"
#include "eoio/store/pg_news.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum {
    LONG_LOAN = 250,
    LONGEST_IDLE = 60 * 1000,
    LONGEST_QUEUE = 60 * 1000,
    LOOK = 50,
    CROWD_LASTS = 1000,
    RETRY = 200,
    RESTART = 5000, /* How long the patient wait for a server. */
    CONNECT_PATIENCE = 5000,
    PATIENCE = 8000,
    PROBE_PATIENCE = 3000,
    PROBE_QUEUE = 500,
    LEAST_SHORTAGE = 5000,
    LONGEST_SHORTAGE = 10 * 60 * 1000,
};

struct member {
    struct pg_connection connection; /* First, so that one stands for the other. */
    int64_t since;                   /* It was lent, or given back. */
    bool open;
    struct member *next;
};

struct waiter {
    pthread_cond_t turn;
    struct waiter *next;
};

struct pg_pool {
    char *url;
    struct secret password;
    struct digest login; /* Of the URL and the password, as that was at first. */
    pid_t process;
    size_t users; /* These two are the registry's. */
    struct pg_pool *next;
    struct pg_news *news;

    pthread_mutex_t lock;
    struct member *idle; /* The latest first. */
    struct member *lent;
    struct waiter *queue;
    char *host; /* These two answered last. */
    char *port;
    bool pooler_tried;
    uint64_t refusals;    /* How many attempts to connect have failed, ... */
    struct error refusal; /* ... why the last one did, ... */
    int64_t refused_at;   /* ... when, ... */
    int64_t down_since;   /* ... and since when none has succeeded. */
    uint64_t waste;
    uint64_t room;       /* What the disk is presumed to have, ... */
    int64_t short_until; /* ... up to when, ... */
    int64_t short_since; /* ... and when it first ran full. */

    pthread_mutex_t probe_lock;
    struct pg_connection probe;
};

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct pg_pool *registry;
/* A thread that has a connection must not queue for a second behind those that wait for the first.
 */
static _Thread_local int borrowed;
static _Atomic int64_t crowded_until;

static struct timespec in_ms(clockid_t clock, long duration)
{
    struct timespec time;
    clock_gettime(clock, &time);
    time.tv_nsec += duration * 1000000;
    return (struct timespec){time.tv_sec + time.tv_nsec / 1000000000, time.tv_nsec % 1000000000};
}

static void dismiss(struct member *members)
{
    for (struct member *next; members; members = next) {
        next = members->next;
        pg_close(&members->connection);
        free(members);
    }
}

static void destroy(struct pg_pool *pool)
{
    pg_news_free(pool->news);
    dismiss(pool->idle);
    pg_close(&pool->probe);
    error_clear(&pool->refusal);
    pthread_mutex_destroy(&pool->lock);
    pthread_mutex_destroy(&pool->probe_lock);
    free(pool->host);
    free(pool->port);
    free(pool->password.file);
    free(pool->password.env);
    free(pool->url);
    free(pool);
}

/* The pool that was left last stays, since a command may open one store after another. */
static void destroy_unused(const struct pg_pool *spared)
{
    for (struct pg_pool **at = &registry; *at;) {
        struct pg_pool *pool = *at;
        if (pool->users || pool == spared || pool->process != getpid()) {
            at = &pool->next;
        } else {
            *at = pool->next;
            destroy(pool);
        }
    }
}

/* The server logs each connection that ends without a word. */
static void take_leave(void)
{
    if (pthread_mutex_trylock(&registry_lock) != 0)
        return;
    destroy_unused(NULL);
    pthread_mutex_unlock(&registry_lock);
}

/* Once a connection is open, so that it runs before the TLS library's own. */
static void plan_leave(void)
{
    atexit(take_leave);
}

static struct pg_pool *pool_new(struct location location, const struct digest *login)
{
    struct pg_pool *pool = memory_new(1, sizeof *pool);
    pool->url = text_copy(location.state);
    pool->password =
        (struct secret){text_copy(location.password.file), text_copy(location.password.env)};
    pool->login = *login;
    pool->process = getpid();
    pool->news = pg_news_new(pool);
    pool->probe.patience = PROBE_PATIENCE;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_mutex_init(&pool->probe_lock, NULL);
    pool->next = registry;
    return registry = pool;
}

struct pg_pool *pg_pool_join(struct location location, struct error *err)
{
    char *password = NULL;
    if (!libpq_load(err) || !secret_read(&location.password, &password, err)) {
        err->kind = ERROR_STORE;
        return NULL;
    }
    char *both = text_format("%s\n%s", location.state, password ? password : "");
    struct digest login = digest_of(both, strlen(both));
    secret_forget(both);
    secret_forget(password);
    pthread_mutex_lock(&registry_lock);
    struct pg_pool *pool = registry;
    while (pool && !(digest_equal(&pool->login, &login) && pool->process == getpid()))
        pool = pool->next;
    if (!pool)
        pool = pool_new(location, &login);
    pool->users++;
    pthread_mutex_unlock(&registry_lock);
    return pool;
}

struct pg_pool *pg_pool_share(struct pg_pool *pool)
{
    pthread_mutex_lock(&registry_lock);
    pool->users++;
    pthread_mutex_unlock(&registry_lock);
    return pool;
}

void pg_pool_leave(struct pg_pool *pool)
{
    pthread_mutex_lock(&registry_lock);
    if (!--pool->users) {
        pg_news_stop(pool->news);
        destroy_unused(pool);
    }
    pthread_mutex_unlock(&registry_lock);
}

const char *pg_pool_url(const struct pg_pool *pool)
{
    return pool->url;
}

struct pg_news *pg_pool_news(struct pg_pool *pool)
{
    return pool->news;
}

/* libpq starts with the first host each time, and would wait for a dead one each time. */
bool pg_pool_connect(struct pg_pool *pool, struct pg_connection *connection)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct location location = {pool->url, pool->password};
    pthread_mutex_lock(&pool->lock);
    char *host = text_copy(pool->host);
    char *port = text_copy(pool->port);
    pthread_mutex_unlock(&pool->lock);
    bool ok = host && pg_open(connection, location, host, port);
    free(host);
    free(port);
    if (!ok) {
        pg_close(connection);
        ok = pg_open(connection, location, NULL, NULL);
    }
    bool several = ok && strchr(pool->url, ',');
    pthread_mutex_lock(&pool->lock);
    text_replace(&pool->host, several ? pq->host(connection->link) : NULL);
    text_replace(&pool->port, several ? pq->port(connection->link) : NULL);
    pthread_mutex_unlock(&pool->lock);
    if (ok)
        pthread_once(&once, plan_leave);
    return ok;
}

/* A frozen process may have more sessions in the lock's queue, which would each be silent in turn.
 */
static const char inquiry[] =
    "WITH blocking AS (SELECT * FROM pg_stat_activity"
    "  WHERE pid = ANY (pg_blocking_pids(CAST(?1 AS integer))) AND usename = session_user"
    "  AND application_name LIKE 'eoio %' AND application_name <> "
    "current_setting('application_name'))"
    " SELECT EXISTS (SELECT FROM pg_stat_activity"
    "  WHERE pid = ?1 AND wait_event_type IS DISTINCT FROM 'Client'),"
    " (SELECT count(pg_terminate_backend(pid)) FROM blocking WHERE application_name IN"
    "  (SELECT application_name FROM blocking WHERE wait_event_type = 'Client'"
    "   AND state_change < clock_timestamp() - interval '4 seconds'))";

static bool is_at_work(void *context, const struct pg_connection *connection)
{
    struct pg_pool *pool = context;
    struct pg_connection *probe = &pool->probe;
    struct timespec latest = in_ms(CLOCK_REALTIME, PROBE_QUEUE);
    PGresult *answer = NULL;
    if (!connection->pid || pthread_mutex_timedlock(&pool->probe_lock, &latest) != 0)
        return false;
    if (!probe->link || !pg_is_alive(probe)) {
        pg_close(probe);
        pg_pool_connect(pool, probe);
    }
    if (probe->started == connection->started)
        pg_send(probe,
                &(struct pg_statement){inquiry, &(struct parameter){'i', .number = connection->pid},
                                       .count = 1},
                (struct pg_taker){pg_keep, &answer});
    bool working = pg_await(probe) && answer && libpq_number(answer, 0, 0);
    if (!answer || probe->failure.kind)
        pg_close(probe);
    pthread_mutex_unlock(&pool->probe_lock);
    pq->clear(answer);
    return working;
}

/* A pooler that shares sessions out gives one that is idle to whoever starts a transaction next. */
static void try_pooler(struct pg_pool *pool, struct pg_connection *connection)
{
    struct pg_connection second = {.patience = CONNECT_PATIENCE};
    pg_pool_connect(pool, &second);
    pg_prove_own_session(connection);
    pg_send_text(&second, "BEGIN", (struct pg_taker){0});
    pg_prove_own_session(&second);
    if (second.shared)
        pg_fail_shared(connection);
    pg_prove_own_session(connection);
    pg_close(&second);
}

static bool open_member(struct pg_pool *pool, struct member *member, bool pooler_tried)
{
    struct pg_connection *connection = &member->connection;
    pg_close(connection);
    *connection = (struct pg_connection){
        .patience = CONNECT_PATIENCE, .is_at_work = is_at_work, .context = pool};
    if (pg_pool_connect(pool, connection) && connection->pooled && !pooler_tried)
        try_pooler(pool, connection);
    connection->patience = PATIENCE;
    return !connection->failure.kind;
}

static void wake_first(struct pg_pool *pool)
{
    if (pool->queue)
        pthread_cond_signal(&pool->queue->turn);
}

static void call_in(struct pg_pool *pool, struct member *member)
{
    struct member **at = &pool->lent;
    while (*at != member)
        at = &(*at)->next;
    *at = member->next;
    member->next = NULL;
    wake_first(pool);
}

struct application {
    int64_t began;
    uint64_t refusals; /* The pool's at that time. Any later one is its own as well. */
    bool patient;
};

enum verdict {
    VERDICT_WAIT,
    VERDICT_LEND,
    VERDICT_FAIL,
};

/* A server that takes no more connections still serves those that it has. */
static enum verdict judge(const struct pg_pool *pool, const struct application *request)
{
    int64_t now = world_ticks();
    int lent = 0;
    int lately = 0;
    int open = 0;
    for (const struct member *member = pool->lent; member; member = member->next, lent++) {
        lately += now - member->since < LONG_LOAN;
        open += member->open;
    }
    bool room = borrowed || (lately < PG_POOL_USUAL && lent < PG_POOL_MOST);
    bool refused = pool->refusals > request->refusals && pool->down_since;
    bool hope = open > borrowed ||
                (request->patient && now - pool->down_since < RESTART && !stop_requested());
    if (room && pool->idle)
        return VERDICT_LEND;
    if ((refused && !hope && !pool->idle) ||
        now - request->began > (refused ? PATIENCE : LONGEST_QUEUE))
        return VERDICT_FAIL;
    return room && (!refused || now - pool->refused_at >= RETRY) ? VERDICT_LEND : VERDICT_WAIT;
}

static enum verdict wait_in_queue(struct pg_pool *pool, const struct application *request)
{
    struct waiter self = {PTHREAD_COND_INITIALIZER, NULL};
    struct waiter **at = &pool->queue;
    while (*at && !borrowed)
        at = &(*at)->next;
    self.next = *at;
    *at = &self;
    enum verdict verdict = VERDICT_WAIT;
    while (pool->queue != &self || (verdict = judge(pool, request)) == VERDICT_WAIT) {
        struct timespec latest =
            in_ms(CLOCK_MONOTONIC, pool->queue == &self ? LOOK : LONGEST_QUEUE);
        pthread_cond_clockwait(&self.turn, &pool->lock, CLOCK_MONOTONIC, &latest);
    }
    pool->queue = self.next;
    if (verdict == VERDICT_LEND && pool->queue && pool->idle)
        crowded_until = world_ticks() + CROWD_LASTS;
    pthread_cond_destroy(&self.turn);
    wake_first(pool);
    return verdict;
}

/* Lets go of the lock while it connects. */
static struct member *lend(struct pg_pool *pool)
{
    struct member *member = pool->idle ? pool->idle : memory_new(1, sizeof *member);
    pool->idle = member->next;
    member->next = pool->lent;
    member->since = world_ticks();
    pool->lent = member;
    if (member->open && pg_is_alive(&member->connection))
        return member;
    bool pooler_tried = pool->pooler_tried;
    member->open = false;
    pthread_mutex_unlock(&pool->lock);
    bool open = open_member(pool, member, pooler_tried);
    pthread_mutex_lock(&pool->lock);
    if (open) {
        member->open = pool->pooler_tried = true;
        pool->down_since = 0;
        return member;
    }
    pool->refusals++;
    pool->refused_at = world_ticks();
    pool->down_since = pool->down_since ? pool->down_since : member->since;
    error_copy(&pool->refusal, &member->connection.failure);
    call_in(pool, member);
    dismiss(member);
    return NULL;
}

struct pg_connection *pg_pool_take(struct pg_pool *pool, bool patient, struct error *err)
{
    struct member *member = NULL;
    pthread_mutex_lock(&pool->lock);
    struct application request = {world_ticks(), pool->refusals, patient};
    while (!member && wait_in_queue(pool, &request) == VERDICT_LEND)
        member = lend(pool);
    if (member)
        borrowed++;
    else
        error_set(err, ERROR_STORE, "%s: %s", pool->url,
                  pool->refusals > request.refusals
                      ? pool->refusal.text
                      : "all of this process's connections have been in use for a minute");
    pthread_mutex_unlock(&pool->lock);
    return member ? &member->connection : NULL;
}

void pg_pool_give(struct pg_pool *pool, struct pg_connection *connection)
{
    struct member *member = (struct member *)connection;
    struct member *surplus = member;
    pg_disown(connection, NULL);
    borrowed--;
    pthread_mutex_lock(&pool->lock);
    call_in(pool, member);
    if (!connection->failure.kind && !connection->bloated) {
        member->since = world_ticks();
        member->next = pool->idle;
        pool->idle = member;
        struct member **at = &member->next;
        for (int kept = 1;
             *at && kept < PG_POOL_USUAL && member->since - (*at)->since < LONGEST_IDLE; kept++)
            at = &(*at)->next;
        surplus = *at;
        *at = NULL;
    }
    pthread_mutex_unlock(&pool->lock);
    dismiss(surplus);
}

bool pg_pool_any_crowded(void)
{
    return world_ticks() < crowded_until;
}

bool pg_pool_add_waste(struct pg_pool *pool, uint64_t bytes, uint64_t enough)
{
    pthread_mutex_lock(&pool->lock);
    bool much = (pool->waste += bytes) >= enough;
    if (much)
        pool->waste = 0;
    pthread_mutex_unlock(&pool->lock);
    return much;
}

uint64_t pg_pool_room(struct pg_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    uint64_t room = world_ticks() < pool->short_until ? pool->room : UINT64_MAX;
    pthread_mutex_unlock(&pool->lock);
    return room;
}

void pg_pool_limit_room(struct pg_pool *pool, uint64_t room)
{
    pthread_mutex_lock(&pool->lock);
    int64_t now = world_ticks();
    if (!pool->short_until || now - pool->short_until > LONGEST_SHORTAGE)
        pool->short_since = now;
    pool->room = now < pool->short_until ? MIN(room, pool->room) : room;
    pool->short_until = now + MAX(LEAST_SHORTAGE, MIN(now - pool->short_since, LONGEST_SHORTAGE));
    pthread_mutex_unlock(&pool->lock);
}
