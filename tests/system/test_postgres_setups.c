/* A PostgreSQL store behind TLS, passwords and PgBouncer, and one that many jobs share. */

#include "support/feed.h"
#include "support/fs_calls.h"
#include "support/postgres.h"
#include "support/web.h"

#include "eoio/base/memory.h"

#include <signal.h>
#include <stdlib.h>

static struct feed feed_on(const char *state)
{
    struct feed feed = feed_new("");
    feed_keep_in(feed, state);
    feed_stage(feed, "1.txt");
    return feed;
}

/* Returns what the run has said. */
static const char *assert_refused(struct feed feed, const char *words)
{
    assert_contains(assert_exit(eoio("check", feed.job), 1).out, words);
    struct outcome run = assert_exit(eoio("run", feed.job), 1);
    assert_contains(run.err, words);
    assert_string_equal(listing(feed.in), "1.txt");
    assert_arrived(feed, "");
    return run.err;
}

static void assert_works(struct feed feed)
{
    assert_exit(eoio("check", feed.job), 0);
    feed_run(feed, 0);
    assert_arrived(feed, "1.txt");
}

static void tls_settings_are_libpqs(void **state)
{
    (void)state;
    const struct postgres *server = postgres_start("");
    const char *certificate = web_certificate("127.0.0.1");
    const char *url = postgres_url(server->port, postgres_database(server));
    assert_refused(feed_on(format("%s?sslmode=require", url)), "does not support SSL");
    postgres_use_tls(server, certificate);
    assert_refused(feed_on(format("%s?sslmode=disable", url)), "no encryption");
    const char *verified = format("%s?sslmode=verify-full&sslrootcert=", url);
    assert_refused(feed_on(format("%s%s", verified, web_certificate("127.0.0.1"))),
                   "certificate verify failed");
    assert_works(feed_on(format("%s%s", verified, certificate)));
}

static void the_password_comes_from_a_file_and_is_never_shown(void **state)
{
    (void)state;
    const struct postgres *server = postgres_shared();
    const char *name = postgres_database(server);
    const char *url = postgres_url(server->port, name);
    postgres_password(server, name, "it's 100% secret");
    assert_refused(feed_on(url), "password");
    struct feed feed = feed_on(format("%s\npassword_file = password", url));
    put_file(feed.folder, "password", "another secret\n");
    assert_lacks(assert_refused(feed, "password authentication failed"), "secret");
    put_file(feed.folder, "password", "it's 100% secret\r\n");
    assert_works(feed);
}

static void a_role_without_rights_is_told_what_it_needs(void **state)
{
    (void)state;
    const struct postgres *server = postgres_shared();
    const char *name = postgres_database(server);
    postgres_sql(server, name, "CREATE ROLE guest LOGIN");
    struct feed feed = feed_on(format("postgresql://guest@127.0.0.1:%d/%s", server->port, name));
    assert_refused(feed, "permission denied");
    postgres_sql(server, name, "CREATE SCHEMA eoio AUTHORIZATION guest");
    assert_works(feed);
    assert_refused(feed_on(postgres_url(server->port, name)), "permission denied");
}

static void a_missing_database_and_a_replica_are_named(void **state)
{
    (void)state;
    const struct postgres *server = postgres_start("");
    const char *name = postgres_database(server);
    assert_refused(feed_on(format("%s_typo", postgres_url(server->port, name))), "does not exist");
    assert_refused(feed_on(postgres_url(postgres_replica(server)->port, name)), "read-only");
}

static void pgbouncer_works_by_sessions(void **state)
{
    (void)state;
    const struct postgres *server = postgres_shared();
    const char *name = postgres_database(server);
    struct feed feed = feed_on(postgres_url(postgres_add_pgbouncer(server, "session", name), name));
    assert_works(feed);
    assert_exit(eoio("hold", feed.job), 0);
    struct child watches[] = {eoio_start("watch", feed.job), eoio_start("watch", feed.job)};
    feed_stage_numbers(feed, 2, 20);
    assert_exit(eoio("retry", feed.job), 0);
    assert_exit(eoio("release", feed.job), 0);
    wait_until(receiver_count(feed.receiver) == 20);
    for (size_t i = 0; i < COUNT_OF(watches); i++)
        child_kill(watches[i], SIGTERM);
    feed_run(feed, 0);
    assert_arrived(feed, feed_numbers(1, 20));
}

static void pgbouncer_is_refused_by_transactions(void **state)
{
    (void)state;
    const struct postgres *server = postgres_shared();
    const char *name = postgres_database(server);
    int port = postgres_add_pgbouncer(server, "transaction", name);
    assert_refused(feed_on(postgres_url(port, name)), "pool_mode = session");
}

static void a_second_job_of_one_name_is_refused_under_any_url(void **state)
{
    (void)state;
    const char *url = postgres_url(postgres_shared()->port, postgres_database(postgres_shared()));
    struct feed first = feed_on(url);
    feed_stage(first, "3.txt");
    feed_run(first, 75);
    struct feed second = feed_on(format("%s?connect_timeout=30", url));
    assert_contains(assert_exit(eoio("run", second.job), 2).err, "belongs to");
    assert_string_equal(listing(second.in), "1.txt");
}

/* A service's private /var/tmp does not outlast its run. */
static void a_service_has_its_scratch_files_in_its_state_directory(void **state)
{
    (void)state;
    struct feed feed =
        feed_on(postgres_url(postgres_shared()->port, postgres_database(postgres_shared())));
    const char *folder = scratch();
    assert_exit(command("env", "-u", "TMPDIR", format("STATE_DIRECTORY=%s:%s", folder, feed.acks),
                        eoio_path(), "run", feed.job),
                0);
    assert_contains(listing(folder), "eoio-");
}

/* The log spells each of its bytes with four, and no index can compress them. */
static const char *long_name(uint64_t seed)
{
    struct buffer bytes = random_bytes(seed, 250);
    for (size_t i = 0; i < bytes.size; i++)
        bytes.data[i] = (char)(0x80 | (bytes.data[i] & 0x3f));
    return format("%.250s", bytes.data);
}

static const char *long_folders(const char *folder, int count)
{
    while (count--)
        folder = make_folder(folder, long_name((uint64_t)count + 1));
    return folder;
}

static void no_path_is_too_long_for_an_index(void **state)
{
    (void)state;
    const char *url = postgres_url(postgres_shared()->port, postgres_database(postgres_shared()));
    struct feed feed = feed_new("[sequence]\npattern = */*/*/*/*_{seq}.txt\n"
                                "[content]\nname = {seq}.txt");
    feed_keep_in(feed, url);
    put_file(long_folders(feed.in, 4), format("%.200s_1.txt", long_name(20)), "one");
    feed_run(feed, 0);
    assert_arrived(feed, "1.txt");

    feed = feed_new("[sequence]\npattern = */*/*/*/*/*/*/*/*/*/*/*/{seq}.txt");
    feed_keep_in(feed, url);
    feed_edit(feed, "name = FEED", "name = DEEP");
    put_file(long_folders(feed.in, 12), "1.txt", "one");
    assert_contains(feed_run(feed, 1).err, "its path has more than 1,024 bytes");
}

static long number_from(const struct postgres *server, const char *name, const char *sql)
{
    return strtol(postgres_sql(server, name, sql), NULL, 10);
}

/* The sanitizers would make this story take minutes. */
static const char *plain_eoio_path(void)
{
    return format("%s/eoio", getenv("BUILD") ? getenv("BUILD") : "build");
}

static void five_hundred_jobs_fit_the_default_limit_of_connections(void **state)
{
    (void)state;
    enum {
        JOBS = 500
    };
    const struct postgres *server = postgres_start("");
    const char *name = postgres_database(server);
    assert_int_equal(number_from(server, name, "SHOW max_connections"), 100);
    const char *root = scratch();
    const char *argv[JOBS + 3] = {plain_eoio_path(), "watch"};
    struct receiver *receiver = receiver_start(make_folder(root, "out"));
    for (int i = 0; i < JOBS; i++) {
        put_file(make_folder(root, format("in%d", i)), format("%d_1.txt", i), "one");
        argv[2 + i] = put_file(root, format("%d.ini", i),
                               format("[job]\nname = J%d\nstate = %s\n[staging]\nurl = in%d\n"
                                      "ready = rename\n[sequence]\npattern = {lane}_{seq}.txt\n"
                                      "[target]\nurl = out\n",
                                      i, postgres_url(server->port, name), i));
    }
    struct child watch = child_start(argv);
    for (size_t arrived = 0; arrived < JOBS; arrived++)
        wait_until(receiver_count(receiver) > arrived);
    assert_in_range(number_from(server, name,
                                "SELECT count(*) FROM pg_stat_activity"
                                " WHERE backend_type = 'client backend'"),
                    2, 24);
    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_lacks(get_file(server->folder, "log"), "too many clients");
    assert_lacks(get_file(server->folder, "log"), "connection slots");
}

static void tables_stay_small_under_churn(void **state)
{
    (void)state;
    enum {
        ROUNDS = 4,
        FILES = 40,
        SIZE = 250000
    };
    const struct postgres *server = postgres_start("autovacuum_naptime = 1s");
    const char *name = postgres_database(server);
    struct feed feed = feed_on(postgres_url(server->port, name));
    const char *size = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class"
                       " WHERE relkind = 'r' AND relnamespace = 'eoio'::regnamespace";
    struct buffer bytes = random_bytes(1, SIZE);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < FILES; i++)
            put_bytes(feed.in, format("%d.txt", 2 + round * FILES + i), bytes.data, bytes.size);
        assert_exit(eoio("run", feed.job), 0);
    }
    wait_until(number_from(server, name, size) < ROUNDS * FILES * SIZE / 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tls_settings_are_libpqs),
        cmocka_unit_test(the_password_comes_from_a_file_and_is_never_shown),
        cmocka_unit_test(a_role_without_rights_is_told_what_it_needs),
        cmocka_unit_test(a_missing_database_and_a_replica_are_named),
        cmocka_unit_test(pgbouncer_works_by_sessions),
        cmocka_unit_test(pgbouncer_is_refused_by_transactions),
        cmocka_unit_test(a_second_job_of_one_name_is_refused_under_any_url),
        cmocka_unit_test(a_service_has_its_scratch_files_in_its_state_directory),
        cmocka_unit_test(no_path_is_too_long_for_an_index),
        cmocka_unit_test(five_hundred_jobs_fit_the_default_limit_of_connections),
        cmocka_unit_test(tables_stay_small_under_churn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
