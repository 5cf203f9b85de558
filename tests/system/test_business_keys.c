/* Files of several orders, keys in several lanes, and files that come again after `retention`. */

#include "support/feed.h"

#include "eoio/base/memory.h"

#include <sqlite3.h>

static struct feed feed_of_lanes(const char *lines)
{
    return feed_new(
        format("[sequence]\npattern = {lane}{seq}\n[duplicates]\nkey = //No\n%s", lines));
}

/* An order for each digit. Each file has its own bytes. */
static void stage_orders(struct feed feed, const char *name, const char *digits)
{
    const char *orders = "";
    for (; *digits; digits++)
        orders = format("%s<o><No>%c</No></o>", orders, *digits);
    put_file(feed.in, name, format("<b sent='%s'>%s</b>", name, orders));
}

static void decide(struct feed feed, const char *verb)
{
    assert_exit(eoio("dlq", verb, feed.job, feed_letter_id(feed, 0), "--reason", "asked"), 0);
}

static const char *duplicates(struct feed feed)
{
    return column(audit_records(feed.job, "duplicate"), "file");
}

static void change_store(struct feed feed, const char *sql)
{
    const char *found = command("sh", "-c", "printf %s \"$0\"/*.state/keys.db", feed.folder).out;
    sqlite3 *db = NULL;
    assert_int_equal(sqlite3_open(found, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    assert_true(sqlite3_total_changes(db) > 0);
    sqlite3_close(db);
}

static void files_that_overlap_in_part_ask_a_person(void **state)
{
    (void)state;
    static const char *const rules[] = {"key = //No", "key = concat('PO', normalize-space(//No))",
                                        "regex = <No>(\\d+)", "key = //No\naction = flag"};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct feed feed = feed_new(format("[ack]\nurl = acks\n[duplicates]\n%s", rules[i]));
        stage_orders(feed, "a1", "78");
        stage_orders(feed, "a2", "79");
        const char *said = feed_run(feed, 1).err;
        assert_contains(said, "1 of its 2 business keys went out before");
        assert_contains(said, "7 in a1");
        assert_string_equal(listing(feed.acks), "a1.ack.xml");

        stage_orders(feed, "a2", "9");
        feed_run(feed, 0);
        assert_arrived(feed, "a1 a2");
        assert_string_equal(duplicates(feed), "");
    }
}

static void only_the_same_orders_are_dropped(void **state)
{
    (void)state;
    struct feed feed = feed_of_lanes("");
    stage_orders(feed, "a1", "78");
    stage_orders(feed, "a2", "78");
    stage_orders(feed, "a3", "56");
    stage_orders(feed, "a4", "8");
    assert_contains(feed_run(feed, 1).err, "(8) went out before, as one of several in a1");
    decide(feed, "discard");
    stage_orders(feed, "a5", "1");
    stage_orders(feed, "a6", "21");
    assert_contains(feed_run(feed, 1).err, "such as 1 in a5");
    decide(feed, "retry");
    feed_run(feed, 0);
    assert_arrived(feed, "a1 a3 a5 a6");
    assert_string_equal(duplicates(feed), "a2");
}

static void a_stored_key_that_is_only_a_files_first_drops_no_other_order(void **state)
{
    (void)state;
    struct feed feed = feed_of_lanes("");
    stage_orders(feed, "a1", "78");
    const char *same = get_file(feed.in, "a1");
    feed_run(feed, 0);
    change_store(feed, "DELETE FROM orders; UPDATE receipts SET business_key = '7'");
    put_file(feed.in, "a2", same);
    stage_orders(feed, "a3", "79");
    assert_contains(feed_run(feed, 1).err, "such as 7 in a1");
    assert_string_equal(duplicates(feed), "a2");
}

static void a_key_made_to_match_once_asks_no_more_about_item_numbers(void **state)
{
    (void)state;
    struct feed feed = feed_of_lanes("");
    stage_orders(feed, "a1", "712");
    feed_run(feed, 0);
    feed_edit(feed, "//No", "(//No)[1]");
    stage_orders(feed, "a2", "812");
    stage_orders(feed, "a3", "71");
    assert_contains(feed_run(feed, 1).err, "repeats a1 by a former one (7)");
    assert_arrived(feed, "a1 a2");
}

static struct feed with_a1_in_doubt(const char *scope, const char *digits)
{
    struct feed feed = feed_of_lanes(scope);
    feed_edit(feed, "url = out",
              "command = echo $EOIO_FILE >>calls; [ $EOIO_FILE != a1 ] || kill -9 $$");
    stage_orders(feed, "a1", digits);
    feed_run(feed, 1);
    return feed;
}

static void an_order_inside_a_file_in_doubt_is_waited_for(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {{"78", "8"}, {"8", "98"}, {"78", "98"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct feed feed = with_a1_in_doubt("scope = job\nretention = 1ms", pairs[i][0]);
        stage_orders(feed, "b1", pairs[i][1]);
        assert_contains(feed_run(feed, 1).err, "b1 waits for a file with the same business key");
        feed_edit(feed, "1ms", "1d");
        decide(feed, "confirm");
        assert_contains(feed_run(feed, 1).err, "went out before");
        assert_string_equal(get_file(feed.folder, "calls"), "a1\n");
    }
}

static void settling_a_later_twin_does_not_waive_the_question_of_overlap(void **state)
{
    (void)state;
    struct feed feed = feed_new("[sequence]\non_dead = continue\n[duplicates]\nkey = //No");
    feed_edit(feed, "url = out",
              "command = [ $EOIO_SEQ = 1 ] || kill -9 $$; echo ORA-00942 >&2; false");
    stage_orders(feed, "a1", "78");
    stage_orders(feed, "a2", "79");
    feed_run(feed, 1);
    decide(feed, "retry");
    assert_contains(feed_run(feed, 1).err, "a later file of its lane has its business key");
    assert_exit(eoio("dlq", "confirm", feed.job, feed_letter_id(feed, 1), "--reason", "seen"), 0);
    decide(feed, "retry");
    assert_contains(feed_run(feed, 1).err, "such as 7 in a2");
}

static void each_partner_may_have_its_own_order_7(void **state)
{
    (void)state;
    struct feed feed = with_a1_in_doubt("scope = lane", "7");
    stage_orders(feed, "b1", "7");
    stage_orders(feed, "b2", "7");
    stage_orders(feed, "c1", "78");
    feed_run(feed, 1);
    assert_contains(get_file(feed.folder, "calls"), "b1");
    assert_contains(get_file(feed.folder, "calls"), "c1");
    assert_string_equal(column(audit_records(feed.job, "duplicate"), "original_file"), "b1");
    assert_string_equal(column(feed_letters(feed), "file"), "a1");
}

static void a_key_in_two_lanes_asks_for_the_scope_until_it_is_set(void **state)
{
    (void)state;
    static const char *const answers[][2] = {{"scope = Lane", "acme1 bolt1"},
                                             {"scope = job", "acme1"}};
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        struct feed feed = feed_of_lanes("#scope\n[ack]\nurl = acks");
        stage_orders(feed, "acme1", "7");
        stage_orders(feed, "bolt1", "7");
        for (int round = 0; round < 2; round++) {
            const char *said = feed_run(feed, 1).err;
            assert_contains(said, "(7) on other bytes, as acme1");
            assert_contains(said, "Once that is set");
            assert_string_equal(column(feed_letters(feed), "reason"), "conflict");
            assert_string_equal(listing(feed.acks), "acme1.ack.xml");
            decide(feed, "retry");
        }
        feed_edit(feed, "#scope", answers[i][0]);
        feed_run(feed, 0);
        assert_arrived(feed, answers[i][1]);
    }
}

static void the_same_bytes_in_two_lanes_arrive_once_without_a_scope(void **state)
{
    (void)state;
    struct feed feed = feed_of_lanes("");
    put_file(feed.in, "a1", "<No>7</No>");
    put_file(feed.in, "b1", "<No>7</No>");
    feed_run(feed, 0);
    assert_int_equal(receiver_count(feed.receiver), 1);
    assert_int_equal(json_array_size(audit_records(feed.job, "duplicate")), 1);
}

static void the_orders_of_a_file_are_forgotten_with_it(void **state)
{
    (void)state;
    struct feed feed = feed_of_lanes("retention = 1ms");
    stage_orders(feed, "a1", "78");
    feed_run(feed, 0);
    stage_orders(feed, "a2", "8");
    feed_run(feed, 0);
    assert_arrived(feed, "a1 a2");
}

static void the_log_knows_a_file_that_comes_again_after_retention(void **state)
{
    (void)state;
    struct feed feed = feed_new("[sequence]\npattern = *_{seq}\n[duplicates]\nkey = //No");
    put_file(feed.in, "mon_1", "<No>7</No>");
    put_file(feed.in, "mon_2", "<No> 7</No>");
    put_file(feed.in, "mon_3", "<No>8</No>");
    put_file(feed.in, "mon_4", "<No>9</No>");
    feed_run(feed, 0);
    feed_edit(feed, "//No", "//No\nretention = 1ms");
    feed_run(feed, 0);

    put_file(feed.in, "mon_1", "<No>7</No>");
    put_file(feed.in, "mon_2", "<No> 7</No>");
    put_file(feed.in, "fri_3", "<No>8</No>");
    const char *said = feed_run(feed, 0).err;
    assert_contains(said, "mon_1 is a duplicate of mon_1 (delivered), and was dropped");
    assert_contains(said, "mon_2 is a duplicate of mon_2 (duplicate), and was dropped");
    assert_contains(said, "fri_3 is a duplicate of mon_3 (delivered), and was dropped");
    put_file(feed.in, "fri_4", "<No>5</No>");
    assert_contains(feed_run(feed, 1).err, "came before with other bytes, as mon_4");
    assert_arrived(feed, "mon_1 mon_3 mon_4");
}

static void a_file_delivered_before_a_reset_gets_no_advice_to_retry(void **state)
{
    (void)state;
    struct feed feed = feed_new("[duplicates]\nkey = //No\nretention = 1ms");
    stage_orders(feed, "a1", "7");
    feed_run(feed, 0);
    feed_run(feed, 0);
    assert_exit(eoio("reset", feed.job, "5", "--reason", "moved"), 0);
    stage_orders(feed, "a1", "7");
    const char *said = feed_run(feed, 1).err;
    assert_contains(said, "it was delivered before, as entry 1");
    assert_lacks(said, "dlq retry");
}

static void a_reset_keeps_what_is_known_of_orders(void **state)
{
    (void)state;
    struct feed feed = feed_new("[duplicates]\nkey = //No");
    stage_orders(feed, "a1", "78");
    feed_run(feed, 0);
    assert_exit(eoio("reset", feed.job, "5", "--reason", "moved"), 0);
    stage_orders(feed, "a5", "8");
    assert_contains(feed_run(feed, 1).err, "as one of several in a1");
}

static void a_stored_key_that_may_join_two_orders_drops_no_other_bytes(void **state)
{
    (void)state;
    static const char *const rules[] = {"key = concat(//No, '/', //Rev)",
                                        "regex = <No>(\\d+).*?<Rev>(\\d+)"};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct feed feed = feed_new(format("[duplicates]\n%s", rules[i]));
        const char *mixed = "<b><o><No>7</No></o><o><No>8</No><Rev>2</Rev></o></b>";
        put_file(feed.in, "a1", mixed);
        feed_run(feed, 0);
        change_store(feed, "DELETE FROM orders; UPDATE receipts SET business_key"
                           " = '7/2'; REPLACE INTO marks VALUES (0, 'last_unsplit', 1, NULL)");
        put_file(feed.in, "a2", mixed);
        put_file(feed.in, "a3", "<b><o><No>7</No><Rev>2</Rev></o></b>");
        assert_contains(feed_run(feed, 1).err, "may join parts of two");
        decide(feed, "retry");
        put_file(feed.in, "a4", "<b> <o><No>7</No><Rev>2</Rev></o></b>");
        feed_run(feed, 0);
        assert_arrived(feed, "a1 a3");
        assert_string_equal(duplicates(feed), "a2 a4");
    }
}

static void a_stored_key_of_one_order_still_drops_a_resend(void **state)
{
    (void)state;
    static const char *const rules[] = {"key = concat(/o/No, '/', /o/Rev)",
                                        "regex = <No>(\\d+)</No><Rev>(\\d+)"};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct feed feed = feed_new(format("[duplicates]\n%s", rules[i]));
        put_file(feed.in, "a1", "<o><No>7</No><Rev>2</Rev></o>");
        feed_run(feed, 0);
        change_store(feed, "REPLACE INTO marks VALUES (0, 'last_unsplit', 1, NULL)");
        put_file(feed.in, "a2", "<o> <No>7</No><Rev>2</Rev></o>");
        feed_run(feed, 0);
        assert_string_equal(duplicates(feed), "a2");
    }
}

static void the_log_knows_a_resend_from_over_half_a_cycle_ago(void **state)
{
    (void)state;
    struct feed feed = feed_new("[sequence]\nwrap = 4\n[duplicates]\nretention = 1ms");
    feed_stage(feed, "a1 a2");
    feed_run(feed, 0);
    feed_stage(feed, "a3");
    feed_run(feed, 0);
    feed_run(feed, 0);
    feed_stage(feed, "a1");
    feed_run(feed, 0);
    assert_string_equal(duplicates(feed), "a1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_that_overlap_in_part_ask_a_person),
        cmocka_unit_test(only_the_same_orders_are_dropped),
        cmocka_unit_test(a_stored_key_that_is_only_a_files_first_drops_no_other_order),
        cmocka_unit_test(a_key_made_to_match_once_asks_no_more_about_item_numbers),
        cmocka_unit_test(an_order_inside_a_file_in_doubt_is_waited_for),
        cmocka_unit_test(settling_a_later_twin_does_not_waive_the_question_of_overlap),
        cmocka_unit_test(each_partner_may_have_its_own_order_7),
        cmocka_unit_test(a_key_in_two_lanes_asks_for_the_scope_until_it_is_set),
        cmocka_unit_test(the_same_bytes_in_two_lanes_arrive_once_without_a_scope),
        cmocka_unit_test(the_orders_of_a_file_are_forgotten_with_it),
        cmocka_unit_test(the_log_knows_a_file_that_comes_again_after_retention),
        cmocka_unit_test(a_file_delivered_before_a_reset_gets_no_advice_to_retry),
        cmocka_unit_test(a_reset_keeps_what_is_known_of_orders),
        cmocka_unit_test(a_stored_key_that_may_join_two_orders_drops_no_other_bytes),
        cmocka_unit_test(a_stored_key_of_one_order_still_drops_a_resend),
        cmocka_unit_test(the_log_knows_a_resend_from_over_half_a_cycle_ago),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
