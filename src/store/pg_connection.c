#include "eoio/store/pg_connection.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/base/world.h"
#include "eoio/store/pg_dialect.h"
#include "eoio/store/pg_values.h"

#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BINARY = 1,
    OLDEST_SERVER = 130000,
    INQUIRY_INTERVAL = 1000,
    LONGEST_WORK = 10 * 60 * 1000,
    MOST_UNSENT = 256 * 1024,
    BLOAT = 4 * 1024 * 1024,
};

struct pg_awaited {
    struct pg_taker taker;
    bool sync;
    bool half; /* Its result has come, and the NULL that follows has not. */
};

static const char shared_session[] =
    "a pooler hands this session to other clients between transactions. Connect to PostgreSQL "
    "itself, or set pool_mode = session";

static bool fail(struct pg_connection *connection, const char *lines, const char *remedy)
{
    if (connection->failure.kind)
        return false;
    char *words = text_one_line(lines);
    error_set(&connection->failure, ERROR_STORE, "%s%s", words, remedy);
    free(words);
    return false;
}

static bool fail_link(struct pg_connection *connection)
{
    return fail(connection, pq->errorMessage(connection->link), "");
}

void pg_fail_shared(struct pg_connection *connection)
{
    connection->shared = true;
    fail(connection, shared_session, "");
}

static const char *remedy_for(const char *state)
{
    static const char *const remedies[][2] = {
        {PG_DISK_FULL, ". Nothing is lost: make room on the database's disk, and run again"},
        {"42501", PG_RIGHTS_REMEDY},
        {"25006", ". The store needs the primary server"},
        {"XX001", ". It is damaged: restore a backup"},
        {"XX002", ". It is damaged: restore a backup"},
    };
    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        if (text_equal(state, remedies[i][0]))
            return remedies[i][1];
    return "";
}

static void fail_statement(struct pg_connection *connection, const PGresult *result)
{
    const char *state = pq->resultErrorField(result, PG_DIAG_SQLSTATE);
    const char *words = pq->resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    snprintf(connection->state, sizeof connection->state, "%s", state ? state : "");
    /* A compiled statement is missing, or is there already. */
    if (text_equal(state, "26000") || text_equal(state, "42P05"))
        pg_fail_shared(connection);
    fail(connection, words ? words : pq->resultErrorMessage(result), remedy_for(state));
}

static bool is_ready(const struct pg_connection *connection, short events, int wait)
{
    return poll(&(struct pollfd){pq->socket(connection->link), events, 0}, 1, wait) > 0;
}

static bool receive(struct pg_connection *connection)
{
    return pq->consumeInput(connection->link) || fail_link(connection);
}

/* Until there is something to read, or with POLLOUT room to write. */
static bool wait_for(struct pg_connection *connection, short events)
{
    int64_t began = world_ticks();
    int64_t heard = began;
    while (!is_ready(connection, events, INQUIRY_INTERVAL)) {
        if (connection->is_at_work && connection->is_at_work(connection->context, connection) &&
            world_ticks() - began < LONGEST_WORK && !stop_requested())
            heard = world_ticks();
        else if (world_ticks() - heard >= connection->patience && !is_ready(connection, events, 0))
            return fail(connection, "the server has stopped answering", "");
    }
    return true;
}

static void hand_out(struct pg_connection *connection, PGresult *result)
{
    struct pg_awaited *awaited = &connection->awaited[connection->answered];
    ExecStatusType status = result ? pq->resultStatus(result) : PGRES_EMPTY_QUERY;
    if (awaited->sync ? status == PGRES_PIPELINE_SYNC : awaited->half && !result) {
        connection->answered++;
    } else if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) {
        awaited->half = true;
        if (awaited->taker.take) {
            awaited->taker.take(awaited->taker.context, result);
            return;
        }
    } else if (result) {
        fail_statement(connection, result);
    } else {
        fail_link(connection);
    }
    pq->clear(result);
}

/* What came before the end of a connection says why it has ended, so it is handed out first. */
static bool take_in(struct pg_connection *connection)
{
    bool open = pq->consumeInput(connection->link);
    char *why = open ? NULL : text_copy(pq->errorMessage(connection->link));
    while (!connection->failure.kind && connection->answered < connection->awaited_count &&
           !pq->isBusy(connection->link))
        hand_out(connection, pq->getResult(connection->link));
    if (connection->answered == connection->awaited_count)
        connection->answered = connection->awaited_count = 0;
    if (why)
        fail(connection, why, "");
    free(why);
    return !connection->failure.kind;
}

static bool flush(struct pg_connection *connection)
{
    int left = 0;
    connection->unsent = 0;
    while ((left = pq->flush(connection->link)) > 0)
        if (!wait_for(connection, POLLIN | POLLOUT) || !receive(connection))
            return false;
    return !left || fail_link(connection);
}

static void expect(struct pg_connection *connection, int sent, struct pg_awaited awaited)
{
    if (!sent)
        fail_link(connection);
    connection->awaited =
        memory_grow(connection->awaited, connection->awaited_count, sizeof *connection->awaited);
    connection->awaited[connection->awaited_count++] = awaited;
    connection->unsynced = !awaited.sync;
}

bool pg_push(struct pg_connection *connection)
{
    if (!connection->failure.kind && connection->unsynced)
        expect(connection, pq->pipelineSync(connection->link), (struct pg_awaited){.sync = true});
    return !connection->failure.kind && flush(connection);
}

bool pg_await(struct pg_connection *connection)
{
    bool ok = pg_push(connection) && take_in(connection);
    while (ok && connection->awaited_count)
        ok = wait_for(connection, POLLIN) && take_in(connection);
    return ok;
}

bool pg_is_alive(struct pg_connection *connection)
{
    while (!connection->failure.kind && is_ready(connection, POLLIN, 0))
        take_in(connection);
    return !connection->failure.kind;
}

void pg_disown(struct pg_connection *connection, const void *context)
{
    for (size_t i = connection->answered; i < connection->awaited_count; i++)
        if (!context || connection->awaited[i].taker.context == context)
            connection->awaited[i].taker.take = NULL;
}

void pg_keep(void *slot, PGresult *result)
{
    *(PGresult **)slot = result;
}

void pg_send_text(struct pg_connection *connection, const char *sql, struct pg_taker taker)
{
    if (!connection->failure.kind)
        expect(connection,
               pq->sendQueryParams(connection->link, sql, 0, NULL, NULL, NULL, NULL, BINARY),
               (struct pg_awaited){.taker = taker});
}

void pg_prove_own_session(struct pg_connection *connection)
{
    PGresult *pid = NULL;
    pg_send_text(connection, "SELECT pg_backend_pid()", (struct pg_taker){pg_keep, &pid});
    if (pg_await(connection) && libpq_number(pid, 0, 0) != connection->pid)
        pg_fail_shared(connection);
    pq->clear(pid);
}

/* Its name follows from its text, so no pooler can make it mean another. */
static const char *prepare(struct pg_connection *connection, const struct pg_statement *statement,
                           const struct pg_values *values)
{
    const char *lead = statement->lead ? statement->lead : "";
    char *key = text_format("%s%s %s", lead, statement->sql, values->letters);
    char *name = table_get(&connection->prepared, key);
    if (!name) {
        char *body =
            pg_dialect(statement->sql, statement->parameters, statement->count, statement->of_job);
        char *sql = statement->exact
                        ? text_format("WITH changed AS (%s RETURNING 1)"
                                      " SELECT expect(count(*), cardinality($1)) FROM changed",
                                      body)
                        : text_format("%s%s", lead, body);
        name = text_format("eoio_%.32s", digest_of(key, strlen(key)).hex);
        table_put(&connection->prepared, key, name);
        expect(connection,
               pq->sendPrepare(connection->link, name, sql, values->count, values->types),
               (struct pg_awaited){0});
        free(sql);
        free(body);
    }
    free(key);
    return name;
}

void pg_send(struct pg_connection *connection, const struct pg_statement *statement,
             struct pg_taker taker)
{
    if (connection->failure.kind)
        return;
    struct pg_values values;
    pg_values_fill(&values, statement->parameters, statement->count);
    const char *name = prepare(connection, statement, &values);
    expect(connection,
           pq->sendQueryPrepared(connection->link, name, values.count, values.starts, values.sizes,
                                 values.formats, BINARY),
           (struct pg_awaited){.taker = taker});
    connection->unsent += values.total;
    connection->bloated |= values.total > BLOAT;
    pg_values_free(&values);
    if (connection->unsent > MOST_UNSENT && !connection->failure.kind)
        flush(connection);
}

/* Whatever the server, the role or the URL says. One that a server does not know is passed over. */
static const char settings[] =
    "SELECT set_config(name, value, false) FROM (VALUES"
    " ('search_path', 'eoio, pg_temp'), ('standard_conforming_strings', 'on'),"
    " ('default_transaction_isolation', 'read committed'), ('client_min_messages', 'error'),"
    " ('synchronous_commit', CASE current_setting('synchronous_commit')"
    "  WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END),"
    " ('lock_timeout', '0'), ('transaction_timeout', '0'), ('idle_session_timeout', '0'),"
    " ('idle_in_transaction_session_timeout', '0'), ('client_connection_check_interval', '0'),"
    /* The server lets go of a host that has vanished. */
    " ('tcp_keepalives_idle', '15'), ('tcp_keepalives_interval', '5'),"
    " ('tcp_keepalives_count', '3'), ('tcp_user_timeout', '30000'),"
    /* See pg_dialect.h. */
    " ('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'),"
    " ('max_parallel_workers_per_gather', '0'), ('enable_seqscan', 'off'),"
    " ('enable_bitmapscan', 'off'), ('enable_memoize', 'off'), ('enable_indexscan', 'on'),"
    " ('enable_tidscan', 'on'), ('enable_nestloop', 'on')"
    ") s (name, value) WHERE current_setting(name, true) IS NOT NULL"
    " UNION ALL SELECT set_config('eoio.session', 'taken', false)";

static bool judge(struct pg_connection *connection, const PGresult *facts)
{
    connection->pid = libpq_number(facts, 0, 0);
    connection->started = libpq_number(facts, 0, 1);
    connection->pooled = connection->pid != pq->backendPID(connection->link);
    if (text_equal(libpq_text(facts, 0, 3), "taken")) {
        pg_send_text(connection, "RESET ALL", (struct pg_taker){0});
        pg_await(connection);
        pg_fail_shared(connection);
    }
    if (!text_equal(libpq_text(facts, 0, 2), "on"))
        fail(connection, "the server has fsync = off, so a power cut there would lose files",
             ". Turn it on");
    return !connection->failure.kind;
}

static bool set_up(struct pg_connection *connection)
{
    PGresult *facts = NULL;
    if (pq->serverVersion(connection->link) < OLDEST_SERVER)
        return fail(connection, "the store needs PostgreSQL 13 or later", "");
    if (pq->setnonblocking(connection->link, 1) != 0 || !pq->enterPipelineMode(connection->link))
        return fail_link(connection);
    pg_send_text(connection, "SET statement_timeout = 0", (struct pg_taker){0});
    pg_send_text(connection,
                 "SELECT pg_backend_pid(),"
                 " CAST(extract(epoch FROM pg_postmaster_start_time()) * 1000000 AS bigint),"
                 " current_setting('fsync'), current_setting('eoio.session', true)",
                 (struct pg_taker){pg_keep, &facts});
    pg_send_text(connection, settings, (struct pg_taker){0});
    bool ok = pg_await(connection) && judge(connection, facts);
    pq->clear(facts);
    return ok;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

/* Processes on two hosts may have the same pid. */
static char *process_name(void)
{
    static _Atomic uint64_t chance;
    atomic_compare_exchange_strong(&chance, &(uint64_t){0}, world_real.random(&world_real) | 1);
    return text_format("eoio %d %012" PRIx64, getpid(), chance >> 16);
}

bool pg_open(struct pg_connection *connection, struct location location, const char *host,
             const char *port)
{
    char *password = NULL;
    if (!secret_read(&location.password, &password, &connection->failure)) {
        connection->failure.kind = ERROR_STORE;
        return false;
    }
    char *seconds = text_format("%" PRId64, connection->patience / 1000);
    char *name = process_name();
    /* The URL overrides what comes before it, and is overridden by what follows. */
    const char *keys[] = {"connect_timeout",
                          "keepalives_idle",
                          "keepalives_interval",
                          "keepalives_count",
                          "dbname",
                          "target_session_attrs",
                          "application_name",
                          "password",
                          "host",
                          "port",
                          NULL};
    const char *values[] = {seconds,  "15", "5",  "3", location.state, "read-write", name,
                            password, host, port, NULL};
    connection->link = memory_must(pq->connectdbParams(keys, values, 1));
    secret_forget(password);
    free(name);
    free(seconds);
    pq->setNoticeProcessor(connection->link, ignore_notice, NULL);
    return pq->status(connection->link) == CONNECTION_OK ? set_up(connection)
                                                         : fail_link(connection);
}

void pg_close(struct pg_connection *connection)
{
    if (connection->link)
        pq->finish(connection->link);
    error_clear(&connection->failure);
    table_free(&connection->prepared, free);
    free(connection->awaited);
    *connection = (struct pg_connection){.patience = connection->patience,
                                         .is_at_work = connection->is_at_work,
                                         .context = connection->context};
}

static bool is_sound_option(const PQconninfoOption *option, struct error *err)
{
    /* Messages show the URL. libpq marks what they must not show, however it was spelled. */
    if (text_equal(option->dispchar, "*"))
        return error_set(err, ERROR_USAGE,
                         "the URL holds a secret, as %s. Name a password with password_file or "
                         "password_env",
                         option->keyword);
    if (text_equal(option->keyword, "connect_timeout") && strtol(option->val, NULL, 10) <= 0)
        return error_set(
            err, ERROR_USAGE,
            "connect_timeout must be a number of seconds, or eoio could wait for ever");
    if (text_equal(option->keyword, "target_session_attrs") &&
        (strstr(option->val, "standby") || text_equal(option->val, "read-only")))
        return error_set(err, ERROR_USAGE,
                         "the store needs the primary server; leave target_session_attrs out");
    return !text_equal(option->keyword, "replication") ||
           error_set(err, ERROR_USAGE,
                     "the store needs an ordinary connection; leave replication out");
}

bool pg_check_url(const char *url, struct error *err)
{
    char *problem = NULL;
    PQconninfoOption *options = pq->conninfoParse(url, &problem);
    bool ok = options != NULL;
    if (!ok) {
        char *words = text_one_line(memory_must(problem));
        error_set(err, ERROR_USAGE, "%s", words);
        free(words);
    }
    for (const PQconninfoOption *option = options; ok && option->keyword; option++)
        ok = !option->val || is_sound_option(option, err);
    pq->conninfoFree(options);
    pq->freemem(problem);
    return ok;
}
