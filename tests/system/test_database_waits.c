#include "support/shop.h"

#include <signal.h>
#include <string.h>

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
        shop_rewrite(&shop, SHOP_INSERT,
                     SHOP_CSV "timeout = 1s\n[retry]\nretries = 1000\nmax_backoff = 50ms");
        struct child run = shop_stall_at(&shop, steps[i][0]);
        wait_until(strstr(column(audit_records(shop.story.job, NULL), "error"),
                          format("has not answered %s within 1s", steps[i][1])));
        child_kill(run, SIGKILL);
        relay_mend(shop.relay);
        shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV);
        story_run(&shop.story, 0);
    }
    shop_assert_all_once(&shop, 4);
}

static void a_stop_does_not_wait_for_a_hung_commit(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_POSTGRESQL, SHOP_INSERT, SHOP_CSV "timeout = 1h");
    shop_stage(&shop, "a", 1, 1);
    story_run(&shop.story, 0);
    shop_stage(&shop, "a", 2, 3);
    assert_int_equal(child_kill(shop_stall_at(&shop, "COMMIT"), SIGTERM).status, 75);
    relay_mend(shop.relay);
    story_run(&shop.story, 0);
    shop_assert_all_once(&shop, 3);
}

static void a_locked_row_holds_up_only_its_own_file_and_those_behind_it(void **state)
{
    (void)state;
    struct shop shop =
        shop_new(SHOP_POSTGRESQL, "SELECT pg_advisory_xact_lock(hashtext(:file)); " SHOP_INSERT,
                 SHOP_CSV "timeout = 1s\n[retry]\nretries = 1000\nmax_backoff = 50ms");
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

static void take_over(const struct shop *shop)
{
    assert_exit(eoio("takeover", shop->story.job, "--reason", "the old disk broke"), 0);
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
    shop_assert_all_once(&shop, 6);
}

/* The former owner has loaded b_1, of which the backup knows nothing. */
static void a_restored_store_loads_no_twin_of_another_lanes_file(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_SQLITE, SHOP_INSERT,
                                SHOP_CSV "[duplicates]\nregex = (\\d+\\.1),\nscope = job");
    const char *job = shop.story.job;
    const char *backup = format("%s/backup", shop.story.folder);
    assert_exit(eoio("hold", job, "--reason", "for the backup"), 0);
    shop_stage(&shop, "a", 1, 1);
    eoio("run", job);
    assert_exit(eoio("hold", job, "--lane", "a", "--reason", "for a while"), 0);
    assert_exit(eoio("release", job), 0);
    assert_exit(eoio("backup", job, backup), 0);
    shop_stage(&shop, "b", 1, 1);
    eoio("run", job);
    assert_string_equal(shop_ids(&shop), shop_ids_of(1, 1));

    assert_exit(eoio("restore", job, backup), 0);
    take_over(&shop);
    assert_exit(eoio("release", job, "--lane", "a"), 0);
    story_run(&shop.story, 1);
    assert_string_equal(shop_ids(&shop), shop_ids_of(1, 1));
    assert_string_equal(story_letters(&shop.story, "reason"), "in-doubt");
}

static void a_key_outlasts_retention_while_its_file_is_in_doubt(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_POSTGRESQL, SHOP_INSERT, SHOP_CSV);
    shop_stage(&shop, "a", 1, 1);
    story_run(&shop.story, 0);
    shop_stage(&shop, "a", 2, 2);
    child_kill(shop_stall_at(&shop, "COMMIT"), SIGKILL);
    relay_mend(shop.relay);
    wait_until(!strcmp(shop_ids(&shop), shop_ids_of(1, 2)));
    assert_exit(eoio("hold", shop.story.job, "--lane", "a", "--reason", "for a while"), 0);
    shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV "[duplicates]\nretention = 1ms");
    eoio("run", shop.story.job);
    assert_exit(eoio("release", shop.story.job, "--lane", "a"), 0);
    story_run(&shop.story, 0);
    shop_assert_all_once(&shop, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hung_database_meets_the_timeout_and_costs_no_retries),
        cmocka_unit_test(a_stop_does_not_wait_for_a_hung_commit),
        cmocka_unit_test(a_locked_row_holds_up_only_its_own_file_and_those_behind_it),
        cmocka_unit_test(a_restored_store_asks_the_table_and_needs_no_decision),
        cmocka_unit_test(a_restored_store_loads_no_twin_of_another_lanes_file),
        cmocka_unit_test(a_key_outlasts_retention_while_its_file_is_in_doubt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
