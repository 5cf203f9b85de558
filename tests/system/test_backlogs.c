/* A backlog of small local files, whose batches go in a row: see pickup/readers.h. The first three
 * have 128, 256 and 512 files. No lane waits for a gap, so only pickup keeps the order. */

#include "support/feed.h"
#include "support/stores.h"

#include <signal.h>

enum {
    FILES = 500
};

static struct feed backlog(void)
{
    struct feed feed = feed_new("[sequence]\ngaps = ignore");
    feed_run(feed, 0);
    feed_stage_numbers(feed, 1, FILES);
    return feed;
}

static const char *received(struct feed feed)
{
    return column(audit_records(feed.job, "received"), "file");
}

static void assert_drains(struct feed feed)
{
    feed_run(feed, 0);
    assert_string_equal(received(feed), feed_numbers(1, FILES));
    assert_arrived(feed, feed_numbers(1, FILES));
    assert_string_equal(receiver_texts(feed.receiver), feed_numbers(1, FILES));
    assert_string_equal(listing(feed.in), "");
}

static void each_step_of_a_batch_may_fail_and_no_later_batch_overtakes_it(void **state)
{
    (void)state;
    static const struct {
        const char *write;
        int stored;
    } faults[] = {
        {"INSERT ON staged WHEN NEW.name LIKE '%-200.txt'", 128}, /* The claim. */
        {"INSERT ON files WHEN NEW.name = '200.txt'", 128},       /* The commit. */
        {"DELETE ON staged WHEN OLD.name LIKE '%-100.txt'", 384}, /* The release. */
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        struct feed feed = backlog();
        const char *store = format("%s/FEED.state", feed.folder);
        stores_tamper(store, "keys.db",
                      format("CREATE TRIGGER fault BEFORE %s BEGIN SELECT RAISE(ABORT, 'jammed'); "
                             "END",
                             faults[i].write));
        assert_contains(feed_run(feed, 1).err, "jammed");
        assert_string_equal(received(feed), feed_numbers(1, faults[i].stored));
        stores_tamper(store, "keys.db", "DROP TRIGGER fault");
        assert_drains(feed);
    }
}

static void a_row_that_is_killed_or_stopped_goes_on_in_order(void **state)
{
    (void)state;
    static const int signals[] = {SIGKILL, SIGTERM};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct feed feed = backlog();
        struct child watch = eoio_start("watch", feed.job);
        wait_until(!has_file(feed.in, "385.txt"));
        child_kill(watch, signals[i]);
        assert_drains(feed);
    }
}

static void files_that_come_again_behind_their_claims_are_duplicates(void **state)
{
    (void)state;
    struct feed feed = backlog();
    struct child run = eoio_start("run", feed.job);
    wait_until(!has_file(feed.in, "384.txt"));
    feed_stage_numbers(feed, 250, 384);
    assert_exit(child_finish(run), 0);
    feed_run(feed, 0);
    assert_arrived(feed, feed_numbers(1, FILES));
    assert_string_equal(column(audit_records(feed.job, "duplicate"), "file"),
                        feed_numbers(250, 384));
    assert_string_equal(listing(feed.in), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_step_of_a_batch_may_fail_and_no_later_batch_overtakes_it),
        cmocka_unit_test(a_row_that_is_killed_or_stopped_goes_on_in_order),
        cmocka_unit_test(files_that_come_again_behind_their_claims_are_duplicates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
