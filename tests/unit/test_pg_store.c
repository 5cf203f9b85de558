/* What a store has to see to on PostgreSQL alone: its schema, its connections and their cost. */

#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/store/journal.h"
#include "eoio/store/lanes.h"
#include "eoio/store/payloads.h"
#include "eoio/store/pg_db.h"
#include "eoio/store/queue.h"
#include "eoio/store/receipts.h"
#include "eoio/store/store_engine.h"
#include "support/postgres.h"
#include "support/relay.h"
#include "support/stores.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MIB = 1024 * 1024
};

/* Stories that leave the schema as it is share a database, each with a job of its own. */
static const char *common_database(void)
{
    static const char *name;
    return name ? name : (name = postgres_database(postgres_shared()));
}

static const char *url_of(const char *database)
{
    return postgres_url(postgres_shared()->port, database);
}

static const char *ask(const char *database, const char *sql)
{
    return postgres_sql(postgres_shared(), database, sql);
}

static struct store *open_job(const char *url, const char *job)
{
    struct error err = {0};
    bool created = false;
    struct store *store = store_create(location_of(url), job, &world_real, &created, &err);
    assert_ok(store, &err);
    return store;
}

static bool note(struct store *store, struct error *err)
{
    store_begin(store);
    journal_append(store, record_new("held"), 1);
    return store_end(store, err);
}

static int64_t notes(struct store *store)
{
    store_view(store);
    int64_t length = journal_length(store);
    stores_commit(store);
    return length;
}

/* The child's exit status is 0 if `work` has succeeded. */
static pid_t in_other_process(const char *url, const char *job,
                              bool (*work)(struct store *, struct error *))
{
    pid_t pid = fork();
    if (pid)
        return pid;
    struct error err = {0};
    bool created = false;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct store *store = store_create(location_of(url), job, &world_real, &created, &err);
    _exit(!store || !work(store, &err));
}

static int status_of(pid_t pid)
{
    int status = 0;
    assert_int_equal(waitpid(pid, &status, WUNTRACED), pid);
    return status;
}

static void assert_refused(const char *url, enum error_kind kind, const char *words)
{
    struct error err = {0};
    assert_failure(store_open(location_of(url), "JOB", &err), &err, kind, words);
}

static void processes_that_start_at_once_make_or_migrate_one_schema(void **state)
{
    (void)state;
    const char *database = postgres_database(postgres_shared());
    const char *url = url_of(database);
    for (int round = 0; round < 2; round++) {
        pid_t pids[4];
        for (size_t i = 0; i < COUNT_OF(pids); i++)
            pids[i] = in_other_process(url, "JOB", note);
        for (size_t i = 0; i < COUNT_OF(pids); i++)
            assert_int_equal(status_of(pids[i]), 0);
        assert_string_equal(
            ask(database, "SELECT count(*), max(number) FROM eoio.jobs, eoio.format"),
            format("1|%d", STORE_FORMAT));
        ask(database, "UPDATE eoio.format SET number = number - 1; DROP VIEW eoio.journal_lane");
    }
    struct error err = {0};
    struct store *store = stores_open(url);
    assert_int_equal(notes(store), 8);
    ask(database, "UPDATE eoio.format SET number = 99");
    assert_failure(note(store, &err), &err, ERROR_STORE, "has format 99, which is newer");
    assert_refused(url, ERROR_STORE, "has format 99, which is newer");
    store_close(store);
}

static void a_look_makes_nothing_and_a_role_without_rights_is_told(void **state)
{
    (void)state;
    const char *database = postgres_database(postgres_shared());
    struct error err = {0};
    bool created = false;
    assert_refused(url_of(database), ERROR_NOT_FOUND, "there is no store");
    ask(database, "CREATE ROLE guest LOGIN");
    const char *url =
        format("postgresql://guest@127.0.0.1:%d/%s", postgres_shared()->port, database);
    assert_failure(store_create(location_of(url), "JOB", &world_real, &created, &err), &err,
                   ERROR_STORE, "owns the schema eoio");
    ask(database, "CREATE SCHEMA eoio AUTHORIZATION guest");
    store_close(open_job(url, "OTHER"));
    assert_refused(url, ERROR_NOT_FOUND, "there is no store of job JOB");
}

static void settings_that_would_break_a_promise_do_not_count(void **state)
{
    (void)state;
    struct store *store = open_job(
        format("%s?options=-csynchronous_commit%%3Doff%%20-csearch_path%%3Dpublic%%20-clock_"
               "timeout%%3D1"
               "%%20-cstatement_timeout%%3D50s%%20-cdefault_transaction_isolation%%3Dserializable",
               url_of(common_database())),
        "SETTINGS");
    store_begin(store);
    assert_string_equal(
        keep(db_text(
            &store->keys,
            "SELECT string_agg(current_setting(s), ' ') FROM unnest(ARRAY['synchronous_commit',"
            " 'lock_timeout', 'statement_timeout', 'transaction_isolation']) s",
            "")),
        "on 0 0 read committed");
    stores_commit(store);
    store_close(store);

    static const char *const urls[][2] = {
        {"?connect_timeout=0", "wait for ever"},
        {"?target_session_attrs=prefer-standby", "the primary server"},
        {"?replication=database", "an ordinary connection"},
        {"?sslmod=require", "sslmod"},
        {"?pass%77ord=x", "holds a secret"},
    };
    struct error err = {0};
    for (size_t i = 0; i < COUNT_OF(urls); i++)
        assert_failure(location_check_url(format("%s%s", url_of("any"), urls[i][0]), &err), &err,
                       ERROR_USAGE, urls[i][1]);
    assert_refused(format("%s?sslmode=require", url_of(common_database())), ERROR_STORE, "SSL");
}

static void a_password_is_read_from_its_file_and_never_shown(void **state)
{
    (void)state;
    const char *database = postgres_database(postgres_shared());
    const char *folder = scratch();
    struct location location = {url_of(database),
                                {.file = (char *)put_file(folder, "pw", "wr0ng\n")}};
    struct error err = {0};
    postgres_password(postgres_shared(), database, "s3 cret");
    assert_null(store_open(location, "JOB", &err));
    assert_lacks(err.text, "wr0ng");
    assert_failure(false, &err, ERROR_STORE, "password authentication failed");
    put_file(folder, "pw", "s3 cret\r\n");
    assert_failure(store_open(location, "JOB", &err), &err, ERROR_NOT_FOUND, "no store");
}

static void a_restart_goes_unnoticed_but_a_replica_that_lacks_a_payload_does_not(void **state)
{
    (void)state;
    const struct postgres *primary = postgres_start("");
    const char *name = postgres_database(primary);
    const struct postgres *replica = postgres_replica(primary);
    const char *url = format("postgresql://%s@127.0.0.1:%d,127.0.0.1:%d/%s", name, replica->port,
                             primary->port, name);
    struct error err = {0};
    postgres_catch_up(replica);
    assert_refused(postgres_url(replica->port, name), ERROR_STORE, "read-only");
    struct store *store = stores_open(url);
    assert_ok(note(store, &err), &err);
    postgres_stop(primary);
    postgres_resume(primary);
    assert_ok(note(store, &err), &err);

    postgres_catch_up(replica);
    postgres_stop(replica);
    stores_write_payload(store, "lost", 4);
    postgres_kill(primary);
    postgres_resume(replica);
    postgres_promote(replica);
    assert_failure(note(store, &err), &err, ERROR_STORE, "is not as this process left it");
    store_close(store);
    store = stores_open(url);
    assert_ok(note(store, &err), &err);
    assert_int_equal(notes(store), 3);
    store_close(store);

    postgres_sql(replica, name, "ALTER SYSTEM SET fsync = off");
    postgres_stop(replica);
    postgres_resume(replica);
    assert_refused(url, ERROR_STORE, "fsync = off");
    postgres_stop(replica);
}

static void a_lost_answer_or_a_cut_network_fails_the_call_and_no_other(void **state)
{
    (void)state;
    struct relay *relay = relay_start(postgres_shared()->port);
    struct store *store = open_job(postgres_url(relay_port(relay), common_database()), "CUT");
    struct error err = {0};
    relay_trap(relay, .answer = "COMMIT");
    assert_failure(note(store, &err), &err, ERROR_STORE, "may or may not have been stored");
    assert_ok(note(store, &err), &err);
    assert_int_equal(notes(store), 2);
    relay_stall(relay);
    assert_failure(note(store, &err), &err, ERROR_STORE, "has stopped answering");
    relay_mend(relay);
    assert_ok(note(store, &err), &err);
    assert_int_equal(notes(store), 3);
    store_close(store);
}

static bool freeze_while_writing(struct store *store, struct error *err)
{
    store_begin(store);
    journal_append(store, record_new("released"), 1);
    journal_total(store, "released");
    raise(SIGSTOP);
    return store_end(store, err);
}

static void a_process_that_freezes_in_a_transaction_loses_it(void **state)
{
    (void)state;
    const char *url = url_of(common_database());
    struct error err = {0};
    pid_t frozen = in_other_process(url, "FROZEN", freeze_while_writing);
    assert_true(WIFSTOPPED(status_of(frozen)));
    struct store *store = open_job(url, "FROZEN");
    assert_ok(note(store, &err), &err);
    kill(frozen, SIGCONT);
    assert_int_equal(WEXITSTATUS(status_of(frozen)), 1);
    assert_int_equal(notes(store), 1);
    store_close(store);
}

static void news_of_another_process_comes_without_asking(void **state)
{
    (void)state;
    const char *url = url_of(common_database());
    pid_t other = in_other_process(url, "NEWS", freeze_while_writing);
    assert_true(WIFSTOPPED(status_of(other)));
    struct store *store = open_job(url, "NEWS");
    uint64_t seen = 0;
    assert_true(store_has_news(store, &seen));
    assert_false(store_has_news(store, &seen));
    kill(other, SIGCONT);
    assert_int_equal(status_of(other), 0);
    wait_until(store_has_news(store, &seen));
    assert_int_equal(notes(store), 1);
    store_close(store);
}

struct writer {
    struct store *store;
    struct error err;
    void *thread;
};

static void write_some(void *argument)
{
    struct writer *writer = argument;
    for (int i = 0; i < 3 && note(writer->store, &writer->err); i++)
        continue;
}

static void many_jobs_share_few_connections_and_long_reads_starve_none(void **state)
{
    (void)state;
    const char *database = common_database();
    struct store *exports[PG_POOL_USUAL];
    struct writer writers[40] = {0};
    /* The server grants fewer than the pool would take. */
    ask(database, format("ALTER ROLE \"%s\" CONNECTION LIMIT %d", database, PG_POOL_USUAL + 3));
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        writers[i].store = open_job(url_of(database), format("MANY%zu", i));
    for (size_t i = 0; i < COUNT_OF(exports); i++) {
        store_view(exports[i] = store_another(writers[i].store));
        assert_int_equal(journal_length(exports[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        writers[i].thread = world_real.spawn(&world_real, write_some, &writers[i]);
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        world_real.join(&world_real, writers[i].thread);
    for (size_t i = 0; i < COUNT_OF(exports); i++) {
        assert_int_equal(journal_total(exports[i], "held"), 0);
        stores_commit(exports[i]);
        store_close(exports[i]);
    }
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        assert_ok(!writers[i].err.kind, &writers[i].err);
        assert_int_equal(notes(writers[i].store), 3);
        store_close(writers[i].store);
    }
    ask(database, format("ALTER ROLE \"%s\" CONNECTION LIMIT -1", database));
}

static void admit(struct store *store, int first, int count)
{
    lanes_save(store, &(struct lane){.name = "a"});
    for (int id = first; id < first + count; id++) {
        struct entry entry = {.id = id,
                              .file = "f",
                              .lane = "a",
                              .sha256 = digest_of("", 0),
                              .position = {.cycle = 1, .seq = number_of((uint64_t)id)}};
        if (count == 1)
            queue_expect(store, &entry, 1);
        queue_save(store, &entry);
    }
}

static int64_t pages_touched(struct store *store)
{
    return db_number(
        &store->keys,
        "SELECT CAST(sum(pg_stat_get_xact_blocks_fetched(oid)) AS bigint) FROM pg_class"
        " WHERE relname LIKE 'all%'",
        "");
}

static int64_t pages_for_one_file(struct store *store, int id)
{
    struct lane_facts facts;
    store_begin(store);
    int64_t before = pages_touched(store);
    admit(store, id, 1);
    struct entries front;
    lanes_look(store, (const char *[]){"a"}, 1, 1, &facts, &front);
    front.items->state = ENTRY_PREPARED;
    queue_save(store, front.items);
    queue_overtaking(store, "a", &front.items->position);
    receipts_add(store, front.items, FATE_DELIVERED, NULL, 1);
    queue_remove(store, front.items);
    queue_flush(store);
    int64_t pages = pages_touched(store) - before;
    stores_commit(store);
    entries_free(&front);
    free(facts.lane.name);
    return pages;
}

static void a_backlog_that_the_planner_has_not_seen_costs_a_file_no_more(void **state)
{
    (void)state;
    const char *database = common_database();
    struct store *store = open_job(url_of(database), "BACKLOG");
    ask(database, "ALTER TABLE eoio.all_deliveries SET (autovacuum_enabled = off);"
                  "VACUUM ANALYZE eoio.all_deliveries, eoio.all_files, eoio.all_places");
    pages_for_one_file(store, 1);
    store_begin(store);
    admit(store, 2, 10000);
    stores_commit(store);
    assert_in_range(pages_for_one_file(store, 20000), 1, 150);
    store_close(store);
}

static void small_payloads_come_many_to_a_round_trip(void **state)
{
    (void)state;
    struct relay *relay = relay_start(postgres_shared()->port);
    struct store *store = open_job(postgres_url(relay_port(relay), common_database()), "SMALL");
    struct payload_writer *writer = payload_writer_new(store);
    struct error err = {0};
    int before = relay_round_trips(relay);
    for (int half = 0; half < 2; half++)
        for (int id = 1; id <= 500; id++)
            assert_ok(
                payload_writer_add(writer, id, (uint64_t)half * 4, format("%04d", id), 4, &err),
                &err);
    assert_ok(payload_writer_flush(writer, &err), &err);
    for (int id = 1; id <= 500; id++)
        assert_ok(stores_read_back(store, id, format("%04d%04d", id, id), 8, &err), &err);
    assert_in_range(relay_round_trips(relay) - before, 2, 40);
    payload_writer_free(writer);
    store_close(store);
}

static void the_room_of_deleted_payloads_comes_back_without_autovacuum(void **state)
{
    (void)state;
    const char *database = postgres_database(postgres_shared());
    struct store *store = stores_open(url_of(database));
    struct error err = {0};
    ask(database, "ALTER TABLE eoio.all_chunks SET (autovacuum_enabled = off, "
                  "toast.autovacuum_enabled = off)");
    const char *bytes = keep(memory_new(5, MIB));
    int64_t id = stores_write_payload(store, bytes, 5 * MIB);
    assert_ok(stores_read_back(store, id, bytes, 5 * MIB, &err), &err);
    payloads_discard(store, id, 100 * MIB);
    assert_ok(payloads_tidy(store, true, &err), &err);
    wait_until(text_equal(
        ask(database, "SELECT pg_total_relation_size('eoio.all_chunks') < 1000000"), "t"));
    store_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(processes_that_start_at_once_make_or_migrate_one_schema),
        cmocka_unit_test(a_look_makes_nothing_and_a_role_without_rights_is_told),
        cmocka_unit_test(settings_that_would_break_a_promise_do_not_count),
        cmocka_unit_test(a_password_is_read_from_its_file_and_never_shown),
        cmocka_unit_test(a_restart_goes_unnoticed_but_a_replica_that_lacks_a_payload_does_not),
        cmocka_unit_test(a_lost_answer_or_a_cut_network_fails_the_call_and_no_other),
        cmocka_unit_test(a_process_that_freezes_in_a_transaction_loses_it),
        cmocka_unit_test(news_of_another_process_comes_without_asking),
        cmocka_unit_test(many_jobs_share_few_connections_and_long_reads_starve_none),
        cmocka_unit_test(a_backlog_that_the_planner_has_not_seen_costs_a_file_no_more),
        cmocka_unit_test(small_payloads_come_many_to_a_round_trip),
        cmocka_unit_test(the_room_of_deleted_payloads_comes_back_without_autovacuum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
