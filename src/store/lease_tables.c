#include "eoio/store/lease_tables.h"

#include "eoio/base/memory.h"
#include "eoio/store/handle.h"
#include "eoio/store/pg_db.h"

#include <stdlib.h>

#define NOW "(extract(epoch FROM statement_timestamp()) * 1000)::bigint"
/* A clock that was set back must not keep a dead holder alive. It takes the term. */
#define ALIVE "((expires - " NOW ")::float8 / ? BETWEEN 0 AND 2)"
/* It takes lines of two words. */
#define LINES                                                                                      \
    "(SELECT decode(split_part(line, ' ', 1), 'escape') AS name, split_part(line, ' ', 2) AS word" \
    " FROM unnest(string_to_array(encode(?, 'escape'), chr(10))) AS line WHERE line <> '') AS "    \
    "lines"
/* Takes those lines. */
#define ADDING_JOBS                                                                                \
    "WITH added AS (INSERT INTO leases (job) SELECT name FROM " LINES                              \
    " ORDER BY name ON CONFLICT DO NOTHING)"

struct tables {
    struct lease_board board;
    struct location location;
    struct db db;
};

static struct db *reach(struct lease_board *board)
{
    struct tables *tables = (struct tables *)board;
    struct error error = {0};
    if (!tables->db.engine && !db_open_alone(&tables->db, tables->location, &error)) {
        db_close(&tables->db);
        error.kind = ERROR_STORE;
        tables->db.failure = error;
    }
    return &tables->db;
}

static bool join(struct lease_board *board, const struct holder *self, struct error *err)
{
    struct db *db = reach(board);
    db_run(db,
           ADDING_JOBS
           " INSERT INTO holders (id, host, pid, machine, command, jobs, expires)"
           " VALUES (?, ?, ?, ?, ?, ?, " NOW " + ?)"
           " ON CONFLICT (id) DO UPDATE SET jobs = excluded.jobs, expires = excluded.expires",
           "tttitttn", self->jobs, self->id, self->host, self->pid, self->machine, self->command,
           self->jobs, LEASE_TERM);
    return db_report(db, err);
}

/* It waits for no disk, so that a large payload's syncs cannot make it late. One that a crash
 * undoes only lets the lease expire early, which the epoch makes safe. */
static bool renew(struct lease_board *board, const char *id, const char *lines, bool *there,
                  struct error *err)
{
    struct db *db = reach(board);
    *there = db_number(db,
                       ADDING_JOBS
                       " UPDATE holders SET expires = " NOW " + ?, jobs = coalesce(?, jobs)"
                       " WHERE id = ?"
                       " RETURNING length(set_config('synchronous_commit', 'off', true))::bigint",
                       "tntt", lines, LEASE_TERM, lines, id);
    return db_report(db, err);
}

static struct holder read_holder(struct row *row)
{
    struct holder holder = {.id = row_name(row)};
    holder.host = row_name(row);
    holder.machine = row_name(row);
    holder.command = row_name(row);
    holder.pid = row_number(row);
    return holder;
}

static void add_holder(struct board_view *view, struct row *row)
{
    struct holder holder = read_holder(row);
    holder.jobs = row_name(row);
    holder.health = row_choice(row, HOLDER_EXPIRED);
    view->holders = memory_grow(view->holders, view->holder_count, sizeof *view->holders);
    view->holders[view->holder_count++] = holder;
}

static void add_job(struct board_view *view, struct row *row)
{
    struct leased_job job = {.name = row_name(row)};
    job.holder = row_text(row);
    job.fingerprint = row_text(row);
    view->jobs = memory_grow(view->jobs, view->job_count, sizeof *view->jobs);
    view->jobs[view->job_count++] = job;
}

/* The stamp is a hash of all that is read, so that a board at rest sends no rows. */
static bool read_board(struct lease_board *board, int64_t known, struct board_view *view,
                       struct error *err)
{
    struct db *db = reach(board);
    struct query *query = db_query(
        db,
        "WITH judged AS (SELECT *, (CASE WHEN NOT " ALIVE " THEN 2"
        " WHEN expires - " NOW " < ? THEN 1 ELSE 0 END)::bigint AS health FROM holders),"
        " hashes AS (SELECT hashtextextended(encode(id || jobs, 'escape'), health) AS hash"
        " FROM judged UNION ALL"
        " SELECT hashtextextended(encode(job || coalesce(holder, ''), 'escape'), 0) FROM leases),"
        " news AS (SELECT (sum(hash) % 4611686018427387904)::bigint | 1 AS stamp FROM hashes)"
        " SELECT * FROM (SELECT stamp, 0::bigint, id, host, machine, command, pid, jobs, health"
        " FROM news, judged UNION ALL"
        " SELECT stamp, 1, job, holder, fingerprint, NULL, 0, NULL, 0 FROM news, leases) AS board"
        " WHERE stamp <> ? ORDER BY 2, 3",
        "nni", LEASE_TERM, LEASE_TERM - LEASE_LATE, known);
    view->stamp = known;
    while (db_row(db, query)) {
        struct row row = {db, query, 0};
        view->stamp = row_number(&row);
        (row_number(&row) ? add_job : add_holder)(view, &row);
    }
    return db_report(db, err);
}

static bool expel(struct lease_board *board, const char *id, bool expired, struct error *err)
{
    struct db *db = reach(board);
    db_run(db, "DELETE FROM holders WHERE id = ? AND (? = 0 OR NOT " ALIVE ")", "tnn", id, expired,
           LEASE_TERM);
    return db_report(db, err);
}

static bool take(struct lease_board *board, const char *id, const char *lines, struct error *err)
{
    struct db *db = reach(board);
    db_run(db,
           "WITH free AS (SELECT job, word FROM leases JOIN " LINES " ON job = name"
           " WHERE holder IS NULL FOR UPDATE OF leases SKIP LOCKED)"
           " UPDATE leases SET holder = holders.id,"
           " fingerprint = coalesce(decode(nullif(word, ''), 'escape'), fingerprint)"
           " FROM free, holders WHERE leases.job = free.job AND holders.id = ?",
           "tt", lines, id);
    return db_report(db, err);
}

static bool give_up(struct lease_board *board, const char *id, const char *lines, struct error *err)
{
    struct db *db = reach(board);
    db_run(db, "UPDATE leases SET holder = NULL FROM " LINES " WHERE job = name AND holder = ?",
           "tt", lines, id);
    return db_report(db, err);
}

static bool confirm(struct lease_board *board, struct store *store, const char *job, const char *id)
{
    (void)board;
    return db_number(&store->keys, "SELECT count(*) FROM leases WHERE job = ? AND holder = ?", "tt",
                     job, id);
}

static bool note_polls(struct lease_board *board, const char *id, const char *lines,
                       struct error *err)
{
    struct db *db = reach(board);
    db_number(db,
              "UPDATE leases SET polled = word::bigint FROM " LINES
              " WHERE job = name AND holder = ?"
              " RETURNING length(set_config('synchronous_commit', 'off', true))::bigint",
              "tt", lines, id);
    return db_report(db, err);
}

static void release(struct lease_board *board)
{
    db_close(&((struct tables *)board)->db);
    free(board);
}

static const struct lease_board_calls calls = {
    .join = join,
    .renew = renew,
    .read = read_board,
    .expel = expel,
    .take = take,
    .give_up = give_up,
    .confirm = confirm,
    .note_polls = note_polls,
    .free = release,
};

struct lease_board *lease_tables_board(struct location location)
{
    struct tables *tables = memory_new(1, sizeof *tables);
    *tables = (struct tables){{&calls}, .location = location};
    return &tables->board;
}

static void add_process(struct job_holders *holders, struct row *row, const struct holder *self)
{
    struct holder process = read_holder(row);
    bool holds = row_number(row);
    bool differs = row_number(row);
    if (holder_has_ended(&process, self)) {
        holder_free(&process);
    } else if (holds) {
        holders->holder = process;
        holders->fingerprint = row_text(row);
    } else {
        holders->standbys =
            memory_grow(holders->standbys, holders->standby_count, sizeof *holders->standbys);
        holders->standbys[holders->standby_count++] = (struct standby){process, differs};
    }
}

struct job_holders lease_tables_holders(struct store *store)
{
    struct job_holders holders = {0};
    struct holder self = holder_of_process("");
    struct db *db = store_connect(store, &store->keys);
    struct query *query = db_query(
        db,
        "SELECT id, host, machine, command, pid, (id = holder)::int::bigint,"
        " (position(job || ' ' || fingerprint IN jobs) = 0)::int::bigint, fingerprint"
        " FROM leases, holders WHERE job = ? AND " ALIVE " AND (id = holder OR (command = 'watch'"
        " AND position(decode('0a', 'hex') || job || ' ' IN decode('0a', 'hex') || jobs) > 0))"
        " ORDER BY host, pid",
        "tn", store->job, LEASE_TERM);
    while (db_row(db, query))
        add_process(&holders, &(struct row){db, query, 0}, &self);
    holders.polled = db_number(db, "SELECT polled FROM leases WHERE job = ?", "t", store->job);
    holder_free(&self);
    return holders;
}

void job_holders_free(struct job_holders *holders)
{
    holder_free(&holders->holder);
    free(holders->fingerprint);
    for (size_t i = 0; i < holders->standby_count; i++)
        holder_free(&holders->standbys[i].process);
    free(holders->standbys);
    *holders = (struct job_holders){0};
}
