#include "eoio/store/store.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/store/handle.h"
#include "eoio/store/home.h"
#include "eoio/store/lease_lock.h"
#include "eoio/store/marks.h"
#include "eoio/store/neighbours.h"
#include "eoio/store/pg_job.h"
#include "eoio/store/store_engine.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_LANES_KEPT = 1024
};

static struct store *store_new(struct location location, const char *job)
{
    struct store *store = memory_new(1, sizeof *store);
    store->engine = location_is_url(location.state) ? &pg_store : &sqlite_store;
    store->folder = text_copy(location.state);
    store->password =
        (struct secret){text_copy(location.password.file), text_copy(location.password.env)};
    store->job = text_copy(job);
    store->target = MAIN_TARGET;
    store->run_lock = -1;
    store->neighbours = neighbours_new();
    return store;
}

struct location store_location(const struct store *store)
{
    return (struct location){store->folder, store->password};
}

bool store_is_shared(const struct store *store)
{
    return store->engine == &pg_store;
}

char *store_new_id(const struct world *world)
{
    return text_format("%012" PRIx64, world->random(world) >> 16);
}

static struct store *open_store(struct store *store, const struct world *world, bool *created,
                                struct error *err)
{
    if (store->engine->open(store, world, created, err))
        return store;
    store_close(store);
    return NULL;
}

struct store *store_open(struct location location, const char *job, struct error *err)
{
    bool created = false;
    return open_store(store_new(location, job), NULL, &created, err);
}

struct store *store_open_backup(struct location location, const char *job, struct error *err)
{
    struct store *store = store_new(location, job);
    bool created = false;
    store->as_it_is = true;
    return open_store(store, NULL, &created, err);
}

bool store_awaits_migration(const struct store *store)
{
    return store->outdated;
}

struct store *store_create(struct location location, const char *job, const struct world *world,
                           bool *created, struct error *err)
{
    return open_store(store_new(location, job), world, created, err);
}

struct store *store_another(const struct store *store)
{
    struct store *other = store_new(store_location(store), store->job);
    other->pg_job = pg_job_share(store->pg_job);
    other->id = text_copy(store->id);
    other->target = store->target;
    other->target_name = text_copy(store->target_name);
    other->epoch = store->epoch;
    other->lease = store->lease;
    return other;
}

static void forget(struct transaction *transaction)
{
    lanes_forget(transaction);
    for (size_t i = 0; i < MARK_COUNT; i++)
        free(transaction->marks[i].text);
    free(transaction->last_line);
    table_free(&transaction->free_places, NULL);
    rows_free(&transaction->released);
    *transaction = (struct transaction){0};
}

static void keep_for_next(struct store *store)
{
    forget(&store->last);
    store->last = store->transaction;
    store->transaction = (struct transaction){0};
    store->last_version = db_version(&store->keys);
    table_free(&store->last.free_places, NULL);
    if (store->last.lane_count > MOST_LANES_KEPT)
        lanes_forget(&store->last);
}

/* What it will have to read anew is asked for along with the lock. */
static void start_from_last(struct store *store)
{
    struct db *db = &store->keys;
    bool stale = db_may_differ(db, store->last.has_marks ? store->last_version : UINT64_MAX);
    struct query *marks = stale ? marks_ask(store) : NULL;
    struct query *log_end = stale ? journal_ask_end(store) : NULL;
    forget(&store->transaction);
    if (db_version(db) != store->last_version || store_failed(store))
        forget(&store->last);
    store->transaction = store->last;
    store->last = (struct transaction){0};
    store->transaction.open = true;
    if (stale) {
        marks_take(store, marks);
        journal_take_end(store, log_end);
    }
}

void store_rest(struct store *store)
{
    forget(&store->last);
    neighbours_forget(store->neighbours);
    pg_job_rest(store->pg_job);
    db_close(&store->payloads);
    db_close(&store->keys);
}

struct db *store_connect(struct store *store, struct db *db)
{
    struct error error = {0};
    bool created = false;
    if (!db->engine && !db->failure.kind && !store->engine->open(store, NULL, &created, &error)) {
        store_rest(store);
        error.kind = ERROR_STORE;
        db->failure = error;
    }
    return db;
}

bool store_has_news(struct store *store, uint64_t *seen)
{
    return store->engine->has_news(store, seen);
}

void store_hear_own_news(const struct store *store, uint64_t *seen)
{
    *seen = store->keys.news;
}

void store_select_target(struct store *store, const char *name)
{
    if (text_equal(name, store->target_name) && store->target)
        return;
    lanes_flush(store);
    marks_flush(store);
    lanes_forget(&store->transaction);
    table_free(&store->transaction.free_places, NULL);
    forget(&store->last);
    store->transaction.has_marks = false;
    text_replace(&store->target_name, name);
    store->target = MAIN_TARGET;
    if (!name)
        return;
    struct db *db = &store->keys;
    store->target = db_number(db, "SELECT id FROM targets WHERE name = ?", "t", name);
    if (!store->target && db->writing)
        store->target = db_number(
            db, "INSERT INTO targets SELECT max(id) + 1, ? FROM targets RETURNING id", "t", name);
}

struct texts store_further_targets(struct store *store)
{
    return row_names(&store->keys,
                     db_query(&store->keys, "SELECT name FROM targets WHERE id <> ? ORDER BY id",
                              "n", MAIN_TARGET));
}

void store_close(struct store *store)
{
    if (!store)
        return;
    forget(&store->transaction);
    store_rest(store);
    lease_lock_close(store);
    pg_job_leave(store->pg_job);
    neighbours_free(store->neighbours);
    free(store->doomed);
    free(store->target_name);
    free(store->id);
    free(store->job);
    free(store->password.file);
    free(store->password.env);
    free(store->folder);
    free(store);
}

const char *store_id(const struct store *store)
{
    return store->id;
}

void store_begin(struct store *store)
{
    db_begin(store_connect(store, &store->keys));
    start_from_last(store);
    lease_lock_check(store);
}

void store_view(struct store *store)
{
    db_view(store_connect(store, &store->keys));
    store->transaction.open = true;
}

static bool finish(struct store *store, bool commit, struct error *err)
{
    bool writing = store->keys.writing;
    if (commit) {
        queue_flush(store);
        lanes_flush(store);
        marks_flush(store);
    }
    store->keys.of_run = store->epoch != 0;
    bool ok = db_end(&store->keys, commit, err);
    if (ok && commit && writing)
        keep_for_next(store);
    else
        forget(&store->transaction);
    if (ok && commit)
        store->doomed_committed = store->doomed_count;
    store->doomed_count = store->doomed_committed;
    if (ok && commit && writing)
        lease_lock_committed(store);
    return ok;
}

bool store_end(struct store *store, struct error *err)
{
    return finish(store, true, err);
}

bool store_abandon(struct store *store, struct error *err)
{
    return finish(store, false, err);
}

bool store_failed(const struct store *store)
{
    return store->keys.failure.kind != ERROR_NONE;
}

void store_doom(struct store *store, int64_t id, uint64_t size)
{
    store->doomed = memory_grow(store->doomed, store->doomed_count, sizeof *store->doomed);
    store->doomed[store->doomed_count++] = id;
    store->doomed_bytes += size;
}

bool store_has_moved(struct store *store)
{
    char *known = mark_text(store, MARK_PLACE);
    char *place = store->engine->place(store);
    bool moved = known && !text_equal(known, place);
    free(place);
    free(known);
    return moved;
}

void store_settle_in(struct store *store)
{
    char *place = store->engine->place(store);
    mark_set_text(store, MARK_PLACE, place);
    free(place);
}
