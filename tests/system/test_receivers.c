/* Commands as targets, and the two receivers in jobs/ that book each order exactly once. */

#include "eoio/base/text.h"
#include "support/story.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

static const char *query(const char *folder, const char *sql)
{
    const char *database = format("%s/orders.db", folder);
    return assert_exit(command("sqlite3", "-cmd", ".timeout 30000", database, sql), 0).out;
}

static void a_commands_error_output_is_classified(void **state)
{
    (void)state;
    struct story story = story_new(NULL, "command = sh load");
    put_file(story.folder, "load",
             "printf '%s ' $EOIO_SEQ >>tries\n"
             "case $EOIO_SEQ.$EOIO_RETRIES in\n"
             "1.[01]) echo JDBCTransientException >&2; exit 1;;\n"
             "2.*) echo 'ORA-00942: no table' >&2; exit 1;;\n"
             "esac\n"
             "cat >>loaded\n");
    story_stage(&story, "a_1.xml a_2.xml a_3.xml");
    story_run(&story, 1);
    assert_string_equal(get_file(story.folder, "tries"), "1 1 1 2 2 ");
    assert_string_equal(get_file(story.folder, "loaded"), "<order>a_1.xml</order>");
    assert_string_equal(story_letters(&story, "reason"), "rejected");
}

static void a_command_that_runs_out_of_time_is_in_doubt(void **state)
{
    (void)state;
    struct story story = story_new(NULL, "command = sleep 600 & wait\ntimeout = 200ms");
    story_stage(&story, "a_1.xml");
    story_run(&story, 1);
    assert_string_equal(story_letters(&story, "reason"), "in-doubt");
    assert_string_equal(story_letters(&story, "attempts"), "1");
    assert_contains(story_letters(&story, "error"), "timed out");
}

static void a_command_that_outlives_its_run_finishes_whole_and_alone(void **state)
{
    (void)state;
    struct story story = story_new(NULL, "command = exec sh load\nidempotent = yes");
    put_file(story.folder, "load",
             "printf 'start ' >>log\n"
             "mkdir first && kill -9 $PPID\n"
             "while [ -e load ] && [ ! -e released ]; do sleep 0.05; done\n"
             "echo progress; printf '%s ' $(wc -c) >>log\n");
    put_file(story.staging, "a_1.xml", format("%0300000d", 0));
    story_run(&story, 128 + SIGKILL);
    assert_contains(assert_exit(eoio("run", story.job, "--wait", "0s"), 75).err, "still running");
    put_file(story.folder, "released", "");
    story_run(&story, 0);
    assert_string_equal(get_file(story.folder, "log"), "start 300000 start 300000 ");
    assert_string_equal(story_delivered(&story), "a_1.xml");
}

static void the_database_job_loads_each_item_of_the_sample_orders(void **state)
{
    (void)state;
    const char *folder = scratch();
    const char *staging = make_folder(folder, "inbound");
    const char *job = put_file(folder, "database.ini", get_file("jobs", "database.ini"));
    put_file(folder, "database.sql", get_file("jobs", "database.sql"));
    query(folder, ".read jobs/database-table.sql");
    int items = 0;
    for (int number = 1; number <= 12; number++) {
        const char *name = format("TestEOIO_%d.txt", number);
        const char *xml = get_file("sample-data/orders", name);
        put_file(staging, name, xml);
        for (const char *at = xml; (at = strstr(at, "<Item ")); at++)
            items++;
    }
    assert_exit(eoio("check", job), 0);
    assert_exit(eoio("run", job), 0);
    assert_string_equal(query(folder, "SELECT count(*) FROM order_items"), format("%d\n", items));
    assert_string_equal(query(folder, "SELECT * FROM order_items LIMIT 1 OFFSET 1"),
                        "TestEOIO_1.txt|4500001001|C-1001|20|SDL-01|30|27.4\n");
}

static struct web *stalled_receiver(void)
{
    struct web *receiver = web_reserve("http");
    const char *argv[] = {"/usr/bin/python3", "tests/support/stalling_receiver.py",
                          receiver->folder, format("%d", receiver->port)};
    memcpy(receiver->argv, argv, sizeof argv);
    put_file(receiver->folder, "stall", "");
    web_start(receiver);
    return receiver;
}

/* Fourteen orders are booked and time out, and the receiver restarts. */
static struct story story_of_a_restart(struct web *receiver, const char *line, int status)
{
    struct story story = story_new(NULL, format("url = %s/orders\ntimeout = 5s\nparallel = 14\n%s\n"
                                                "[retry]\nbackoff = 100ms",
                                                receiver->url, line));
    for (int shop = 'a'; shop < 'a' + 14; shop++)
        story_stage(&story, format("%c_1.xml %c_2.xml", shop, shop));
    assert_exit(eoio("run", story.job, "--wait", "0s"), status);
    wait_until(text_equal(query(receiver->folder, "SELECT count(*) FROM orders"), "14\n"));
    web_stop(receiver);
    assert_int_equal(remove(format("%s/stall", receiver->folder)), 0);
    web_start(receiver);
    return story;
}

static void with_the_idempotent_receiver_each_order_exists_once(void **state)
{
    (void)state;
    struct web *receiver = stalled_receiver();
    struct story story = story_of_a_restart(receiver, "idempotent = yes", 75);
    story_rewrite(&story, format("url = %s/orders\nidempotent = yes", receiver->url));
    story_run(&story, 0);
    assert_string_equal(
        query(receiver->folder, "SELECT count(*), count(DISTINCT file) FROM orders"), "28|28\n");
    assert_int_equal(json_array_size(audit_records(story.job, "delivered")), 28);
}

static void without_that_promise_eoio_stops_in_doubt_and_sends_nothing_twice(void **state)
{
    (void)state;
    struct web *receiver = stalled_receiver();
    struct story story = story_of_a_restart(receiver, "", 1);
    story_run(&story, 1);
    assert_lacks(get_file(receiver->child.folder, "err"), "POST");
    struct outcome doubts = eoio("dlq", "list", story.job, "--json", "--reason", "in-doubt");
    assert_int_equal(json_array_size(parse_json(doubts.out)), 14);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_commands_error_output_is_classified),
        cmocka_unit_test(a_command_that_runs_out_of_time_is_in_doubt),
        cmocka_unit_test(a_command_that_outlives_its_run_finishes_whole_and_alone),
        cmocka_unit_test(the_database_job_loads_each_item_of_the_sample_orders),
        cmocka_unit_test(with_the_idempotent_receiver_each_order_exists_once),
        cmocka_unit_test(without_that_promise_eoio_stops_in_doubt_and_sends_nothing_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
