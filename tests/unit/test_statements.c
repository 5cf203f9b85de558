/* What a batch of files costs in SQL statements and transactions, in a whole run. On PostgreSQL,
 * `statements` counts round trips, among them the lease's, which come with time. */

#include "eoio/job/job.h"
#include "eoio/run/run.h"
#include "support/engines.h"
#include "support/postgres.h"
#include "support/relay.h"
#include "support/testing.h"

#include <sqlite3.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    FILES = 1000
};

static atomic_long statements;
static atomic_long writes;
static atomic_long steps; /* Of SQLite's virtual machine, and so the same on any computer. */

static int count(unsigned kind, void *context, void *statement, void *extra)
{
    (void)kind, (void)context, (void)extra;
    statements++;
    steps += sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_VM_STEP, true);
    writes += strcmp(sqlite3_sql(statement), "BEGIN IMMEDIATE") == 0;
    return 0;
}

static int watch_connection(sqlite3 *connection)
{
    return sqlite3_trace_v2(connection, SQLITE_TRACE_PROFILE, count, NULL);
}

static struct relay *relay;

static const char *state_line(void)
{
    if (!engine_is_postgres())
        return "";
    relay = relay ? relay : relay_start(postgres_shared()->port);
    return format("state = %s\n",
                  postgres_url(relay_port(relay), postgres_database(postgres_shared())));
}

struct feed {
    const char *folder;
    struct settings *job;
};

static struct feed new_feed(const char *target)
{
    struct error err = {0};
    struct feed feed = {scratch(), NULL};
    make_folder(feed.folder, "in");
    make_folder(feed.folder, "out");
    feed.job = job_load(put_file(feed.folder, "job.ini",
                                 format("[job]\nname = J\n%s[staging]\nurl = in\nready = rename\n"
                                        "[sequence]\npattern = {lane}_{seq}\n[target]\n%s\n",
                                        state_line(), target)),
                        &err);
    assert_ok(feed.job, &err);
    return feed;
}

static struct tally stage_and_run(struct feed feed, int files, int lanes, int first)
{
    for (int i = 0; i < files; i++)
        put_file(feed.folder, format("in/lane%d_%d", i % lanes, first + i / lanes), "order=7");
    struct error err = {0};
    struct log log = {0};
    struct run_parts parts = run_parts_new(feed.job, &log);
    struct run_result result;
    statements = writes = steps = 0;
    int trips = relay ? relay_round_trips(relay) : 0;
    assert_ok(run_batch(feed.job, &parts, 0, &result, &err), &err);
    if (relay)
        statements = relay_round_trips(relay) - trips;
    print_message("%d files in %d lanes: %ld statements, %ld writing transactions, %ld steps\n",
                  files, lanes, (long)statements, (long)writes, (long)steps);
    free(result.targets);
    run_parts_free(&parts);
    return result.tally;
}

static void run_files(const char *target, int files, int lanes)
{
    struct feed feed = new_feed(target);
    assert_int_equal(stage_and_run(feed, files, lanes, 1).delivered, files);
    job_free(feed.job);
}

static void assert_cheap(int targets)
{
    assert_in_range(statements, 1, targets * (relay ? 1 : 2) * FILES);
}

static void a_file_to_a_folder_costs_a_few_statements_however_many_lanes_there_are(void **state)
{
    (void)state;
    static const int lanes[] = {1, 30, FILES};
    for (size_t i = 0; i < sizeof lanes / sizeof *lanes; i++) {
        run_files("url = out", FILES, lanes[i]);
        assert_cheap(1);
    }
}

static void an_archive_costs_no_statement_a_file(void **state)
{
    (void)state;
    run_files("url = out\n[archive]\nkeep = 30d", FILES, 1);
    assert_cheap(1);
}

static void a_second_target_costs_no_more_than_the_first(void **state)
{
    (void)state;
    struct feed feed = new_feed("url = out\n[target.lake]\nurl = lake");
    make_folder(feed.folder, "lake");
    assert_int_equal(stage_and_run(feed, FILES, 1, 1).delivered, 2 * FILES);
    assert_cheap(2);
    job_free(feed.job);
}

static void one_send_is_confirmed_in_the_transaction_that_prepares_the_next(void **state)
{
    (void)state;
    run_files("command = cat >/dev/null", 200, 1);
    if (!relay)
        assert_in_range(writes, 200, 299);
    assert_in_range(statements, 200, 200 * (relay ? 7 : 20));
}

static void a_file_that_comes_again_costs_the_same_however_many_are_in_doubt(void **state)
{
    (void)state;
    struct feed feed = new_feed("url = out");
    stage_and_run(feed, FILES, 1, 2);
    /* As a takeover leaves them. */
    assert_exit(command("sqlite3", format("%s/keys.db", feed.job->state),
                        "UPDATE deliveries SET state = 2, reason = 4, maybe_sent = 1, error = ''"),
                0);
    assert_int_equal(stage_and_run(feed, FILES, 1, 2).duplicates, FILES);
    assert_in_range(steps, FILES, 2000 * FILES);
    job_free(feed.job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_to_a_folder_costs_a_few_statements_however_many_lanes_there_are),
        cmocka_unit_test(an_archive_costs_no_statement_a_file),
        cmocka_unit_test(a_second_target_costs_no_more_than_the_first),
        cmocka_unit_test(one_send_is_confirmed_in_the_transaction_that_prepares_the_next),
        cmocka_unit_test(a_file_that_comes_again_costs_the_same_however_many_are_in_doubt),
    };
    sqlite3_auto_extension((void (*)(void))watch_connection);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
