/* `backup` and `restore` between SQLite and PostgreSQL. */

#include "support/feed.h"
#include "support/fs_calls.h"
#include "support/postgres.h"
#include "support/relay.h"

#include "eoio/base/json.h"

#include <signal.h>
#include <string.h>

enum {
    LARGE = 5 * 1024 * 1024 + 17
};

static const char *new_database(void)
{
    return postgres_url(postgres_shared()->port, postgres_database(postgres_shared()));
}

static const char *backup_of(struct feed feed)
{
    const char *folder = format("%s/backup", scratch());
    assert_exit(eoio("backup", feed.job, folder), 0);
    return folder;
}

static void move_to(struct feed feed, const char *state)
{
    const char *backup = backup_of(feed);
    feed_keep_in(feed, state);
    assert_exit(eoio("restore", feed.job, backup), 0);
}

static const char *said(struct outcome outcome)
{
    return assert_exit(outcome, 0).out;
}

/* 1 is delivered and archived, and 2 is missing. 3 is large, 4 is empty, and 5 comes twice with
 * other bytes. There is a stray whose name is not UTF-8. */
static struct feed feed_with_a_past(const char *state)
{
    struct feed feed = feed_new("[archive]\nkeep = 7d\n[sequence]\npattern = {seq}.txt");
    feed_keep_in(feed, state);
    struct buffer large = random_bytes(3, LARGE);
    put_bytes(feed.in, "3.txt", large.data, large.size);
    put_file(feed.in, "4.txt", "");
    feed_stage(feed, "1.txt 5.txt 8.txt stray\xff");
    feed_run(feed, 1);
    put_file(feed.in, "5.txt", "other bytes");
    feed_run(feed, 1);
    assert_exit(eoio("skip", feed.job, "6-7", "--reason", "never made \xc3\xa4"), 0);
    return feed;
}

static const char *contents_of(struct feed feed)
{
    return format("%s%s%s", said(eoio("queue", feed.job, "--json")),
                  said(eoio("dlq", "list", feed.job, "--json")),
                  said(eoio("archive", "list", feed.job, "--json")));
}

static void finish_the_past(struct feed feed)
{
    assert_exit(command("rm", format("%s/stray\xff", feed.in)), 0);
    assert_exit(eoio("release", feed.job), 0);
    assert_exit(eoio("dlq", "discard", feed.job, feed_letter_id(feed, 0), "--reason", "wrong"), 0);
    feed_stage(feed, "1.txt 2.txt");
    feed_run(feed, 0);
    assert_arrived(feed, "1.txt 2.txt 3.txt 4.txt 5.txt 8.txt");
    struct received file = receiver_file(feed.receiver, 2);
    struct buffer large = random_bytes(3, LARGE);
    assert_same_bytes(&(struct buffer){(char *)file.bytes, file.size, 0}, &large);
    assert_string_equal(said(eoio("archive", "export", feed.job, "1.txt")), "1.txt");
}

static void move_along(const char *first, const char *const *states)
{
    struct feed feed = feed_with_a_past(first);
    const char *contents = contents_of(feed);
    const char *seal = put_file(feed.folder, "seal", said(eoio("audit", "seal", feed.job)));
    for (; *states; states++) {
        const char *log = said(eoio("audit", "export", feed.job));
        move_to(feed, *states);
        assert_string_equal(contents_of(feed), contents);
        assert_memory_equal(said(eoio("audit", "export", feed.job)), log, strlen(log));
    }
    finish_the_past(feed);
    assert_exit(eoio("audit", "verify", feed.job, "--seal", seal), 0);
}

static void a_job_moves_to_postgres_with_all_that_it_has(void **state)
{
    (void)state;
    move_along("old", (const char *[]){new_database(), NULL});
}

static void a_job_moves_to_another_database_and_on_to_sqlite(void **state)
{
    (void)state;
    move_along(new_database(), (const char *[]){new_database(), "new", NULL});
}

static void mapped_bytes_and_a_damaged_payload_come_along(void **state)
{
    (void)state;
    struct feed feed = feed_new("");
    feed_stage(feed, "2.txt 3.txt");
    feed_run(feed, 75);
    const char *mangle =
        format("ATTACH '%s/FEED.state/payloads.db' AS p;"
               "UPDATE chunks SET bytes = x'0000000000' WHERE bytes = CAST('3.txt' AS BLOB);"
               "INSERT INTO bodies VALUES (98, x'3c00ff3e'), (99, x'')",
               feed.folder);
    said(command("sqlite3", format("%s/FEED.state/keys.db", feed.folder), mangle));
    move_to(feed, new_database());
    assert_string_equal(said(command("sqlite3", format("%s/keys.db", backup_of(feed)),
                                     "SELECT quote(bytes) FROM bodies ORDER BY delivery")),
                        "X'3C00FF3E'\nX''\n");
    assert_exit(eoio("release", feed.job), 0);
    feed_stage(feed, "1.txt");
    feed_run(feed, 1);
    assert_arrived(feed, "1.txt 2.txt");
    assert_contains(column(feed_letters(feed), "error"), "damaged");
}

static void a_url_is_no_place_for_a_backup(void **state)
{
    (void)state;
    struct feed feed = feed_new("");
    const char *url = postgres_url(postgres_shared()->port, "none");
    assert_contains(assert_exit(eoio("backup", feed.job, url), 2).err, "a local folder");
    assert_contains(assert_exit(eoio("restore", feed.job, url), 2).err, "a local folder");
}

static void the_store_that_was_left_behind_sends_nothing(void **state)
{
    (void)state;
    const char *states[] = {"old", new_database(), "new"};
    struct feed feed = feed_new("");
    feed_keep_in(feed, states[0]);
    for (int i = 0; i < 2; i++) {
        feed_stage_numbers(feed, 2 * i + 2, 2 * i + 2);
        feed_run(feed, 75);
        move_to(feed, states[i + 1]);
        assert_exit(eoio("release", feed.job), 0);
        feed_run(feed, 75);

        feed_keep_in(feed, states[i]);
        feed_stage_numbers(feed, 2 * i + 1, 2 * i + 1);
        assert_contains(feed_run(feed, 1).err, "a newer one has worked since");
        feed_keep_in(feed, states[i + 1]);
        feed_run(feed, 0);
        assert_arrived(feed, feed_numbers(1, 2 * i + 2));
    }
}

static void a_copy_that_the_old_store_has_overtaken_needs_a_takeover(void **state)
{
    (void)state;
    struct feed feed = feed_new("");
    feed_stage(feed, "2.txt");
    feed_run(feed, 75);
    const char *backup = backup_of(feed);
    feed_stage(feed, "1.txt");
    feed_run(feed, 0);

    feed_keep_in(feed, new_database());
    assert_exit(eoio("restore", feed.job, backup), 0);
    assert_exit(eoio("release", feed.job), 0);
    assert_contains(feed_run(feed, 1).err, "eoio takeover");
    assert_exit(eoio("takeover", feed.job, "--reason", "moved"), 0);
    assert_string_equal(column(feed_letters(feed), "reason"), "in-doubt");
    assert_arrived(feed, "1.txt 2.txt");
}

/* Each copy has the payload of every file that it holds, though the holder deletes them. */
static void a_backup_beside_a_holder_is_of_one_moment(void **state)
{
    (void)state;
    struct feed feed = feed_new("");
    feed_keep_in(feed, new_database());
    feed_edit(feed, "[staging]", "[staging]\ninterval = 10ms");
    feed_stage(feed, "1.txt");
    struct child watch = eoio_start("watch", feed.job);
    wait_until(receiver_count(feed.receiver) == 1);
    for (int round = 0; round < 4; round++) {
        feed_stage_numbers(feed, 2 + round * 100, 101 + round * 100);
        const char *backup = backup_of(feed);
        struct feed copy = feed_new("");
        feed_keep_in(copy, backup);
        assert_exit(eoio("audit", "verify", copy.job), 0);
        const char *lacking =
            format("ATTACH '%s/payloads.db' AS p; SELECT count(*) FROM files WHERE"
                   " name IS NOT (SELECT CAST(bytes AS TEXT) FROM chunks"
                   " WHERE entry = id)",
                   backup);
        assert_string_equal(said(command("sqlite3", format("%s/keys.db", backup), lacking)), "0\n");
        if (!round)
            assert_contains(assert_exit(eoio("restore", feed.job, backup), 1).err, "watch on ");
    }
    wait_until(receiver_count(feed.receiver) == 401);
    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_arrived(feed, feed_numbers(1, 401));
}

static void a_restore_keeps_the_former_store_and_spares_other_jobs(void **state)
{
    (void)state;
    const char *url = new_database();
    struct feed feed = feed_new("");
    struct feed other = feed_new("");
    feed_keep_in(feed, url);
    feed_keep_in(other, url);
    feed_edit(other, "name = FEED", "name = OTHER");
    feed_stage(feed, "2.txt");
    feed_run(feed, 75);
    const char *backup = backup_of(feed);
    feed_stage(feed, "3.txt");
    feed_run(feed, 75);
    feed_stage(other, "2.txt");
    feed_run(other, 75);

    assert_contains(assert_exit(eoio("restore", other.job, backup), 1).err, "not of OTHER");
    const char *told = assert_exit(eoio("restore", feed.job, backup), 0).err;
    assert_string_equal(column(parse_json(said(eoio("queue", feed.job, "--json"))), "file"),
                        "2.txt");
    const char *former = strstr(told, backup);
    assert_non_null(former);
    assert_exit(eoio("restore", feed.job, format("%.*s", (int)strcspn(former, "\n"), former)), 0);
    assert_string_equal(column(parse_json(said(eoio("queue", feed.job, "--json"))), "file"),
                        "2.txt 3.txt");
    feed_stage(other, "1.txt");
    feed_run(other, 0);
    assert_string_equal(receiver_texts(other.receiver), "1.txt 2.txt");
}

static void kill_at_the_trap(struct relay *relay, struct child child)
{
    wait_until(relay_has_struck(relay));
    child_kill(child, SIGKILL);
    relay_cut(relay);
    relay_mend(relay);
}

static void a_restore_that_is_killed_leaves_no_store_and_can_be_repeated(void **state)
{
    (void)state;
    const char *name = postgres_database(postgres_shared());
    struct relay *relay = relay_start(postgres_shared()->port);
    struct feed feed = feed_with_a_past("old");
    const char *contents = contents_of(feed);
    const char *backup = backup_of(feed);
    feed_keep_in(feed, postgres_url(relay_port(relay), name));
    for (const char *const *at = (const char *[]){"other bytes", "never made", NULL}; *at; at++) {
        relay_trap(relay, .request = *at, .fault = RELAY_STALL);
        kill_at_the_trap(relay, eoio_start("restore", feed.job, backup));
        assert_contains(eoio("status", feed.job).out, "never run");
    }
    assert_exit(eoio("restore", feed.job, backup), 0);
    assert_string_equal(contents_of(feed), contents);
    assert_string_equal(postgres_sql(postgres_shared(), name, "SELECT count(*) FROM eoio.jobs"),
                        "1");
    finish_the_past(feed);
}

static void a_backup_that_is_killed_is_no_store(void **state)
{
    (void)state;
    struct relay *relay = relay_start(postgres_shared()->port);
    struct feed feed =
        feed_with_a_past(postgres_url(relay_port(relay), postgres_database(postgres_shared())));
    const char *contents = contents_of(feed);
    for (const char *const *at = (const char *[]){"other bytes", "never made", NULL}; *at; at++) {
        const char *folder = scratch();
        relay_trap(relay, .answer = *at, .fault = RELAY_STALL);
        kill_at_the_trap(relay, eoio_start("backup", feed.job, folder));
        assert_contains(assert_exit(eoio("restore", feed.job, folder), 1).err, "no store in");
    }
    assert_string_equal(contents_of(feed), contents);
}

static void a_backup_of_an_earlier_release_goes_into_postgres(void **state)
{
    (void)state;
    const char *folder = scratch();
    const char *backup = format("%s/backup", folder);
    assert_exit(command("cp", "-r", "tests/fixtures/format-1", backup), 0);
    const char *job = put_file(folder, "job.ini",
                               format("[job]\nname = FIXTURE\nstate = %s\n[staging]\nurl = in\n"
                                      "ready = rename\n[target]\nurl = out\n",
                                      new_database()));
    assert_exit(eoio("restore", job, backup), 0);
    assert_exit(eoio("audit", "verify", job, "--seal", "tests/fixtures/format-1/seal"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_moves_to_postgres_with_all_that_it_has),
        cmocka_unit_test(a_job_moves_to_another_database_and_on_to_sqlite),
        cmocka_unit_test(mapped_bytes_and_a_damaged_payload_come_along),
        cmocka_unit_test(a_url_is_no_place_for_a_backup),
        cmocka_unit_test(the_store_that_was_left_behind_sends_nothing),
        cmocka_unit_test(a_copy_that_the_old_store_has_overtaken_needs_a_takeover),
        cmocka_unit_test(a_backup_beside_a_holder_is_of_one_moment),
        cmocka_unit_test(a_restore_keeps_the_former_store_and_spares_other_jobs),
        cmocka_unit_test(a_restore_that_is_killed_leaves_no_store_and_can_be_repeated),
        cmocka_unit_test(a_backup_that_is_killed_is_no_store),
        cmocka_unit_test(a_backup_of_an_earlier_release_goes_into_postgres),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
