/* What befalls a PostgreSQL store's server loses nothing, and doubles nothing. */

#include "support/feed.h"
#include "support/fs_calls.h"
#include "support/postgres.h"
#include "support/relay.h"

#include <signal.h>
#include <string.h>

static struct feed feed_on(const char *url)
{
    struct feed feed = feed_new("[retry]\nbackoff = 10ms");
    feed_keep_in(feed, url);
    feed_edit(feed, "[staging]", "[staging]\ninterval = 50ms");
    return feed;
}

static void await_arrivals(struct feed feed, size_t count)
{
    wait_until(receiver_count(feed.receiver) >= count);
}

static void await_rest(struct feed feed, size_t count)
{
    await_arrivals(feed, count);
    wait_until(!*listing(feed.in) && eoio("status", feed.job).status == 0);
}

static bool has_said(struct child child, const char *words)
{
    return strstr(get_file(child.folder, "err"), words);
}

static void assert_finished(struct feed feed, int count)
{
    assert_arrived(feed, feed_numbers(1, count));
    assert_string_equal(column(audit_records(feed.job, "delivered"), "file"),
                        feed_numbers(1, count));
    assert_exit(eoio("audit", "verify", feed.job), 0);
    assert_string_equal(listing(feed.in), "");
    assert_string_equal(listing(format("%s/out", feed.folder)), "");
}

static void finish_watching(struct child watch, struct feed feed, int count)
{
    await_rest(feed, (size_t)count);
    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_finished(feed, count);
}

static void while_it_is_away_files_stay_in_staging(void **state)
{
    (void)state;
    const struct postgres *server = postgres_start("");
    struct feed feed = feed_on(postgres_url(server->port, postgres_database(server)));
    feed_stage(feed, "1.txt 3.txt");
    feed_run(feed, 75);

    postgres_stop(server);
    feed_stage(feed, "2.txt");
    struct child watch = eoio_start("watch", feed.job);
    struct child status = eoio_start("status", feed.job);
    struct outcome run = assert_exit(eoio("run", feed.job), 1);
    assert_contains(run.err, format("127.0.0.1:%d", server->port));
    assert_exit(child_finish(status), 1);
    wait_until(has_said(watch, "Connection refused"));
    assert_string_equal(listing(feed.in), "2.txt");
    assert_arrived(feed, "1.txt");

    postgres_resume(server);
    finish_watching(watch, feed, 3);
}

/* The server is told to answer before a commit is on disk, and to write it late. */
static void a_watch_works_through_a_restart_and_a_crash(void **state)
{
    (void)state;
    const struct postgres *server =
        postgres_start("synchronous_commit = off\nwal_writer_delay = 10s");
    struct feed feed = feed_on(postgres_url(server->port, postgres_database(server)));
    struct child watch = eoio_start("watch", feed.job);
    feed_stage_numbers(feed, 1, 100);
    await_arrivals(feed, 1);
    postgres_stop(server);
    postgres_resume(server);
    feed_stage_numbers(feed, 101, 200);
    await_arrivals(feed, 101);
    postgres_kill(server);
    feed_stage_numbers(feed, 201, 210);
    postgres_resume(server);
    finish_watching(watch, feed, 210);
}

/* Each round is a job of its own, which meets the fault at a later commit. */
static void the_answer_to_any_commit_may_be_lost(void **state)
{
    (void)state;
    const struct postgres *server = postgres_shared();
    struct relay *relay = relay_start(server->port);
    const char *url = postgres_url(relay_port(relay), postgres_database(server));
    int round = 0;
    for (bool struck = true; struck; round++) {
        struct feed feed = feed_on(url);
        feed_edit(feed, "name = FEED", format("name = FEED%d", round));
        feed_stage_numbers(feed, 1, 2);
        relay_trap(relay, .answer = "COMMIT", .skip = round);
        struct outcome run = eoio("run", feed.job);
        struck = relay_has_struck(relay);
        relay_trap(relay, 0);
        if (run.status)
            run = eoio("run", feed.job);
        assert_exit(run, 0);
        assert_finished(feed, 2);
    }
    assert_true(round > 5);
}

static const char *database_on_small_disk(const struct postgres *server)
{
    postgres_add_small_disk(server);
    const char *name = postgres_database(server);
    postgres_sql(server, "postgres", format("ALTER DATABASE %s SET TABLESPACE small", name));
    return name;
}

static void a_full_disk_keeps_files_in_staging_until_there_is_room(void **state)
{
    (void)state;
    const struct postgres *server = postgres_start("");
    const char *name = database_on_small_disk(server);
    struct feed feed = feed_on(postgres_url(server->port, name));
    feed_stage(feed, "1.txt");
    feed_run(feed, 0);

    const char *fill =
        "CREATE TABLE ballast (line text);"
        "INSERT INTO ballast SELECT repeat('x', 1000) FROM generate_series(1, 30000)";
    assert_contains(child_finish(postgres_sql_start(server, name, fill)).err, "No space left");
    struct buffer bytes = random_bytes(2, 3000000);
    put_bytes(feed.in, "2.txt", bytes.data, bytes.size);
    struct outcome run = assert_exit(eoio("run", feed.job, "--wait", "0s"), 1);
    assert_contains(run.err, "No space left");
    assert_contains(run.err, "Nothing is lost");
    assert_contains(listing(feed.in), "2.txt");
    assert_arrived(feed, "1.txt");

    postgres_sql(server, name, "DROP TABLE ballast");
    feed_run(feed, 0);
    assert_finished(feed, 2);
    struct received file = receiver_file(feed.receiver, 1);
    assert_same_bytes(&(struct buffer){(char *)file.bytes, file.size, 0}, &bytes);
}

static void a_file_too_large_for_the_disk_holds_up_its_own_lane_only(void **state)
{
    (void)state;
    const struct postgres *server = postgres_start("autovacuum = off");
    const char *name = database_on_small_disk(server);
    struct feed feed = feed_on(postgres_url(server->port, name));
    feed_edit(feed, "[retry]", "[sequence]\npattern = {lane}_{seq}.txt\n[retry]");
    struct buffer bytes = random_bytes(2, 30000000);
    put_bytes(feed.in, "a_1.txt", bytes.data, bytes.size);
    feed_stage(feed, "a_2.txt b_1.txt");
    /* A run ends early if the other lane happens to write in the moment that the disk is full. */
    const char *reason = "a_1.txt) stays in staging: the store's disk is too full";
    for (int runs = 1; !strstr(feed_run(feed, 1).err, reason); runs++)
        assert_true(runs < 5);
    assert_arrived(feed, "b_1.txt");
    assert_contains(assert_exit(eoio("status", feed.job), 1).out, "a_1.txt) stays in staging");

    put_bytes(feed.in, "b_2.txt", bytes.data, 3000000);
    feed_run(feed, 1);
    assert_arrived(feed, "b_1.txt b_2.txt");
    assert_string_equal(
        postgres_sql(server, name, "SELECT pg_total_relation_size('eoio.all_chunks') < 5000000"),
        "t");
}

static void files_that_fit_the_disk_only_a_few_at_a_time_all_go(void **state)
{
    (void)state;
    const struct postgres *server = postgres_start("autovacuum = off");
    struct feed feed = feed_on(postgres_url(server->port, database_on_small_disk(server)));
    struct buffer bytes = random_bytes(2, 1000000);
    for (int i = 1; i <= 20; i++)
        put_bytes(feed.in, format("%d.txt", i), bytes.data, bytes.size);
    for (int runs = 0; eoio("run", feed.job, "--wait", "0s").status != 0; runs++)
        assert_true(runs < 20);
    assert_finished(feed, 20);
}

struct cluster {
    const struct postgres *primary;
    const struct postgres *replica;
    struct feed feed;
};

/* The URL names the replica first, which must be passed over for as long as it is one. */
static struct cluster cluster_start(void)
{
    const struct postgres *primary = postgres_start("");
    const char *name = postgres_database(primary);
    const struct postgres *replica = postgres_replica(primary);
    return (struct cluster){primary, replica,
                            feed_on(format("postgresql://%s@127.0.0.1:%d,127.0.0.1:%d/%s", name,
                                           replica->port, primary->port, name))};
}

static void a_watch_follows_a_promotion_that_loses_nothing(void **state)
{
    (void)state;
    struct cluster cluster = cluster_start();
    struct feed feed = cluster.feed;
    postgres_sql(cluster.primary, "postgres",
                 "ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()");
    struct child watch = eoio_start("watch", feed.job);
    feed_stage_numbers(feed, 1, 200);
    await_arrivals(feed, 10);
    postgres_kill(cluster.primary);
    feed_stage_numbers(feed, 201, 210);
    postgres_promote(cluster.replica);
    finish_watching(watch, feed, 210);
}

static void runs_follow_a_promotion_between_them(void **state)
{
    (void)state;
    struct cluster cluster = cluster_start();
    struct feed feed = cluster.feed;
    feed_stage(feed, "1.txt 3.txt");
    feed_run(feed, 75);
    postgres_catch_up(cluster.replica);
    postgres_stop(cluster.primary);
    postgres_promote(cluster.replica);
    feed_stage(feed, "2.txt");
    feed_run(feed, 0);
    assert_finished(feed, 3);
}

/* The replica holds 1 and 2 as unsent, and misses that they go out. */
static void lag_behind(struct cluster cluster)
{
    struct feed feed = cluster.feed;
    assert_exit(eoio("hold", feed.job), 0);
    feed_stage(feed, "1.txt 2.txt");
    assert_exit(eoio("run", feed.job), 75);
    wait_until(!*listing(feed.in));
    postgres_catch_up(cluster.replica);
    postgres_stop(cluster.replica);
    assert_exit(eoio("release", feed.job), 0);
}

static void promote_the_laggard(struct cluster cluster)
{
    postgres_kill(cluster.primary);
    postgres_resume(cluster.replica);
    postgres_promote(cluster.replica);
    assert_exit(eoio("release", cluster.feed.job), 0);
    feed_stage(cluster.feed, "3.txt");
}

static void take_over_and_finish(struct feed feed)
{
    assert_contains(assert_exit(eoio("run", feed.job), 1).err, "eoio takeover");
    assert_arrived(feed, "1.txt 2.txt");
    assert_string_equal(listing(feed.in), "3.txt");
    assert_exit(eoio("takeover", feed.job, "--reason", "promoted"), 0);
    assert_string_equal(column(feed_letters(feed), "reason"), "in-doubt in-doubt");
    assert_exit(eoio("dlq", "confirm", feed.job, "--through", "2", "--reason", "they came"), 0);
    eoio("run", feed.job);
    if (json_array_size(feed_letters(feed)))
        assert_exit(eoio("dlq", "retry", feed.job, "--through", "3", "--reason", "not yet"), 0);
    feed_run(feed, 0);
    assert_finished(feed, 3);
}

static void a_replica_that_lacks_commits_sends_nothing_twice(void **state)
{
    (void)state;
    struct cluster cluster = cluster_start();
    lag_behind(cluster);
    feed_run(cluster.feed, 0);
    promote_the_laggard(cluster);
    take_over_and_finish(cluster.feed);
}

static void a_watch_that_outlives_its_commits_sends_nothing_twice(void **state)
{
    (void)state;
    struct cluster cluster = cluster_start();
    struct feed feed = cluster.feed;
    struct child watch = eoio_start("watch", feed.job);
    lag_behind(cluster);
    await_arrivals(feed, 2);
    wait_until(!*listing(format("%s/out", feed.folder)));
    promote_the_laggard(cluster);
    wait_until(has_said(watch, "eoio takeover"));
    child_kill(watch, SIGTERM);
    take_over_and_finish(feed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(while_it_is_away_files_stay_in_staging),
        cmocka_unit_test(a_watch_works_through_a_restart_and_a_crash),
        cmocka_unit_test(the_answer_to_any_commit_may_be_lost),
        cmocka_unit_test(a_full_disk_keeps_files_in_staging_until_there_is_room),
        cmocka_unit_test(a_file_too_large_for_the_disk_holds_up_its_own_lane_only),
        cmocka_unit_test(files_that_fit_the_disk_only_a_few_at_a_time_all_go),
        cmocka_unit_test(a_watch_follows_a_promotion_that_loses_nothing),
        cmocka_unit_test(runs_follow_a_promotion_between_them),
        cmocka_unit_test(a_replica_that_lacks_commits_sends_nothing_twice),
        cmocka_unit_test(a_watch_that_outlives_its_commits_sends_nothing_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
