#include "eoio/store/pg_db.h"

#include "eoio/base/memory.h"
#include "eoio/store/pg_schema.h"

#include <stdlib.h>

enum {
    ALONE_PATIENCE = 3000,
    MOST_AWAITED = 128,
    FIRST_FETCH = 128,
    LATER_FETCH = 2048,
};

struct pg_session {
    struct pg_pool *pool;
    struct pg_job *job; /* May be NULL. */
    enum pg_part part;
    struct pg_connection *own; /* NULL for one that borrows. */

    bool in_transaction;
    struct pg_connection *connection; /* From the transaction's first statement. */
    bool has_version;
    bool may_have_written;
    bool ran_full;
    uint64_t cursors; /* A bit for each name in use. */
    int64_t version;
    int64_t next_version; /* That of its commit, if it changes anything. */
};

/* A query's state. */
struct answer {
    PGresult *result; /* NULL until it has come. */
    int row;
    bool left;
    int cursor;  /* Its number, ... */
    int fetched; /* ... and how many rows were asked of it; 0 without one. */
};

static const struct pg_taker nobody = {0};

static void keep_failure(struct db *db)
{
    const struct pg_connection *connection = db->session->connection;
    db->session->ran_full = text_equal(connection->state, PG_DISK_FULL);
    if (text_equal(connection->state, PG_STALE))
        db_fail_stale(db);
    else if (connection->failure.kind && !db->failure.kind)
        error_set(&db->failure, ERROR_STORE, "%s: %s", db->path, connection->failure.text);
}

static bool await(struct db *db)
{
    pg_await(db->session->connection);
    keep_failure(db);
    return !db->failure.kind;
}

static void send_own(struct db *db, const char *sql, int64_t number, struct pg_taker taker)
{
    pg_send(db->session->connection,
            &(struct pg_statement){sql, &(struct parameter){'i', .number = number}, .count = 1},
            taker);
}

static void take_state(void *context, PGresult *result)
{
    struct db *db = context;
    struct pg_session *session = db->session;
    struct pg_job *job = session->job;
    bool there = pq->ntuples(result) && text_equal(libpq_text(result, 0, 0), job->name) &&
                 text_equal(libpq_text(result, 0, 1), job->store);
    session->has_version = true;
    session->version = there ? libpq_number(result, 0, 2) : 0;
    if (!there)
        error_set(&db->failure, ERROR_STORE,
                  "%s: the store of job %s has been removed, or replaced by another store",
                  db->path, job->name);
    else if (libpq_number(result, 0, 4) != session->connection->pid)
        pg_fail_shared(session->connection);
    else if (pg_schema_is_readable(db, libpq_number(result, 0, 5)) &&
             !pg_job_meet(job, session->connection->started,
                          (const int64_t[]){session->version, libpq_number(result, 0, 3)}) &&
             db->writing)
        error_set(&db->failure, ERROR_STORE,
                  "%s: the server has restarted or changed, and job %s is not as this process left "
                  "it. Nothing more was written",
                  db->path, job->name);
    pq->clear(result);
}

#define SET_JOB "SELECT set_config('eoio.job', CAST(?1 AS text), true)"

/* The state is a statement of its own, so that it is read after the lock was got. */
static void name_job(struct db *db)
{
    struct pg_session *session = db->session;
    bool keys = session->part == PG_KEYS;
    bool stranger = db->writing && session->connection->started != session->job->server;
    send_own(db,
             !db->writing ? SET_JOB
             : keys ? SET_JOB ", set_config('idle_in_transaction_session_timeout', '1min', true),"
                              " pg_advisory_xact_lock(" PG_LOCKS ", CAST(?1 AS integer))"
                    : SET_JOB ", set_config('idle_in_transaction_session_timeout', '1min', true)",
             session->job->id, nobody);
    if (session->in_transaction && (keys || stranger))
        send_own(db,
                 "SELECT name, store, version, (SELECT version FROM counters), pg_backend_pid(),"
                 " (SELECT number FROM format) FROM jobs WHERE id = ?",
                 session->job->id, (struct pg_taker){take_state, db});
    if (stranger)
        await(db);
}

static struct pg_connection *wake_own(struct pg_session *session)
{
    if (!session->own->link || !pg_is_alive(session->own)) {
        pg_close(session->own);
        pg_pool_connect(session->pool, session->own);
    }
    return session->own;
}

/* Before each statement. */
static bool enter(struct db *db)
{
    struct pg_session *session = db->session;
    if (!session->connection) {
        bool patient = session->job && session->job->has_written;
        session->connection =
            session->own ? wake_own(session) : pg_pool_take(session->pool, patient, &db->failure);
        if (!session->connection)
            return false;
        if (session->in_transaction)
            pg_send(session->connection,
                    &(struct pg_statement){
                        .sql = db->writing ? "BEGIN"
                                           : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"},
                    nobody);
        if (session->job)
            name_job(db);
    }
    keep_failure(db);
    return !db->failure.kind;
}

static void give_back(struct pg_session *session)
{
    if (session->own)
        pg_disown(session->own, NULL);
    else if (session->connection)
        pg_pool_give(session->pool, session->connection);
    session->connection = NULL;
}

/* After each statement. */
static void move_on(struct db *db)
{
    struct pg_session *session = db->session;
    if (session->connection &&
        (!session->in_transaction || session->connection->awaited_count > MOST_AWAITED))
        await(db);
    if (!session->in_transaction)
        give_back(session);
}

static void begin(struct db *db, bool writing)
{
    (void)writing;
    db->session->in_transaction = true;
    db->session->has_version = db->session->may_have_written = db->session->ran_full = false;
    db->session->next_version = 0;
}

static uint64_t version(struct db *db)
{
    struct pg_session *session = db->session;
    if (session->in_transaction && !session->has_version && enter(db))
        await(db);
    return (uint64_t)session->version;
}

static bool may_differ(struct db *db, uint64_t known)
{
    return (uint64_t)*db->session->job->latest != known;
}

static void take_next_version(void *session, PGresult *result)
{
    if (pq->ntuples(result))
        ((struct pg_session *)session)->next_version = libpq_number(result, 0, 0);
    pq->clear(result);
}

/* A transaction that has changed nothing has no id, and so costs no sync and is no news. */
#define RAISE_VERSION                                                                              \
    " SET version = greatest(version + 1, CAST(extract(epoch FROM clock_timestamp()) * 1000000 "   \
    "AS bigint))"                                                                                  \
    " WHERE pg_current_xact_id_if_assigned() IS NOT NULL"

static void commit_changes(struct db *db)
{
    struct pg_session *session = db->session;
    struct pg_connection *connection = session->connection;
    /* The state may stand in the way, and only this side can tell. */
    if (session->job && session->part == PG_KEYS && !session->has_version && !await(db))
        return;
    if (session->job)
        send_own(db,
                 session->part == PG_PAYLOADS
                     ? "UPDATE counters" RAISE_VERSION " RETURNING version"
                     : "UPDATE jobs" RAISE_VERSION " AND id = this_job() RETURNING version,"
                       " CASE WHEN ? = 0 THEN pg_notify('eoio', id || ' ' || version) END",
                 db->of_run, (struct pg_taker){take_next_version, session});
    pg_send(connection, &(struct pg_statement){.sql = "COMMIT"}, nobody);
    if (!await(db) && (!connection->state[0] || text_starts(connection->state, "57"))) {
        char *words = text_copy(db->failure.text);
        error_set(&db->failure, ERROR_STORE, "%s. The last change may or may not have been stored",
                  words);
        free(words);
    } else if (!db->failure.kind && session->next_version) {
        session->version = session->next_version;
        pg_job_note_commit(session->job, session->part, session->version);
    }
}

/* Where nothing was written, nothing depends on the answer, and the next borrower reads it. */
static void end(struct db *db, bool commit)
{
    struct pg_session *session = db->session;
    bool lasting = session->connection && db->writing && session->may_have_written;
    if (lasting && commit)
        commit_changes(db);
    else if (lasting && !db->failure.kind)
        await(db);
    session->in_transaction = false;
    for (size_t i = 0; i < db->query_count; i++)
        db_done(db->queries[i]);
    if (session->connection && (!lasting || !commit || db->failure.kind)) {
        pg_send(session->connection, &(struct pg_statement){.sql = "ROLLBACK"}, nobody);
        pg_disown(session->connection, NULL);
        pg_push(session->connection);
    }
    if (db->writing && !db->failure.kind)
        db->news = (uint64_t)session->version + 1;
    give_back(session);
}

static void script(struct db *db, const char *sql)
{
    if (enter(db)) {
        char *block = text_format("DO $script$ BEGIN %s; END $script$", sql);
        pg_send_text(db->session->connection, block, nobody);
        db->session->may_have_written = true;
        free(block);
    }
    move_on(db);
}

static void see_through(struct query *query)
{
    struct answer *answer = query->state;
    while (query->request.visit && ++answer->row < pq->ntuples(answer->result))
        query->request.visit(query->request.context, query);
    db_done(query);
}

static void take_rows(void *context, PGresult *result)
{
    struct query *query = context;
    struct answer *answer = query->state;
    answer->result = result;
    answer->row = -1;
    if (answer->left)
        see_through(query);
}

static void fetch(struct query *query, int count)
{
    struct answer *answer = query->state;
    char *sql = text_format("FETCH %d FROM walk_%d", count, answer->cursor);
    pq->clear(answer->result);
    answer->result = NULL;
    answer->fetched = count;
    pg_send_text(query->db->session->connection, sql, (struct pg_taker){take_rows, query});
    free(sql);
}

static void declare(struct query *query, struct pg_statement statement)
{
    struct pg_session *session = query->db->session;
    struct answer *answer = query->state;
    answer->cursor = __builtin_ctzll(~session->cursors);
    session->cursors |= UINT64_C(1) << answer->cursor;
    char *lead = text_format("DECLARE walk_%d NO SCROLL CURSOR FOR ", answer->cursor);
    statement.lead = lead;
    pg_send(session->connection, &statement, nobody);
    fetch(query, FIRST_FETCH);
    free(lead);
}

static void start(struct query *query, const struct parameter *parameters, size_t count)
{
    struct db *db = query->db;
    struct pg_session *session = db->session;
    const struct request *request = &query->request;
    struct pg_statement statement = {request->sql,         parameters,         count,
                                     session->job != NULL, request->exact > 0, NULL};
    if (!query->state)
        query->state = memory_new(1, sizeof(struct answer));
    if (enter(db)) {
        session->may_have_written |= !text_starts(request->sql, "SELECT");
        if (request->walk && session->in_transaction)
            declare(query, statement);
        else
            pg_send(session->connection, &statement, (struct pg_taker){take_rows, query});
    }
    move_on(db);
}

static bool step(struct query *query)
{
    struct answer *answer = query->state;
    if (answer->result && answer->fetched && answer->row + 1 == answer->fetched)
        fetch(query, LATER_FETCH);
    return (answer->result || await(query->db)) && ++answer->row < pq->ntuples(answer->result);
}

static void leave(struct query *query)
{
    struct answer *answer = query->state;
    query->db->session->may_have_written = answer->left = true;
    if (answer->result)
        see_through(query);
}

static void finish(struct query *query)
{
    struct pg_session *session = query->db->session;
    struct answer *answer = query->state;
    if (!answer->result && session->connection)
        pg_disown(session->connection, query);
    if (answer->fetched)
        session->cursors &= ~(UINT64_C(1) << answer->cursor);
    if (answer->fetched && session->in_transaction) {
        char *sql = text_format("CLOSE walk_%d", answer->cursor);
        pg_send_text(session->connection, sql, nobody);
        free(sql);
    }
    pq->clear(answer->result);
    *answer = (struct answer){0};
}

static int64_t read_number(struct query *query, int column)
{
    const struct answer *answer = query->state;
    return libpq_number(answer->result, answer->row, column);
}

static const char *read_bytes(struct query *query, int column, size_t *size)
{
    const struct answer *answer = query->state;
    if (size)
        *size = (size_t)pq->getlength(answer->result, answer->row, column);
    return libpq_text(answer->result, answer->row, column);
}

static void free_query(struct query *query)
{
    db_done(query);
    free(query->state);
}

static void close_session(struct db *db)
{
    struct pg_session *session = db->session;
    session->may_have_written = false;
    db->query_count = 0;
    end(db, false);
    if (session->own)
        pg_close(session->own);
    free(session->own);
    pg_pool_leave(session->pool);
    free(session);
}

static const struct db_engine engine = {
    .begin = begin,
    .end = end,
    .version = version,
    .may_differ = may_differ,
    .script = script,
    .start = start,
    .step = step,
    .leave = leave,
    .finish = finish,
    .number = read_number,
    .bytes = read_bytes,
    .free_query = free_query,
    .close = close_session,
};

void pg_db_open_pool(struct db *db, struct pg_pool *pool)
{
    *db = (struct db){.engine = &engine,
                      .path = text_copy(pg_pool_url(pool)),
                      .session = memory_new(1, sizeof *db->session)};
    db->session->pool = pg_pool_share(pool);
}

void pg_db_open(struct db *db, struct pg_job *job, enum pg_part part)
{
    pg_db_open_pool(db, job->pool);
    db->session->job = job;
    db->session->part = part;
}

bool pg_db_ran_full(const struct db *db)
{
    return db->session->ran_full;
}

bool db_open_alone(struct db *db, struct location location, struct error *err)
{
    struct pg_pool *pool = pg_pool_join(location, err);
    *db = (struct db){0};
    if (!pool)
        return false;
    pg_db_open_pool(db, pool);
    pg_pool_leave(pool);
    bool ok = pg_schema_enter(db, true, err);
    db->session->own = memory_new(1, sizeof *db->session->own);
    db->session->own->patience = ALONE_PATIENCE;
    return ok;
}
