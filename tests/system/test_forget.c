/* `forget --lane`. */

#include "support/office.h"

#include <signal.h>
#include <string.h>

#define LANES "[sequence]\npattern = {lane}_{seq}.txt\n"

static const char *lanes_of(const struct office *office)
{
    return column(json_object_get(office_status(office), "lanes"), "lane");
}

static struct outcome forget(const struct office *office, const char *lane, int status)
{
    return assert_exit(eoio("forget", office->job, "--lane", lane, "--reason", "gone"), status);
}

static void a_forgotten_lane_still_knows_its_files_and_comes_back_with_a_new_one(void **state)
{
    (void)state;
    struct office orders = office(.more = LANES);
    office_stage(&orders, "a_1.txt a_2.txt b_1.txt");
    assert_exit(eoio("run", orders.job), 0);
    assert_contains(forget(&orders, "A", 0).out, "is forgotten");
    assert_contains(forget(&orders, "a", 0).out, "forgotten already");
    assert_string_equal(column(audit_records(orders.job, "forgotten"), "reason"), "gone");
    assert_string_equal(lanes_of(&orders), "b");

    office_stage(&orders, "a_1.txt");
    assert_contains(assert_exit(eoio("run", orders.job), 0).out, "0 delivered, 1 duplicate");
    assert_string_equal(lanes_of(&orders), "b");
    put_file(orders.in, "a_2.txt", "other bytes");
    assert_exit(eoio("run", orders.job), 1);
    assert_string_equal(column(dead_letters(orders.job), "reason"), "conflict");
    assert_contains(forget(&orders, "a", 1).err, "only an empty lane");
    assert_exit(
        eoio("dlq", "discard", orders.job, dead_letter_id(orders.job, 0), "--reason", "old"), 0);

    office_stage(&orders, "a_3.txt");
    assert_exit(eoio("run", orders.job), 0);
    assert_string_equal(lanes_of(&orders), "a b");
    assert_string_equal(listing(orders.out), "a_1.txt a_2.txt a_3.txt b_1.txt");
    assert_exit(eoio("audit", "verify", orders.job), 0);
}

static void only_a_lane_that_is_idle_for_every_target_can_be_forgotten(void **state)
{
    (void)state;
    struct office orders = office(.more = LANES "[target.lake]\ncommand = true");
    office_stage(&orders, "gap_2.txt held_1.txt");
    assert_exit(eoio("run", orders.job), 75);
    assert_exit(eoio("hold", orders.job, "--lane", "held", "--reason", "x"), 0);
    assert_exit(eoio("hold", orders.job, "--target", "lake", "--reason", "x"), 0);
    office_stage(&orders, "late_1.txt");
    assert_exit(eoio("run", orders.job), 75);

    assert_contains(forget(&orders, "gap", 1).err, "only an empty lane");
    assert_contains(forget(&orders, "held", 1).err, "Release it first");
    assert_contains(forget(&orders, "late", 1).err, "target lake: only an empty lane");
    assert_contains(forget(&orders, "unknown", 1).err, "no file of a lane");
    assert_exit(eoio("forget", orders.job, "--lane", "late"), 2);
    assert_exit(eoio("forget", orders.job, "--lane", "late", "--target", "lake", "--reason", "x"),
                2);
    assert_int_equal(json_array_size(audit_records(orders.job, "forgotten")), 0);

    assert_exit(eoio("release", orders.job, "--target", "lake"), 0);
    assert_exit(eoio("run", orders.job), 75);
    forget(&orders, "late", 0);
    assert_lacks(eoio("status", orders.job, "--all").out, "late");
    assert_exit(eoio("audit", "verify", orders.job), 0);
}

static void a_forgotten_lane_is_missed_no_more(void **state)
{
    (void)state;
    struct office orders = office(.more = LANES "[expect]\nsilence = 1s\nlanes = all\n"
                                                "[expect.named]\nsilence = 1h\nlanes = Other\n"
                                                "[alert]\ncommand = cat >>alerts");
    office_stage(&orders, "gone_1.txt other_1.txt");
    put_file(orders.folder, "alerts", "");
    struct child watch = eoio_start("watch", orders.job);
    wait_until(strstr(get_file(orders.folder, "alerts"), "gone"));
    forget(&orders, "gone", 0);
    wait_until(strstr(get_file(orders.folder, "alerts"), "cleared"));
    assert_lacks(eoio("status", orders.job, "--json").out, "\"gone\"");
    assert_contains(forget(&orders, "other", 0).err, "under [expect] lanes");
    assert_exit(child_kill(watch, SIGTERM), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_forgotten_lane_still_knows_its_files_and_comes_back_with_a_new_one),
        cmocka_unit_test(only_a_lane_that_is_idle_for_every_target_can_be_forgotten),
        cmocka_unit_test(a_forgotten_lane_is_missed_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
