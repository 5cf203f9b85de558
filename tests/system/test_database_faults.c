#include "support/mariadb.h"
#include "support/shop.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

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

static void an_answer_may_be_lost_at_every_step(void **state)
{
    (void)state;
    for (enum shop_kind kind = 0; kind < SHOP_SQLITE; kind++) {
        struct shop shop = shop_new(kind, SHOP_INSERT, SHOP_CSV);
        int files = 0;
        int step = 0;
        while (lose_answer(&shop, step, &files))
            step++;
        assert_in_range(step, 15, 200);
        shop_assert_all_once(&shop, files);
    }
}

/* The request gets through when eoio is dead. */
static void eoio_may_be_killed_at_every_step(void **state)
{
    (void)state;
    static const char *const steps[] = {"CREATE TABLE", "",       "INTO payments",
                                        "first",        "second", "COMMIT"};
    for (enum shop_kind kind = 0; kind < SHOP_SQLITE; kind++) {
        struct shop shop = shop_new(kind, SHOP_INSERT, SHOP_CSV);
        int files = 0;
        for (size_t step = 0; step < sizeof steps / sizeof *steps; step++, files += 2) {
            shop_stage(&shop, "a", files + 1, files + 2);
            child_kill(shop_stall_at(&shop, steps[step]), SIGKILL);
            relay_mend(shop.relay);
            story_run(&shop.story, 0);
        }
        shop_assert_all_once(&shop, files);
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
    shop_assert_all_once(&shop, files);
}

static void the_database_may_be_killed_before_and_after_its_commit(void **state)
{
    (void)state;
    const struct postgres *postgres =
        postgres_start("synchronous_commit = off\nwal_writer_delay = 10s");
    for (enum shop_kind kind = 0; kind < SHOP_SQLITE; kind++) {
        struct shop shop = kind == SHOP_MARIADB ? shop_new(kind, SHOP_INSERT, SHOP_CSV)
                                                : shop_on(postgres, SHOP_INSERT, SHOP_CSV);
        shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV "[retry]\nretries = 0");
        shop_stage(&shop, "a", 1, 1);
        story_run(&shop.story, 0);
        for (int step = 0; step < 3; step++) {
            shop_stage(&shop, "a", 2 * step + 2, 2 * step + 3);
            struct child run = shop_stall_at(&shop, step ? "COMMIT" : "second");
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
        shop_assert_all_once(&shop, 7);
    }
}

/* MariaDB shows each commit before it is on disk. PostgreSQL can be told to. */
static void a_commit_that_only_shows_is_made_to_last_before_it_counts(void **state)
{
    (void)state;
    const struct postgres *postgres = postgres_start("wal_writer_delay = 10s");
    struct shop shop = shop_on(postgres, SHOP_INSERT, SHOP_CSV);
    shop_stage(&shop, "a", 1, 1);
    story_run(&shop.story, 0);
    shop_rewrite(&shop, "SELECT set_config('synchronous_commit', 'off', true); " SHOP_INSERT,
                 SHOP_CSV);
    shop_stage(&shop, "a", 2, 2);
    relay_trap(shop.relay, .request = "COMMIT", .fault = RELAY_LOSE_ANSWER);
    story_run(&shop.story, 0);
    assert_true(relay_has_struck(shop.relay));
    postgres_kill(postgres);
    postgres_resume(postgres);
    shop_assert_all_once(&shop, 2);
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
    for (enum shop_kind kind = 0; kind < SHOP_SQLITE; kind++) {
        struct shop shop = shop_new(kind, SHOP_INSERT, SHOP_CSV);
        shop.odbc = format("DSN=shop;UID=%s", shop.name);
        shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV);
        define_source(&shop, relay_port(shop.relay));
        shop_stage(&shop, "a", 1, 1);
        story_run(&shop.story, 0);
        shop_stage(&shop, "a", 2, 4);
        child_kill(shop_stall_at(&shop, "COMMIT"), SIGKILL);
        define_source(&shop, shop.postgres ? shop.postgres->port : mariadb_port());
        struct child run = eoio_start("run", shop.story.job);
        wait_until(!strcmp(shop_sql(&shop, waiting[kind]), "1"));
        relay_mend(shop.relay);
        assert_exit(child_finish(run), 0);
        shop_assert_all_once(&shop, 4);
    }
    unsetenv("ODBCINI");
}

static void a_commit_may_be_lost_or_its_answer(void **state)
{
    (void)state;
    for (enum shop_kind kind = 0; kind < SHOP_SQLITE; kind++) {
        struct shop shop = shop_new(kind, SHOP_INSERT, SHOP_CSV);
        shop_stage(&shop, "a", 1, 1);
        story_run(&shop.story, 0);
        for (int answer = 0; answer < 2; answer++) {
            shop_stage(&shop, "a", 2 + 2 * answer, 3 + 2 * answer);
            relay_trap(shop.relay, .request = "COMMIT",
                       .fault = answer ? RELAY_LOSE_ANSWER : RELAY_LOSE);
            story_run(&shop.story, 0);
        }
        shop_assert_all_once(&shop, 5);
        assert_string_equal(column(audit_records(shop.story.job, "unconfirmed"), "file"),
                            "a_2.xml a_4.xml");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_may_be_lost_at_every_step),
        cmocka_unit_test(eoio_may_be_killed_at_every_step),
        cmocka_unit_test(a_load_into_sqlite_may_be_killed_at_any_moment),
        cmocka_unit_test(the_database_may_be_killed_before_and_after_its_commit),
        cmocka_unit_test(a_commit_that_only_shows_is_made_to_last_before_it_counts),
        cmocka_unit_test(a_commit_that_is_still_on_its_way_is_waited_for),
        cmocka_unit_test(a_commit_may_be_lost_or_its_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
