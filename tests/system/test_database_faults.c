#include "support/mariadb.h"
#include "support/shop.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define EACH_SERVER for (enum shop_kind kind = 0; kind < SHOP_SQLITE; kind++)

static void assert_all_once(const struct shop *shop, int files)
{
    assert_string_equal(shop_ids(shop), shop_ids_of(1, files));
    assert_int_equal(json_array_size(audit_records(shop->story.job, "delivered")), files);
    assert_int_equal(json_array_size(audit_records(shop->story.job, "dead")), 0);
}

/* Delivers two more files, though the answer to that request is lost. Returns whether the run has
 * made so many. */
static bool lose_answer(const struct shop *shop, int step, int *files)
{
    shop_stage(shop, "a", *files + 1, *files + 2);
    *files += 2;
    relay_trap(shop->relay, .request = "", .skip = step, .fault = RELAY_LOSE_ANSWER);
    story_run(&shop->story, 0);
    return relay_has_struck(shop->relay);
}

/* The run that then waits for the request that holds these words. */
static struct child stall_at(const struct shop *shop, const char *request)
{
    relay_trap(shop->relay, .request = request, .fault = RELAY_STALL);
    struct child run = eoio_start("run", shop->story.job);
    wait_until(relay_has_struck(shop->relay));
    return run;
}

static void take_over(const struct shop *shop)
{
    assert_exit(eoio("takeover", shop->story.job, "--reason", "the old disk broke"), 0);
}

/* MariaDB has three requests for each statement. */
static void an_answer_may_be_lost_at_every_step(void **state)
{
    (void)state;
    EACH_SERVER
    {
        struct shop shop = shop_new(kind, SHOP_INSERT, SHOP_CSV);
        int files = 0;
        int step = 0;
        while (lose_answer(&shop, step, &files))
            step += kind == SHOP_MARIADB ? 4 : 1;
        assert_in_range(step, 15, 200);
        assert_all_once(&shop, files);
    }
}

/* The request gets through when eoio is dead. */
static void eoio_may_be_killed_at_every_step(void **state)
{
    (void)state;
    static const char *const steps[] = {"CREATE TABLE", "",       "INTO payments",
                                        "first",        "second", "COMMIT"};
    EACH_SERVER
    {
        struct shop shop = shop_new(kind, SHOP_INSERT, SHOP_CSV);
        int files = 0;
        for (size_t step = 0; step < sizeof steps / sizeof *steps; step++, files += 2) {
            shop_stage(&shop, "a", files + 1, files + 2);
            child_kill(stall_at(&shop, steps[step]), SIGKILL);
            relay_mend(shop.relay);
            story_run(&shop.story, 0);
        }
        assert_all_once(&shop, files);
    }
}

static void a_load_into_sqlite_may_be_killed_at_any_moment(void **state)
{
    (void)state;
    struct shop shop = shop_new(
        SHOP_SQLITE, SHOP_INSERT "; SELECT count(*) FROM payments a, payments b", SHOP_CSV);
    int files = 0;
    for (int round = 0; round < 6; round++, files += 20) {
        shop_stage(&shop, "a", files + 1, files + 20);
        struct child run = eoio_start("watch", shop.story.job);
        wait_until(has_file(shop.story.folder, "shop.db-journal") ||
                   !strcmp(shop_ids(&shop), shop_ids_of(1, files + 20)));
        child_kill(run, SIGKILL);
    }
    story_run(&shop.story, 0);
    assert_all_once(&shop, files);
}

static void the_database_may_be_killed_before_and_after_its_commit(void **state)
{
    (void)state;
    const struct postgres *postgres =
        postgres_start("synchronous_commit = off\nwal_writer_delay = 10s");
    EACH_SERVER
    {
        struct shop shop = kind == SHOP_MARIADB ? shop_new(kind, SHOP_INSERT, SHOP_CSV)
                                                : shop_on(postgres, SHOP_INSERT, SHOP_CSV);
        shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV "[retry]\nretries = 0");
        shop_stage(&shop, "a", 1, 1);
        story_run(&shop.story, 0);
        for (int step = 0; step < 3; step++) {
            shop_stage(&shop, "a", 2 * step + 2, 2 * step + 3);
            struct child run = stall_at(&shop, step ? "COMMIT" : "second");
            if (step == 2) {
                relay_trap(shop.relay, .answer = "", .fault = RELAY_STALL);
                relay_mend(shop.relay);
                wait_until(relay_has_struck(shop.relay));
            }
            shop.postgres ? postgres_kill(postgres) : mariadb_kill();
            relay_refuse(shop.relay);
            assert_int_not_equal(child_finish(run).status, 0);
            shop.postgres ? postgres_resume(postgres) : mariadb_resume();
            relay_mend(shop.relay);
            assert_string_equal(shop_ids(&shop), shop_ids_of(1, step == 2 ? 7 : 2 * step + 1));
            story_run(&shop.story, 0);
        }
        assert_all_once(&shop, 7);
    }
}

static void define_source(const struct shop *shop, int port)
{
    setenv("ODBCINI",
           put_file(shop->story.folder, "odbc.ini",
                    format("[shop]\nDriver = %s Unicode\nServername = 127.0.0.1\nServer = "
                           "127.0.0.1\nPort = %d\nDatabase = %s\n",
                           shop->postgres ? "PostgreSQL" : "MariaDB", port, shop->name)),
           true);
}

/* The second run goes past the relay, in which the first one's commit is stuck. */
static void a_commit_that_is_still_on_its_way_is_waited_for(void **state)
{
    (void)state;
    static const char *const waiting[] = {
        "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'transactionid'",
        "SELECT count(*) FROM information_schema.processlist WHERE info LIKE 'INSERT INTO eoio%' "
        "AND time_ms > 100"};
    EACH_SERVER
    {
        struct shop shop = shop_new(kind, SHOP_INSERT, SHOP_CSV);
        shop.odbc = format("DSN=shop;UID=%s", shop.name);
        shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV);
        define_source(&shop, relay_port(shop.relay));
        shop_stage(&shop, "a", 1, 1);
        story_run(&shop.story, 0);
        shop_stage(&shop, "a", 2, 4);
        child_kill(stall_at(&shop, "COMMIT"), SIGKILL);
        define_source(&shop, shop.postgres ? shop.postgres->port : mariadb_port());
        struct child run = eoio_start("run", shop.story.job);
        wait_until(!strcmp(shop_sql(&shop, waiting[kind]), "1"));
        relay_mend(shop.relay);
        assert_exit(child_finish(run), 0);
        assert_all_once(&shop, 4);
    }
    unsetenv("ODBCINI");
}

static void a_commit_may_be_lost_or_its_answer(void **state)
{
    (void)state;
    EACH_SERVER
    {
        struct shop shop = shop_new(kind, SHOP_INSERT, SHOP_CSV);
        shop_stage(&shop, "a", 1, 1);
        story_run(&shop.story, 0);
        for (int answer = 0; answer < 2; answer++) {
            shop_stage(&shop, "a", 2 + 2 * answer, 3 + 2 * answer);
            relay_trap(shop.relay, .request = "COMMIT",
                       .fault = answer ? RELAY_LOSE_ANSWER : RELAY_LOSE);
            story_run(&shop.story, 0);
        }
        assert_all_once(&shop, 5);
        assert_string_equal(column(audit_records(shop.story.job, "unconfirmed"), "file"),
                            "a_2.xml a_4.xml");
    }
}

static void a_hung_database_meets_the_timeout_and_costs_no_retries(void **state)
{
    (void)state;
    static const char *const steps[][2] = {
        {"", "the login"}, {"second", "a statement"}, {"COMMIT", "the commit"}};
    struct shop shop = shop_new(SHOP_POSTGRESQL, SHOP_INSERT, SHOP_CSV);
    shop_stage(&shop, "a", 1, 1);
    story_run(&shop.story, 0);
    for (int i = 0; i < 3; i++) {
        shop_stage(&shop, "a", i + 2, i + 2);
        shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV "timeout = 1s");
        struct child run = stall_at(&shop, steps[i][0]);
        wait_until(strstr(column(audit_records(shop.story.job, NULL), "error"),
                          format("has not answered %s within 1s", steps[i][1])));
        child_kill(run, SIGKILL);
        relay_mend(shop.relay);
        shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV);
        story_run(&shop.story, 0);
    }
    assert_all_once(&shop, 4);
}

static void a_stop_does_not_wait_for_a_hung_commit(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_POSTGRESQL, SHOP_INSERT, SHOP_CSV "timeout = 1h");
    shop_stage(&shop, "a", 1, 1);
    story_run(&shop.story, 0);
    shop_stage(&shop, "a", 2, 3);
    assert_int_equal(child_kill(stall_at(&shop, "COMMIT"), SIGTERM).status, 75);
    relay_mend(shop.relay);
    story_run(&shop.story, 0);
    assert_all_once(&shop, 3);
}

static void a_locked_row_holds_up_only_its_own_file_and_those_behind_it(void **state)
{
    (void)state;
    struct shop shop =
        shop_new(SHOP_POSTGRESQL, "SELECT pg_advisory_xact_lock(hashtext(:file)); " SHOP_INSERT,
                 SHOP_CSV "timeout = 1s");
    struct child lock =
        postgres_sql_start(shop.postgres, shop.name,
                           "SELECT pg_advisory_lock(hashtext('a_3.xml')); SELECT pg_sleep(600)");
    wait_until(
        !strcmp(shop_sql(&shop, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), "1"));
    shop_stage(&shop, "a", 1, 4);
    shop_stage(&shop, "b", 1, 2);
    struct child watch = eoio_start("watch", shop.story.job);
    wait_until(!strcmp(shop_sql(&shop, "SELECT DISTINCT file FROM payments ORDER BY file"),
                       "a_1.xml a_2.xml b_1.xml b_2.xml"));
    shop_sql(&shop,
             "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    child_finish(lock);
    wait_until(!strcmp(shop_sql(&shop, "SELECT count(*) FROM payments"), "12"));
    child_kill(watch, SIGTERM);
    assert_string_equal(story_letters(&shop.story, "file"), "");
}

static void a_restored_store_asks_the_table_and_needs_no_decision(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_SQLITE, SHOP_INSERT, SHOP_CSV);
    const char *job = shop.story.job;
    const char *backup = format("%s/backup", shop.story.folder);
    shop_stage(&shop, "a", 1, 1);
    story_run(&shop.story, 0);
    assert_exit(eoio("hold", job, "--reason", "for the backup"), 0);
    shop_stage(&shop, "a", 2, 5);
    eoio("run", job);
    assert_exit(eoio("backup", job, backup), 0);
    assert_exit(eoio("release", job), 0);

    /* The lost time: 3 is rejected before it arrives, and 5 never does. */
    shop_sql(&shop, "CREATE TRIGGER closed BEFORE INSERT ON payments WHEN NEW.id IN ('3.1', '5.1') "
                    "BEGIN SELECT RAISE(ABORT, 'closed'); END");
    story_run(&shop.story, 1);
    shop_sql(&shop, "DROP TRIGGER closed; CREATE TRIGGER closed BEFORE INSERT ON payments WHEN "
                    "NEW.id = '5.1' BEGIN SELECT RAISE(ABORT, 'closed'); END");
    story_decide(&shop.story, "retry", dead_letter_id(job, 0));
    story_run(&shop.story, 1);
    shop_sql(&shop, "DROP TRIGGER closed");
    assert_string_equal(shop_ids(&shop), shop_ids_of(1, 4));

    assert_exit(eoio("restore", job, backup), 0);
    shop_stage(&shop, "a", 6, 6);
    take_over(&shop);
    eoio("release", job);
    story_run(&shop.story, 0);
    assert_all_once(&shop, 6);
}

static void a_key_outlasts_retention_while_its_file_is_in_doubt(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_POSTGRESQL, SHOP_INSERT, SHOP_CSV);
    shop_stage(&shop, "a", 1, 1);
    story_run(&shop.story, 0);
    shop_stage(&shop, "a", 2, 2);
    child_kill(stall_at(&shop, "COMMIT"), SIGKILL);
    relay_mend(shop.relay);
    wait_until(!strcmp(shop_ids(&shop), shop_ids_of(1, 2)));
    assert_exit(eoio("hold", shop.story.job, "--lane", "a", "--reason", "for a while"), 0);
    shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV "[duplicates]\nretention = 1ms");
    eoio("run", shop.story.job);
    assert_exit(eoio("release", shop.story.job, "--lane", "a"), 0);
    story_run(&shop.story, 0);
    assert_all_once(&shop, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_may_be_lost_at_every_step),
        cmocka_unit_test(eoio_may_be_killed_at_every_step),
        cmocka_unit_test(a_load_into_sqlite_may_be_killed_at_any_moment),
        cmocka_unit_test(the_database_may_be_killed_before_and_after_its_commit),
        cmocka_unit_test(a_commit_that_is_still_on_its_way_is_waited_for),
        cmocka_unit_test(a_commit_may_be_lost_or_its_answer),
        cmocka_unit_test(a_hung_database_meets_the_timeout_and_costs_no_retries),
        cmocka_unit_test(a_stop_does_not_wait_for_a_hung_commit),
        cmocka_unit_test(a_locked_row_holds_up_only_its_own_file_and_those_behind_it),
        cmocka_unit_test(a_restored_store_asks_the_table_and_needs_no_decision),
        cmocka_unit_test(a_key_outlasts_retention_while_its_file_is_in_doubt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
