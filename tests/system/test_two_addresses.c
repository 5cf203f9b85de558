/* A target that is the job's staging folder, on a server that does not show it plainly. */

#include "support/feed.h"
#include "support/sftp_faults.h"

static void staging_that_hides_dot_files_gets_no_delivery(void **state)
{
    (void)state;
    const struct sshd *staging = sshd_start();
    const struct sshd *target = sshd_start();
    sftp_faults(staging, "hide-dots");
    sftp_faults(target, "hide-dots");
    const char *ways[] = {"", "publish = direct"};
    for (int i = 0; i < 2; i++) {
        struct feed feed = feed_new("[sequence]\npattern = p_{seq}.csv");
        feed_edit(feed, "url = in", sshd_lines(staging, feed.in));
        feed_edit(feed, "url = out", format("%s\n%s", sshd_lines(target, feed.in), ways[i]));
        feed_stage(feed, "p_1.csv");
        assert_contains(feed_run(feed, 1).err, "staging folder under another address");
        assert_string_equal(listing(feed.in), "");
    }
}

static struct feed feed_to_server(const struct sshd *sshd, bool same, const char *staging,
                                  const char *target)
{
    struct feed feed = feed_new("[sequence]\npattern = p_{seq}.csv");
    const char *folder = same ? feed.in : format("%s/out", feed.folder);
    feed_edit(feed, "url = out", format("%s\n%s", sshd_lines(sshd, folder), target));
    feed_edit(feed, "url = in", format("url = in\nlinger = 0s\n%s", staging));
    return feed;
}

static void the_witness_gives_away_staging_that_shows_no_mark(void **state)
{
    (void)state;
    const struct sshd *sshd = sshd_start();
    const char *ways[][2] = {{"owner_mark = no", ""}, {"", "write_only = yes"}};
    for (int i = 0; i < 2; i++) {
        struct feed feed = feed_to_server(sshd, true, ways[i][0], ways[i][1]);
        feed_stage(feed, "p_1.csv");
        assert_contains(feed_run(feed, 1).err, "staging folder under another address");
        assert_string_equal(listing(feed.in), "");
    }
}

static void staging_that_moves_onto_an_old_target_is_noticed(void **state)
{
    (void)state;
    struct feed feed = feed_new("[sequence]\npattern = p_{seq}.csv");
    const char *out = make_folder(feed.folder, "theirs");
    feed_edit(feed, "url = out", sshd_lines(sshd_start(), out));
    feed_stage(feed, "p_1.csv");
    feed_run(feed, 0);
    assert_exit(command("sh", "-c", "printf ++++++++ >>$(echo $0/*/probation-*)", feed.folder), 0);

    feed_edit(feed, "url = in", "url = theirs");
    put_file(out, "p_2.csv", "p_2.csv");
    assert_contains(feed_run(feed, 1).err, "is this job's staging folder under another address");
    assert_string_equal(listing(out), "p_1.csv");
    assert_int_equal(json_array_size(audit_records(feed.job, "duplicate")), 0);
}

static void pickup_leaves_a_delivery_where_nothing_can_be_compared(void **state)
{
    (void)state;
    const struct sshd *sshd = sshd_start();
    const char *names[][2] = {{"", "p_1.csv"}, {"name = p_0{seq}.csv", "p_01.csv"}};
    for (int i = 0; i < 2; i++) {
        struct feed feed = feed_to_server(
            sshd, true, "", format("write_only = yes\ntemp_dir = %s\n%s", scratch(), names[i][0]));
        feed_stage(feed, "p_1.csv");
        eoio("run", feed.job);
        eoio("run", feed.job);
        assert_string_equal(listing(feed.in), names[i][1]);
        assert_contains(eoio("status", feed.job).out, "looks like this job's own delivery");
        assert_exit(eoio("accept", feed.job, names[i][1], "--reason", "it is a resend"), 0);
        feed_run(feed, 0);
        assert_int_equal(json_array_size(audit_records(feed.job, "duplicate")), 1);
    }
}

/* Of p_1.csv, which came last, the log keeps the arrival and not the delivery. */
static void a_prune_costs_no_delivery_its_place_and_holds_no_new_file(void **state)
{
    (void)state;
    struct feed feed = feed_to_server(sshd_start(), true, "",
                                      format("write_only = yes\ntemp_dir = %s", scratch()));
    feed_stage(feed, "p_2.csv p_4.csv");
    eoio("run", feed.job);
    feed_stage(feed, "p_1.csv");
    eoio("run", feed.job);
    assert_exit(
        eoio("audit", "prune", feed.job, "--before", "0s", "--to", format("%s/old", feed.folder)),
        0);
    feed_stage(feed, "p_3.csv");
    eoio("run", feed.job);
    eoio("run", feed.job);
    assert_string_equal(listing(feed.in), "p_1.csv p_2.csv p_3.csv p_4.csv");
    assert_contains(column(audit_records(feed.job, "delivered"), "file"), "p_3.csv p_4.csv");
}

static void a_new_file_that_looks_like_a_delivery_is_not_overtaken(void **state)
{
    (void)state;
    struct feed feed = feed_to_server(sshd_start(), false, "owner_mark = no",
                                      format("write_only = yes\ntemp_dir = %s", scratch()));
    feed_edit(feed, "pattern = p_{seq}.csv", "seq_from = regex [0-9]+\ngaps = ignore");
    put_file(feed.in, "same.csv", "1");
    feed_run(feed, 0);
    put_file(feed.in, "same.csv", "2");
    assert_exit(command("touch", format("%s/same.csv", feed.in)), 0);
    put_file(feed.in, "other.csv", "3");
    assert_contains(feed_run(feed, 1).err, "looks like this job's own delivery");
    assert_exit(eoio("accept", feed.job, "same.csv", "--reason", "it is new"), 0);
    feed_run(feed, 0);
    assert_string_equal(column(audit_records(feed.job, "delivered"), "seq"), "1 2 3");
}

static void a_prompt_resend_is_a_duplicate_once_the_folders_are_known_apart(void **state)
{
    (void)state;
    const struct sshd *sshd = sshd_start();
    const char *ways[][2] = {{"", ""}, {"owner_mark = no", ""}, {"", "write_only = yes"}};
    for (int i = 0; i < 3; i++) {
        struct feed feed = feed_to_server(sshd, false, ways[i][0], ways[i][1]);
        for (int turn = 0; turn < 2; turn++) {
            feed_stage(feed, "p_1.csv");
            assert_exit(command("touch", format("%s/p_1.csv", feed.in)), 0);
            feed_run(feed, 0);
        }
        assert_arrived(feed, "p_1.csv");
        assert_int_equal(json_array_size(audit_records(feed.job, "duplicate")), 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(staging_that_hides_dot_files_gets_no_delivery),
        cmocka_unit_test(the_witness_gives_away_staging_that_shows_no_mark),
        cmocka_unit_test(staging_that_moves_onto_an_old_target_is_noticed),
        cmocka_unit_test(pickup_leaves_a_delivery_where_nothing_can_be_compared),
        cmocka_unit_test(a_prune_costs_no_delivery_its_place_and_holds_no_new_file),
        cmocka_unit_test(a_new_file_that_looks_like_a_delivery_is_not_overtaken),
        cmocka_unit_test(a_prompt_resend_is_a_duplicate_once_the_folders_are_known_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
