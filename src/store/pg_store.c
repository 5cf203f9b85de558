#include "eoio/store/store_engine.h"

#include "eoio/store/pg_db.h"
#include "eoio/store/pg_news.h"
#include "eoio/store/pg_schema.h"

#include <stdlib.h>

static bool find_job(struct store *store, struct db *db, struct pg_pool *pool)
{
    struct query *query =
        db_query(db, "SELECT id, store, version FROM jobs WHERE name = ?", "t", store->job);
    if (!db_row(db, query))
        return false;
    store->id = text_copy(query_text(query, 1));
    store->pg_job = pg_job_new(pool, query_number(query, 0), store->job, store->id);
    pg_news_raise(store->pg_job->latest, query_number(query, 2));
    db_done(query);
    return true;
}

/* One statement, so of two processes one makes all of it, and the other nothing. */
static bool make_job(const struct store *store, struct db *db, const struct world *world)
{
    char *id = store_new_id(world);
    bool made = db_number(
        db,
        "WITH new AS (INSERT INTO jobs (name, store) VALUES (?, ?)"
        "  ON CONFLICT DO NOTHING RETURNING id),"
        " counted AS (INSERT INTO all_counters (next_id, version, job) SELECT 1, 1, id FROM new)"
        " INSERT INTO all_targets (id, name, job) SELECT ?, '', id FROM new RETURNING job",
        "ttn", store->job, id, MAIN_TARGET);
    free(id);
    return made;
}

static bool enter_job(struct store *store, const struct world *world, bool *created,
                      struct error *err)
{
    struct pg_pool *pool = pg_pool_join(store_location(store), err);
    if (!pool)
        return false;
    struct db db;
    pg_db_open_pool(&db, pool);
    bool ok = pg_schema_enter(&db, world != NULL, err);
    if (ok && !find_job(store, &db, pool) && world) {
        *created = make_job(store, &db, world);
        find_job(store, &db, pool);
    }
    ok = ok && db_report(&db, err) &&
         (store->pg_job || error_set(err, ERROR_NOT_FOUND, "there is no store of job %s in %s yet",
                                     store->job, store->folder));
    db_close(&db);
    pg_pool_leave(pool);
    return ok;
}

static bool open_job(struct store *store, const struct world *world, bool *created,
                     struct error *err)
{
    *created = false;
    if (!store->pg_job && !enter_job(store, world, created, err))
        return false;
    pg_db_open(&store->keys, store->pg_job, PG_KEYS);
    pg_db_open(&store->payloads, store->pg_job, PG_PAYLOADS);
    return true;
}

static bool has_news(struct store *store, uint64_t *seen)
{
    uint64_t before = *seen;
    pg_news_listen(pg_pool_news(store->pg_job->pool));
    *seen = (uint64_t)*store->pg_job->latest + 1;
    return *seen != before;
}

/* The cluster, its timeline, the database and the table: another server, a promotion, a copied
 * database and a restored dump each change one. A restart changes none. */
static char *find_place(struct store *store)
{
    return db_text(
        store_connect(store, &store->keys),
        "SELECT concat_ws(' ', system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8),"
        " (SELECT oid FROM pg_database WHERE datname = current_database()),"
        " CAST(to_regclass('jobs') AS oid)) FROM pg_control_system()",
        "");
}

/* A vacuum lets any job reuse the room. Only a rewrite gives it back to the disk, and that stops
 * all jobs of the database while it lasts; so it is done if it is short, and nobody is in its way.
 */
static bool shrink_log(struct store *store, struct error *err)
{
    struct db db;
    pg_db_open_pool(&db, store->pg_job->pool);
    db_number(&db, "VACUUM (ANALYZE) eoio.all_journal", "");
    if (db_number(&db,
                  "SELECT 1 FROM pg_class WHERE oid = to_regclass('eoio.all_journal')"
                  " AND reltuples < 200000",
                  ""))
        db_number(&db, "VACUUM (FULL, SKIP_LOCKED) eoio.all_journal", "");
    bool ok = db_report(&db, err);
    db_close(&db);
    return ok;
}

const struct store_engine pg_store = {
    .open = open_job,
    .has_news = has_news,
    .place = find_place,
    .shrink_log = shrink_log,
    .chunks = &pg_chunks,
};
