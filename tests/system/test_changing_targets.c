/* Further targets come, go and move with the job file. */

#include "support/pair.h"

static void add_lake(struct pair pair)
{
    feed_edit(pair.feed, "[sequence]", LAKE "[sequence]");
}

static void a_new_target_joins_where_the_main_one_stands(void **state)
{
    (void)state;
    struct pair pair = pair_new("");
    feed_stage(pair.feed, "a_1 a_3 b_2");
    feed_run(pair.feed, 75);
    add_lake(pair);
    assert_contains(eoio("status", pair.feed.job).out, "target lake: it is new in the job file");
    feed_stage(pair.feed, "a_1 a_2");
    feed_run(pair.feed, 75);
    assert_string_equal(receiver_names(pair.lake), "a_2 a_3");
    feed_stage(pair.feed, "b_1");
    feed_run(pair.feed, 0);
    assert_string_equal(receiver_names(pair.lake), "a_2 a_3 b_1 b_2");
    assert_arrived(pair.feed, "a_1 a_2 a_3 b_1 b_2");
}

static void a_new_target_gets_no_file_that_is_incomplete_or_held(void **state)
{
    (void)state;
    struct pair pair = pair_new("");
    put_file(pair.feed.in, "a_1", "<?xml version='1.0'?><order>");
    feed_stage(pair.feed, "b_2");
    feed_run(pair.feed, 1);
    assert_exit(eoio("hold", pair.feed.job, "--reason", "r"), 0);
    add_lake(pair);
    feed_stage(pair.feed, "b_1");
    feed_run(pair.feed, 1);
    assert_int_equal(receiver_count(pair.lake), 0);
    assert_exit(eoio("release", pair.feed.job, "--reason", "r"), 0);
    feed_run(pair.feed, 1);
    assert_string_equal(receiver_names(pair.lake), "b_1 b_2");
    put_file(pair.feed.in, "a_1", "<?xml version='1.0'?><order></order>");
    feed_run(pair.feed, 0);
    assert_string_equal(receiver_names(pair.lake), "b_1 b_2 a_1");
}

static void a_target_that_waits_for_files_leaves_only_on_a_persons_word(void **state)
{
    (void)state;
    struct pair pair = pair_with_state(LAKE);
    feed_run(pair.feed, 0);
    assert_exit(eoio("hold", pair.feed.job, "--target", "lake", "--reason", "r"), 0);
    feed_stage(pair.feed, "a_1 a_2");
    feed_run(pair.feed, 75);
    assert_contains(eoio("forget", pair.feed.job, "--target", "lake", "--reason", "r").err,
                    "Take it out there first");
    feed_edit(pair.feed, LAKE, "");
    feed_stage(pair.feed, "a_3");
    assert_contains(feed_run(pair.feed, 2).err, "still waits for 2 files");
    assert_contains(assert_exit(eoio("status", pair.feed.job), 1).out, "still waits for 2 files");
    assert_true(has_file(pair.feed.in, "a_3"));
    assert_exit(eoio("forget", pair.feed.job, "--target", "lake", "--reason", "r"), 0);
    feed_run(pair.feed, 0);
    assert_arrived(pair.feed, "a_1 a_2 a_3");
    assert_string_equal(column(audit_records(pair.feed.job, "discarded"), "file"), "a_1 a_2");
    assert_int_equal(receiver_count(pair.lake), 0);
}

static void a_target_that_leaves_in_doubt_never_gets_that_file_again(void **state)
{
    (void)state;
    static const char erp[] = "[target.erp]\ncommand = cat >>erp; kill -9 $$\n";
    struct pair pair = pair_new(erp);
    assert_exit(eoio("hold", pair.feed.job, "--target", "main"), 0);
    feed_stage(pair.feed, "a_1");
    feed_run(pair.feed, 1);
    feed_edit(pair.feed, erp, "");
    assert_exit(eoio("forget", pair.feed.job, "--target", "erp", "--reason", "r"), 0);
    assert_exit(eoio("audit", "verify", pair.feed.job), 0);
    feed_edit(pair.feed, "[sequence]", format("%s[sequence]", erp));
    assert_exit(eoio("release", pair.feed.job), 0);
    feed_run(pair.feed, 0);
    assert_string_equal(get_file(pair.feed.folder, "erp"), "a_1");
    assert_arrived(pair.feed, "a_1");
}

/* The lake has both files, and the main target none. */
static struct pair lake_ahead(void)
{
    struct pair pair = pair_new(LAKE);
    feed_run(pair.feed, 0);
    assert_exit(eoio("hold", pair.feed.job, "--target", "main", "--reason", "r"), 0);
    feed_stage(pair.feed, "a_1 a_2");
    feed_run(pair.feed, 75);
    assert_string_equal(receiver_names(pair.lake), "a_1 a_2");
    return pair;
}

static void a_target_that_comes_back_gets_nothing_twice(void **state)
{
    (void)state;
    struct pair pair = lake_ahead();
    feed_edit(pair.feed, LAKE, "");
    feed_stage(pair.feed, "a_3");
    feed_run(pair.feed, 75);
    add_lake(pair);
    assert_exit(eoio("release", pair.feed.job, "--reason", "r"), 0);
    feed_run(pair.feed, 0);
    assert_string_equal(receiver_names(pair.lake), "a_1 a_2 a_3");
    assert_arrived(pair.feed, "a_1 a_2 a_3");
}

static void no_target_takes_the_place_of_another_that_has_had_stored_files(void **state)
{
    (void)state;
    struct pair pair = lake_ahead();
    feed_edit(pair.feed, "[target.lake]", "[target.pond]");
    assert_contains(feed_run(pair.feed, 2).err, "pond cannot take the place of lake");
    feed_edit(pair.feed, "[target.pond]\nurl = lake", "[target.lake]\nurl = ./out");
    feed_edit(pair.feed, "url = out", "url = lake");
    assert_contains(feed_run(pair.feed, 2).err, "main cannot take the place of lake");
    assert_string_equal(receiver_names(pair.lake), "a_1 a_2");
}

static void another_spelling_of_a_place_is_no_way_round_that(void **state)
{
    (void)state;
    struct pair pair = lake_ahead();
    assert_exit(command("ln", "-s", "lake", format("%s/link", pair.feed.folder)), 0);
    feed_edit(pair.feed, LAKE, "");
    feed_run(pair.feed, 75);
    feed_edit(pair.feed, "[sequence]", "[target.pond]\nurl = link\n[sequence]");
    assert_contains(feed_run(pair.feed, 2).err, "pond cannot take the place of lake");
    feed_edit(pair.feed, "url = link", "command = cat >>pond");
    assert_exit(eoio("release", pair.feed.job, "--target", "pond"), 0);
    feed_run(pair.feed, 75);
    assert_string_equal(get_file(pair.feed.folder, "pond"), "a_1a_2");
    assert_string_equal(receiver_names(pair.lake), "a_1 a_2");
}

static void targets_that_stand_apart_change_their_addresses_one_at_a_time(void **state)
{
    (void)state;
    struct pair pair =
        pair_new("[target.one]\ncommand = cat >>x\n[target.two]\ncommand = cat >>y\n");
    assert_exit(eoio("hold", pair.feed.job, "--target", "two"), 0);
    feed_stage(pair.feed, "a_1");
    feed_run(pair.feed, 75);
    feed_edit(pair.feed, ">>x", ">> y");
    feed_edit(pair.feed, ">>y", ">> x");
    assert_contains(feed_run(pair.feed, 2).err, "one may be taking the place of two");
    feed_edit(pair.feed, ">> y", ">>x");
    feed_edit(pair.feed, ">> x", ">>z");
    assert_exit(eoio("release", pair.feed.job), 0);
    feed_run(pair.feed, 0);
    assert_string_equal(get_file(pair.feed.folder, "x"), "a_1");
    assert_string_equal(get_file(pair.feed.folder, "z"), "a_1");
}

static void a_renamed_target_knows_the_business_keys_from_before(void **state)
{
    (void)state;
    struct pair pair = pair_new(LAKE KEYS);
    put_file(pair.feed.in, "a_1", "key=1 first");
    feed_run(pair.feed, 0);
    feed_edit(pair.feed, "[target.lake]", "[target.pond]");
    put_file(pair.feed.in, "a_2", "key=1 again");
    put_file(pair.feed.in, "a_3", "key=2");
    feed_run(pair.feed, 0);
    assert_string_equal(receiver_names(pair.lake), "a_1 a_3");
}

static void a_file_that_waited_at_the_joining_is_no_duplicate_of_itself(void **state)
{
    (void)state;
    struct pair pair = pair_new(KEYS);
    put_file(pair.feed.in, "a_2", "key=2");
    put_file(pair.feed.in, "a_3", "key=3 bad");
    feed_run(pair.feed, 75);
    feed_edit(
        pair.feed, "[sequence]",
        "[target.erp]\ncommand = grep -v bad >>erp || { echo HTTP 400 >&2; false; }\n[sequence]");
    assert_exit(eoio("hold", pair.feed.job, "--target", "erp"), 0);
    put_file(pair.feed.in, "a_1", "key=1");
    feed_run(pair.feed, 75);
    assert_exit(eoio("release", pair.feed.job), 0);
    feed_run(pair.feed, 1);
    assert_exit(eoio("dlq", "replace", pair.feed.job, feed_letter_id(pair.feed, 0),
                     put_file(scratch(), "good", "key=3 good"), "--reason", "r"),
                0);
    feed_run(pair.feed, 0);
    assert_string_equal(get_file(pair.feed.folder, "erp"), "key=1\nkey=2\nkey=3 good\n");
    assert_arrived(pair.feed, "a_1 a_2 a_3");
}

static void a_restored_store_doubts_what_each_target_has_yet_to_get(void **state)
{
    (void)state;
    struct pair pair = pair_new("");
    const char *backup = format("%s/backup", scratch());
    feed_stage(pair.feed, "a_2");
    feed_run(pair.feed, 75);
    assert_exit(eoio("backup", pair.feed.job, backup), 0);
    add_lake(pair);
    feed_stage(pair.feed, "a_1");
    feed_run(pair.feed, 0);
    assert_exit(eoio("restore", pair.feed.job, backup, "--reason", "r"), 0);
    assert_exit(eoio("takeover", pair.feed.job, "--reason", "r"), 0);
    assert_exit(eoio("skip", pair.feed.job, "1", "--lane", "a", "--reason", "r"), 0);
    feed_run(pair.feed, 1);
    assert_string_equal(column(feed_letters(pair.feed), "reason"), "in-doubt in-doubt");
    assert_string_equal(receiver_names(pair.lake), "a_1 a_2");
    assert_arrived(pair.feed, "a_1 a_2");
}

static void a_target_that_is_put_back_after_a_restore_does_not_escape_the_doubt(void **state)
{
    (void)state;
    struct pair pair = pair_new(LAKE);
    assert_exit(eoio("hold", pair.feed.job, "--target", "lake"), 0);
    const char *backup = format("%s/backup", scratch());
    feed_stage(pair.feed, "a_1");
    feed_run(pair.feed, 75);
    assert_exit(eoio("backup", pair.feed.job, backup), 0);
    assert_exit(eoio("release", pair.feed.job), 0);
    feed_run(pair.feed, 0);
    feed_edit(pair.feed, LAKE, "");
    assert_exit(eoio("restore", pair.feed.job, backup, "--reason", "r"), 0);
    assert_contains(assert_exit(eoio("takeover", pair.feed.job, "--reason", "r"), 2).err,
                    "[target.lake] is gone");
    add_lake(pair);
    assert_exit(eoio("takeover", pair.feed.job, "--reason", "r"), 0);
    assert_string_equal(column(feed_letters(pair.feed), "reason"), "in-doubt");
}

static void a_takeover_ends_no_hold_that_a_person_has_set_since_the_restore(void **state)
{
    (void)state;
    struct pair pair = pair_new(LAKE);
    const char *backup = format("%s/backup", scratch());
    feed_run(pair.feed, 0);
    assert_exit(eoio("backup", pair.feed.job, backup), 0);
    assert_exit(eoio("restore", pair.feed.job, backup), 0);
    assert_exit(eoio("hold", pair.feed.job, "--target", "lake"), 0);
    assert_exit(eoio("takeover", pair.feed.job, "--reason", "r"), 0);
    feed_run(pair.feed, 75);
    feed_stage(pair.feed, "a_1");
    feed_run(pair.feed, 75);
    assert_int_equal(receiver_count(pair.lake), 0);
    assert_arrived(pair.feed, "a_1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_target_joins_where_the_main_one_stands),
        cmocka_unit_test(a_new_target_gets_no_file_that_is_incomplete_or_held),
        cmocka_unit_test(a_target_that_waits_for_files_leaves_only_on_a_persons_word),
        cmocka_unit_test(a_target_that_leaves_in_doubt_never_gets_that_file_again),
        cmocka_unit_test(a_target_that_comes_back_gets_nothing_twice),
        cmocka_unit_test(no_target_takes_the_place_of_another_that_has_had_stored_files),
        cmocka_unit_test(another_spelling_of_a_place_is_no_way_round_that),
        cmocka_unit_test(targets_that_stand_apart_change_their_addresses_one_at_a_time),
        cmocka_unit_test(a_renamed_target_knows_the_business_keys_from_before),
        cmocka_unit_test(a_file_that_waited_at_the_joining_is_no_duplicate_of_itself),
        cmocka_unit_test(a_restored_store_doubts_what_each_target_has_yet_to_get),
        cmocka_unit_test(a_target_that_is_put_back_after_a_restore_does_not_escape_the_doubt),
        cmocka_unit_test(a_takeover_ends_no_hold_that_a_person_has_set_since_the_restore),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
