#include "eoio/store/sqlite_db.h"

#include "eoio/base/file.h"
#include "eoio/store/db_engine.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* eoio's own connections queue on the OS lock; this is for other programs that look in. */
    BUSY_TIMEOUT = 60000,
};

static const char *remedy(int code)
{
    switch (code) {
    case SQLITE_FULL:
        return ". Nothing is lost: make room on that disk, and run again";
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return ". It is damaged: restore a backup";
    default:
        return "";
    }
}

void db_fail(struct db *db)
{
    if (db->failure.kind)
        return;
    int code = sqlite3_errcode(db->sqlite) & 0xff;
    int number = sqlite3_system_errno(db->sqlite);
    bool system = number && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN);
    error_set(&db->failure, ERROR_STORE, "%s: %s%s%s%s", db->path, sqlite3_errmsg(db->sqlite),
              system ? ": " : "", system ? strerror(number) : "",
              remedy(system && number == ENOSPC ? SQLITE_FULL : code));
}

void db_lock(struct db *db, int how)
{
    db->locked = db->path && TEMP_FAILURE_RETRY(flock(db->lock, how)) == 0;
    if (!db->locked && !db->failure.kind)
        error_set(&db->failure, ERROR_STORE, "cannot lock %s: %s", db->path, strerror(errno));
}

void db_unlock(struct db *db)
{
    if (db->locked)
        flock(db->lock, LOCK_UN);
    db->locked = false;
}

static void begin(struct db *db, bool writing)
{
    if (writing)
        db_lock(db, LOCK_EX);
    db_run(db, writing ? "BEGIN IMMEDIATE" : "BEGIN", "");
    db->changes = db->sqlite ? sqlite3_total_changes64(db->sqlite) : 0;
}

static uint64_t data_version(struct db *db)
{
    unsigned version = 0;
    sqlite3_file_control(db->sqlite, "main", SQLITE_FCNTL_DATA_VERSION, &version);
    return version;
}

/* The lock file holds a count, which is odd from before a commit until after it. So one that a
 * killed process leaves odd hides nothing. 1 stands in for a count that cannot be read. */
static uint64_t read_count(int lock)
{
    uint64_t count = 0;
    return pread(lock, &count, sizeof count, 0) == sizeof count ? count : 1;
}

static bool write_count(int lock, uint64_t count)
{
    return pwrite(lock, &count, sizeof count, 0) == sizeof count;
}

static void commit_with_news(struct db *db)
{
    bool writing = db->locked && !db->failure.kind;
    uint64_t count = writing ? read_count(db->lock) : 1;
    bool changed = writing && sqlite3_total_changes64(db->sqlite) != db->changes &&
                   write_count(db->lock, count | 1);
    db_run(db, "COMMIT", "");
    db->news = changed && write_count(db->lock, (count | 1) + 1) ? (count | 1) + 1 : count;
}

bool db_has_news(const struct db *db, const char *folder, const char *name, uint64_t *seen)
{
    char *path = db->path ? NULL : text_format("%s/%s.lock", folder, name);
    int lock = path ? open(path, O_RDONLY | O_CLOEXEC) : db->lock;
    uint64_t count = read_count(lock);
    if (path && lock >= 0)
        close(lock);
    free(path);
    bool news = count != *seen || count % 2;
    *seen = count;
    return news;
}

static void end(struct db *db, bool commit)
{
    if (commit)
        commit_with_news(db);
    if (db->sqlite && !sqlite3_get_autocommit(db->sqlite))
        sqlite3_exec(db->sqlite, "ROLLBACK", NULL, NULL, NULL);
    db_unlock(db);
}

static void script(struct db *db, const char *sql)
{
    if (sqlite3_exec(db->sqlite, sql, NULL, NULL, NULL) != SQLITE_OK)
        db_fail(db);
}

static int bind(sqlite3_stmt *compiled, int index, const struct parameter *parameter)
{
    switch (parameter->type) {
    case 'i':
        return sqlite3_bind_int64(compiled, index, parameter->number);
    case 'r':
        return rows_bind(compiled, index, parameter->bytes);
    case 't':
        return sqlite3_bind_text(compiled, index, parameter->bytes, -1, SQLITE_TRANSIENT);
    default:
        return sqlite3_bind_blob64(compiled, index, parameter->bytes, parameter->size,
                                   SQLITE_STATIC);
    }
}

static void start(struct query *query, const struct parameter *parameters, size_t count)
{
    sqlite3_stmt *compiled = query->state;
    int result = compiled ? SQLITE_OK
                          : sqlite3_prepare_v3(query->db->sqlite, query->request.sql, -1,
                                               SQLITE_PREPARE_PERSISTENT, &compiled, NULL);
    query->state = compiled;
    for (size_t i = 0; i < count && result == SQLITE_OK; i++)
        result = bind(compiled, (int)i + 1, &parameters[i]);
    if (result != SQLITE_OK)
        db_fail(query->db);
}

static bool step(struct query *query)
{
    int result = sqlite3_step(query->state);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        db_fail(query->db);
    return result == SQLITE_ROW;
}

static void leave(struct query *query)
{
    struct db *db = query->db;
    const struct request *request = &query->request;
    while (db_row(db, query))
        if (request->visit)
            request->visit(request->context, query);
    if (request->exact && (size_t)sqlite3_changes(db->sqlite) != request->exact)
        db_fail_stale(db);
}

static void finish(struct query *query)
{
    sqlite3_reset(query->state);
}

static int64_t read_number(struct query *query, int column)
{
    return sqlite3_column_int64(query->state, column);
}

static const char *read_bytes(struct query *query, int column, size_t *size)
{
    const void *bytes = sqlite3_column_text(query->state, column);
    if (size)
        *size = (size_t)sqlite3_column_bytes(query->state, column);
    return bytes;
}

static void free_query(struct query *query)
{
    sqlite3_finalize(query->state);
}

static void close_file(struct db *db)
{
    if (db->lock < 0)
        return;
    /* Closing may checkpoint, and before SQLite 3.51.3 that must not meet another's write. */
    db_lock(db, LOCK_EX);
    sqlite3_close(db->sqlite);
    db_unlock(db);
    close(db->lock);
}

static const struct db_engine engine = {
    .begin = begin,
    .end = end,
    .version = data_version,
    .script = script,
    .start = start,
    .step = step,
    .leave = leave,
    .finish = finish,
    .number = read_number,
    .bytes = read_bytes,
    .free_query = free_query,
    .close = close_file,
};

static bool open_lock(struct db *db, struct error *err)
{
    char *path = text_format("%s.lock", db->path);
    db->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (db->lock < 0) {
        error_system(err, errno, "cannot open %s", path);
        err->kind = ERROR_STORE;
    }
    free(path);
    return db->lock >= 0;
}

/* Its statistics on memory take a lock for each allocation, in which the workers would meet. */
static void configure(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

bool db_open(struct db *db, const char *folder, const char *name, bool create, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure);
    *db = (struct db){.engine = &engine, .path = file_join(folder, name), .lock = -1};
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    int exists = 0;
    if (vfs->xAccess(vfs, db->path, SQLITE_ACCESS_EXISTS, &exists) != SQLITE_OK)
        return error_set(err, ERROR_STORE, "cannot look for %s", db->path);
    if (!exists && !create)
        return error_set(err, ERROR_NOT_FOUND, "%s is missing", db->path);
    if (!open_lock(db, err))
        return false;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (create ? SQLITE_OPEN_CREATE : 0);
    if (sqlite3_open_v2(db->path, &db->sqlite, flags, NULL) != SQLITE_OK ||
        rows_install(db->sqlite) != SQLITE_OK)
        db_fail(db);
    else
        sqlite3_busy_timeout(db->sqlite, BUSY_TIMEOUT);
    /* The folder is private already; this keeps a copied file so. Its journals inherit the mode. */
    if (!exists)
        chmod(db->path, 0600);
    return db_report(db, err);
}
