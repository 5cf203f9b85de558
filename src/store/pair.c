#include "eoio/store/store_engine.h"

#include "eoio/base/text.h"
#include "eoio/store/home.h"
#include "eoio/store/journal.h"
#include "eoio/store/queue.h"
#include "eoio/store/sqlite_db.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>

enum {
    READERS_PATIENCE = 250
};

/* `journal` is the length of the audit log when this file was last written. */
static const char payloads_tables[] =
    "CREATE TABLE identity (store TEXT NOT NULL, next_id INTEGER NOT NULL,"
    "  journal INTEGER NOT NULL);"
    "CREATE TABLE chunks (entry INTEGER NOT NULL, start INTEGER NOT NULL, bytes BLOB NOT NULL);"
    "CREATE UNIQUE INDEX chunks_place ON chunks (entry, start);"
    "PRAGMA user_version = 1;";

/* What one file says of itself. Its id is NULL if it is missing or blank. */
struct half {
    char *id;
    char *job;
    int64_t format;
    int64_t journal;
    int64_t next_id;
};

static bool is_formatted(struct db *db, struct half *half)
{
    int64_t format = half->format = db_number(db, "PRAGMA user_version", "");
    if (format > STORE_FORMAT)
        error_set(&db->failure, ERROR_STORE,
                  "%s has format %" PRId64 ", which is newer than this eoio reads (%d)", db->path,
                  format, STORE_FORMAT);
    return format > 0;
}

static void tune(struct db *db)
{
    db_script(db,
              "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY");
}

static bool read_payloads(struct store *store, bool create, struct half *half, struct error *err)
{
    struct db *db = &store->payloads;
    if (!db_open(db, store->folder, "payloads.db", create, err))
        return err->kind == ERROR_NOT_FOUND;
    db_lock(db, LOCK_SH);
    tune(db);
    /* A rollback journal holds only old pages, so a new payload is written once, not twice. */
    db_script(db, "PRAGMA journal_mode = TRUNCATE");
    if (is_formatted(db, half)) {
        half->id = db_text(db, "SELECT store FROM identity", "");
        half->journal = db_number(db, "SELECT journal FROM identity", "");
        half->next_id = db_number(db, "SELECT next_id FROM identity", "");
    }
    db_unlock(db);
    return db_report(db, err);
}

/* Leaves the keys locked, so that the pair is seen at one moment and made by one process. */
static bool read_keys(struct store *store, bool create, struct half *half, struct error *err)
{
    struct db *db = &store->keys;
    if (!db_open(db, store->folder, "keys.db", create, err))
        return err->kind == ERROR_NOT_FOUND;
    db_lock(db, LOCK_EX);
    tune(db);
    if (is_formatted(db, half)) {
        half->id = db_text(db, "SELECT store FROM identity", "");
        half->job = db_text(db, "SELECT job FROM identity", "");
        half->journal = journal_length(store);
        half->next_id =
            db_number(db, "SELECT max(seq) FROM sqlite_sequence WHERE name <> 'outbox'", "") + 1;
    }
    return db_report(db, err);
}

static bool read_pair(struct store *store, bool create, struct half pair[2], struct error *err)
{
    for (size_t i = 0; i < 2; i++) {
        free(pair[i].id);
        free(pair[i].job);
        pair[i] = (struct half){0};
    }
    db_close(&store->payloads);
    db_close(&store->keys);
    if (!read_keys(store, create, &pair[0], err) || !read_payloads(store, create, &pair[1], err))
        return false;
    error_clear(err);
    return true;
}

/* Creation writes the payloads' half first, so a crash may leave that one alone and unused. */
static bool is_unborn(const struct half pair[2])
{
    return !pair[0].id && pair[1].journal == 0 && pair[1].next_id <= 1;
}

static bool make_pair(struct store *store, const char *job, const struct world *world,
                      const char *begun, struct error *err)
{
    struct db *db = &store->payloads;
    store->id = begun ? text_copy(begun) : store_new_id(world);
    db_lock(db, LOCK_EX);
    if (!begun)
        /* The cache keeps its number of pages when they grow, unless its size is said again. */
        db_script(db, "PRAGMA page_size = 65536; PRAGMA cache_size = -2000;"
                      "PRAGMA auto_vacuum = INCREMENTAL");
    db_begin(db);
    /* What a killed run began may be visible but not yet on disk. Any write syncs it too. */
    db_script(db, begun ? "PRAGMA user_version = 1" : payloads_tables);
    if (!begun)
        db_run(db, "INSERT INTO identity VALUES (?, 1, 0)", "t", store->id);
    if (!db_end(db, true, err))
        return false;
    db = &store->keys;
    db_script(db, "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL");
    db_begin(db);
    schema_create(db);
    db_run(db, "INSERT INTO identity VALUES (?, ?)", "tt", store->id, job);
    return db_end(db, true, err);
}

static const char *mismatch(const struct half pair[2])
{
    if (!pair[0].id)
        return "keys.db is missing or empty, but payloads.db has been in use";
    if (!pair[1].id)
        return "payloads.db is missing or empty";
    if (!text_equal(pair[0].id, pair[1].id))
        return "keys.db and payloads.db belong to different stores";
    if (pair[0].journal < pair[1].journal)
        return "keys.db is older than payloads.db";
    if (pair[0].next_id > pair[1].next_id)
        return "payloads.db is older than keys.db";
    return NULL;
}

static bool accept_pair(struct store *store, const char *job, const struct half pair[2],
                        struct error *err)
{
    if (is_unborn(pair))
        return error_set(err, ERROR_NOT_FOUND, "there is no store in %s yet", store->folder);
    const char *problem = mismatch(pair);
    if (problem)
        return error_set(
            err, ERROR_STORE,
            "%s: %s. Nothing was touched: put the right file back, or restore a backup",
            store->folder, problem);
    if (!text_equal(pair[0].job, job))
        return error_set(err, ERROR_STORE, "%s is the store of job %s, not of %s", store->folder,
                         pair[0].job, job);
    if (store->id && !text_equal(store->id, pair[0].id))
        return error_set(err, ERROR_STORE, "%s has been replaced by another store", store->folder);
    if (!store->id)
        store->id = text_copy(pair[0].id);
    return true;
}

/* One transaction, so a kill leaves the old format or the new. A run of an earlier release would
 * find its tables gone. The run lock is only looked at, since a run of this release that waits for
 * the migration takes it at once. */
static bool migrate(struct store *store, int64_t format, struct error *err)
{
    if (home_is_locked(store->folder))
        return error_set(err, ERROR_BUSY,
                         "an earlier release of eoio is running this job. Stop it, and this one "
                         "will bring its store up to date");
    db_begin(&store->keys);
    schema_migrate(&store->keys, format);
    return db_end(&store->keys, true, err);
}

/* Opens both databases, proves that they belong together, and migrates them. */
static bool open_pair(struct store *store, const struct world *world, bool *created,
                      struct error *err)
{
    const char *job = store->job;
    struct half pair[2] = {{0}};
    bool ok = (store->id || home_enter(store->folder, world != NULL, err)) &&
              read_pair(store, false, pair, err);
    if (ok && world && is_unborn(pair))
        ok = read_pair(store, true, pair, err);
    *created = ok && world && is_unborn(pair);
    if (ok)
        ok = *created ? make_pair(store, job, world, pair[1].id, err)
                      : accept_pair(store, job, pair, err);
    bool outdated = ok && !*created && pair[0].format < STORE_FORMAT;
    store->outdated = outdated && store->as_it_is;
    if (outdated && !store->as_it_is)
        ok = migrate(store, pair[0].format, err);
    db_unlock(&store->keys);
    if (ok) {
        db_script(&store->keys, "PRAGMA journal_size_limit = 8388608; PRAGMA foreign_keys = ON");
        ok = db_report(&store->keys, err);
    }
    free(pair[0].id);
    free(pair[0].job);
    free(pair[1].id);
    return ok;
}

static bool has_news(struct store *store, uint64_t *seen)
{
    return db_has_news(&store->keys, store->folder, "keys.db", seen);
}

static char *find_place(struct store *store)
{
    return home_place(store->folder);
}

/* In steps, between which a run commits and the write-ahead log starts over. */
static bool shrink_log(struct store *store, struct error *err)
{
    struct db *db = store_connect(store, &store->keys);
    if (!db_report(db, err))
        return false;
    int64_t former = INT64_MAX;
    for (int64_t left; (left = db_number(db, "PRAGMA freelist_count", "")) < former;
         former = left) {
        db_lock(db, LOCK_EX);
        db_script(db, "PRAGMA incremental_vacuum(2000)");
        db_unlock(db);
    }
    db_lock(db, LOCK_EX);
    /* A reader that stays is not waited for: the next checkpoint shrinks the file too. */
    int64_t patience = db_number(db, "PRAGMA busy_timeout", "");
    sqlite3_busy_timeout(db->sqlite, READERS_PATIENCE);
    db_script(db, "PRAGMA wal_checkpoint(TRUNCATE)");
    sqlite3_busy_timeout(db->sqlite, (int)patience);
    db_unlock(db);
    return db_report(db, err);
}

const struct store_engine sqlite_store = {
    .open = open_pair,
    .has_news = has_news,
    .place = find_place,
    .shrink_log = shrink_log,
    .chunks = &sqlite_chunks,
};
