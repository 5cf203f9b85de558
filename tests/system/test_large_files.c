/* Staged files that take long to read, and the other lanes meanwhile. */

#include "support/receiver.h"
#include "support/route.h"
#include "support/sftp_faults.h"

#include "eoio/base/memory.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    LARGE = 8 * 1024 * 1024,
    BULK = 48 * 1024 * 1024, /* It repays a login for a faster cipher. */
};

static struct sshd *staging;

static int start(void **state)
{
    (void)state;
    staging = sshd_start();
    return 0;
}

struct lanes {
    const char *in;
    const char *job;
    struct receiver *receiver;
};

static struct lanes lanes_new(const char *rules, const char *lines)
{
    const char *folder = scratch();
    struct lanes lanes = {make_folder(folder, "in"),
                          .receiver = receiver_start(make_folder(folder, "out"))};
    lanes.job =
        put_file(folder, "job.ini",
                 format("[job]\nname = ORDERS\n[target]\nurl = out\n"
                        "[sequence]\npattern = {lane}_{seq}\ngaps = ignore\n[staging]\n%s%s\n",
                        sshd_lines(staging, lanes.in), lines));
    sftp_faults(staging, rules);
    return lanes;
}

static void stage_large(struct lanes lanes, const char *name)
{
    put_bytes(lanes.in, name, keep(memory_new(LARGE, 1)), LARGE);
}

static void stage_marker(struct lanes lanes, const char *lines, const char *name)
{
    if (strstr(lines, "marker"))
        put_file(lanes.in, format("%s.done", name), "");
}

static void wait_for(struct lanes lanes, const char *names)
{
    wait_until(strlen(receiver_names(lanes.receiver)) >= strlen(names));
    assert_string_equal(receiver_names(lanes.receiver), names);
}

static void large_file_holds_up_its_own_lane_and_no_other(void **state)
{
    (void)state;
    const char *const servers[][2] = {{"", "ready = rename"},
                                      {"refuse rename 3 ?_*", "ready = marker .done"},
                                      {"hide-dots", "ready = marker .done\nconnections = 1"}};
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        const char *lines = servers[i][1];
        struct lanes lanes = lanes_new(format("drip 2 *a_1\n%s", servers[i][0]),
                                       format("interval = 50ms\n%s", lines));
        stage_large(lanes, "a_1");
        put_named_files(lanes.in, "a_2 b_1", "", "");
        stage_marker(lanes, lines, "a_1");
        stage_marker(lanes, lines, "a_2");
        stage_marker(lanes, lines, "b_1");
        struct child watch = eoio_start("watch", lanes.job);
        wait_for(lanes, "b_1");
        put_file(lanes.in, "c_1", "later");
        stage_marker(lanes, lines, "c_1");
        wait_for(lanes, "b_1 c_1");
        sftp_faults_end_drip(staging);
        wait_for(lanes, "b_1 c_1 a_1 a_2");
        wait_until(!*listing(lanes.in));
        assert_exit(child_kill(watch, SIGTERM), 0);
        assert_int_equal(receiver_file(lanes.receiver, 2).size, LARGE);
        /* After dripping for 2 s, a_1 lets a_2 be stored first. */
        assert_int_equal(json_array_size(audit_records(lanes.job, "received")), 4);
        assert_int_equal(json_array_size(audit_records(lanes.job, "duplicate")), 0);
    }
}

static void run_reads_two_large_files_at_once_and_lets_small_ones_by(void **state)
{
    (void)state;
    struct lanes lanes = lanes_new("drip 2 *[abc]_1", "ready = rename");
    stage_large(lanes, "a_1");
    stage_large(lanes, "b_1");
    stage_large(lanes, "c_1");
    put_file(lanes.in, "d_1", "small");
    struct child run = eoio_start("run", lanes.job);
    wait_for(lanes, "d_1");
    wait_until(!has_file(lanes.in, "a_1") && !has_file(lanes.in, "b_1"));
    assert_true(has_file(lanes.in, "c_1"));
    sftp_faults_end_drip(staging);
    struct outcome outcome = assert_exit(child_finish(run), 0);
    assert_contains(format("%s%s", outcome.out, outcome.err), "4 received");
    assert_int_equal(receiver_count(lanes.receiver), 4);
    assert_in_range(sftp_faults_count(staging, "opendir"), 2, 16);
    assert_string_equal(listing(lanes.in), "");
}

static void third_file_that_drips_does_not_stop_the_polls(void **state)
{
    (void)state;
    struct lanes lanes = lanes_new("drip 30 *[abc]_1", "ready = rename\ninterval = 50ms");
    put_file(lanes.in, "d_1", "teaches that reading leaves a file");
    assert_exit(eoio("run", lanes.job), 0);
    stage_large(lanes, "a_1");
    stage_large(lanes, "b_1");
    struct child watch = eoio_start("watch", lanes.job);
    wait_until(!has_file(lanes.in, "a_1") && !has_file(lanes.in, "b_1"));
    put_bytes(lanes.in, "c_1", keep(memory_new(10000, 1)), 10000);
    wait_until(!has_file(lanes.in, "c_1"));
    put_file(lanes.in, "d_2", "later");
    wait_for(lanes, "d_1 d_2");
    sftp_faults_end_drip(staging);
    wait_until(receiver_count(lanes.receiver) == 5);
    assert_exit(child_kill(watch, SIGTERM), 0);
}

static void files_of_one_lane_that_all_drip_arrive_in_the_end(void **state)
{
    (void)state;
    struct lanes lanes = lanes_new("drip 100 *a_[12]", "ready = rename");
    put_file(lanes.in, "b_1", "teaches that reading leaves a file");
    assert_exit(eoio("run", lanes.job), 0);
    put_file(lanes.in, "a_1", "takes over two seconds.");
    put_file(lanes.in, "a_2", "takes over two seconds!");
    assert_exit(eoio("run", lanes.job), 0);
    assert_string_equal(receiver_names(lanes.receiver), "b_1 a_1 a_2");
}

static void small_file_that_drips_lets_go_of_its_batch(void **state)
{
    (void)state;
    struct lanes lanes = lanes_new("drip 30 *a_1", "ready = rename\ninterval = 50ms");
    put_file(lanes.in, "b_1", "teaches that reading leaves a file");
    assert_exit(eoio("run", lanes.job), 0);
    put_bytes(lanes.in, "a_1", keep(memory_new(10000, 1)), 10000);
    put_file(lanes.in, "b_2", "in the same batch");
    struct child watch = eoio_start("watch", lanes.job);
    wait_for(lanes, "b_1 b_2");
    put_file(lanes.in, "b_3", "later");
    wait_for(lanes, "b_1 b_2 b_3");
    sftp_faults_end_drip(staging);
    wait_for(lanes, "b_1 b_2 b_3 a_1");
    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_int_equal(receiver_file(lanes.receiver, 3).size, 10000);
}

static void dripping_file_lets_go_of_those_that_have_not_begun_and_of_its_own_lane(void **state)
{
    (void)state;
    const char *const names[] = {"a_1", "b_3"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *slow = names[i];
        struct lanes lanes = lanes_new(format("drip 30 *%s", slow), "ready = rename");
        put_file(lanes.in, "b_1", "teaches that reading leaves a file");
        assert_exit(eoio("run", lanes.job), 0);
        put_bytes(lanes.in, slow, keep(memory_new(LARGE, 1)), LARGE - 1000);
        put_file(lanes.in, "b_2", "in the same batch");
        struct child run = eoio_start("run", lanes.job);
        wait_for(lanes, "b_1 b_2");
        sftp_faults_end_drip(staging);
        assert_exit(child_finish(run), 0);
        assert_string_equal(receiver_names(lanes.receiver), format("b_1 b_2 %s", slow));
        assert_int_equal(receiver_file(lanes.receiver, 2).size, LARGE - 1000);
    }
}

static void
first_file_of_a_job_heeds_a_stop_once_the_server_has_shown_to_be_no_mailbox(void **state)
{
    (void)state;
    struct lanes lanes = lanes_new("drip 2 *a_1", "ready = rename\ninterval = 50ms");
    stage_large(lanes, "a_1");
    struct child watch = eoio_start("watch", lanes.job);
    wait_until(sftp_faults_count(staging, "read") > 0);
    put_file(lanes.in, "b_1", "teaches that reading leaves a file");
    wait_for(lanes, "b_1");
    assert_exit(child_kill(watch, SIGTERM), 0);
    sftp_faults_end_drip(staging);
    assert_exit(eoio("run", lanes.job), 0);
    assert_string_equal(receiver_names(lanes.receiver), "b_1 a_1");
}

static void file_that_may_come_only_once_is_read_to_its_end_after_a_stop(void **state)
{
    (void)state;
    struct lanes lanes = lanes_new("drip 2 *a_1\nmailbox open", "ready = rename");
    stage_large(lanes, "a_1");
    struct child watch = eoio_start("watch", lanes.job);
    wait_until(sftp_faults_count(staging, "read") > 0);
    kill(watch.pid, SIGTERM);
    wait_until(strstr(get_file(watch.folder, "err"), "reading a_1 to its end before"));
    sftp_faults_end_drip(staging);
    assert_exit(child_finish(watch), 0);
    assert_exit(eoio("run", lanes.job), 0);
    assert_int_equal(receiver_file(lanes.receiver, 0).size, LARGE);
}

static void large_file_is_read_again_after_a_cut(void **state)
{
    (void)state;
    struct lanes lanes = lanes_new("cut-before read 3 *a_1", "ready = rename");
    stage_large(lanes, "a_1");
    put_file(lanes.in, "a_2", "behind it");
    assert_exit(eoio("run", lanes.job), 0);
    assert_true(sftp_faults_struck(staging));
    assert_string_equal(receiver_names(lanes.receiver), "a_1 a_2");
    assert_string_equal(listing(lanes.in), "");
}

static void large_files_that_cannot_be_read_are_not_tried_in_a_loop(void **state)
{
    (void)state;
    struct lanes lanes = lanes_new("refuse read 3 *[ab]_1", "ready = rename\ninterval = 1h");
    stage_large(lanes, "a_1");
    stage_large(lanes, "b_1");
    put_named_files(lanes.in, "a_2 c_1", "", "");
    assert_contains(assert_exit(eoio("run", lanes.job), 1).err, "a_1 (now named");
    assert_string_equal(receiver_names(lanes.receiver), "c_1");
    sftp_faults(staging, "");
    assert_exit(eoio("run", lanes.job), 0);
    assert_string_equal(listing(lanes.in), "");
}

static void stage_bulk(const struct route *route, size_t number)
{
    assert_int_equal(truncate(put_file(route->staging, route_name(number), ""), BULK), 0);
}

static void logins_for_a_faster_cipher_harm_no_file_beside_them(void **state)
{
    (void)state;
    struct sshd *kicking = sshd_start_asyncssh();
    kicking->user = "one-kicks";
    struct sshd *plain = sshd_start();
    const struct sshd *const ends[][2] = {{kicking, plain}, {plain, kicking}};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        struct route *route = route_new(ends[i][0], ends[i][1]);
        route_receive(route);
        route_stage(route, 1);
        stage_bulk(route, 2);
        route_run(route, 0);
        assert_string_equal(receiver_names(route->receiver),
                            format("%s %s", route_name(1), route_name(2)));
        assert_int_equal(receiver_file(route->receiver, 1).size, BULK);
    }
}

static size_t logins(const struct sshd *sshd)
{
    size_t count = 0;
    for (const char *at = get_file(sshd->folder, "log"); (at = strstr(at, "Accepted")); at++)
        count++;
    return count;
}

static void a_held_job_does_not_log_in_to_its_target(void **state)
{
    (void)state;
    struct route *route = route_new(sshd_start(), sshd_start());
    route_run(route, 0);
    assert_exit(eoio("hold", route->job, "--reason", "maintenance"), 0);
    size_t before = logins(route->to);
    route_stage(route, 1);
    eoio("run", route->job);
    assert_int_equal(json_array_size(audit_records(route->job, "received")), 1);
    assert_int_equal(logins(route->to), before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_file_holds_up_its_own_lane_and_no_other),
        cmocka_unit_test(run_reads_two_large_files_at_once_and_lets_small_ones_by),
        cmocka_unit_test(third_file_that_drips_does_not_stop_the_polls),
        cmocka_unit_test(files_of_one_lane_that_all_drip_arrive_in_the_end),
        cmocka_unit_test(small_file_that_drips_lets_go_of_its_batch),
        cmocka_unit_test(dripping_file_lets_go_of_those_that_have_not_begun_and_of_its_own_lane),
        cmocka_unit_test(
            first_file_of_a_job_heeds_a_stop_once_the_server_has_shown_to_be_no_mailbox),
        cmocka_unit_test(file_that_may_come_only_once_is_read_to_its_end_after_a_stop),
        cmocka_unit_test(large_file_is_read_again_after_a_cut),
        cmocka_unit_test(large_files_that_cannot_be_read_are_not_tried_in_a_loop),
        cmocka_unit_test(logins_for_a_faster_cipher_harm_no_file_beside_them),
        cmocka_unit_test(a_held_job_does_not_log_in_to_its_target),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
