/* Partners' folders on SFTP servers, and what may happen to one in the middle of a pickup. */

#include "support/partners.h"
#include "support/sftp_faults.h"

#include "eoio/base/memory.h"

#include <signal.h>

static struct sshd *sshd;

static int start(void **state)
{
    (void)state;
    sshd = sshd_start();
    return 0;
}

static struct feed remote(const char *rules, const char *sequence)
{
    sftp_faults(sshd, rules);
    return partners_new(sshd, "linger = 0s", sequence);
}

static void run_to_end(struct feed feed)
{
    for (int runs = 0; runs < 5 && eoio("run", feed.job, "--wait", "0s").status; runs++)
        continue;
    feed_run(feed, 0);
}

static void each_kind_of_server_gives_its_folders_and_no_links(void **state)
{
    (void)state;
    const struct sshd *servers[] = {sshd_start(), sshd_start_proftpd(), sshd_start_asyncssh(),
                                    sshd_start_rclone()};
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        struct feed feed = partners_new(servers[i], "linger = 0s", "");
        partners_stage(feed, "../outside/in/order_1.xml");
        partners_shell(feed, "for n in $(seq 30); do mkdir -p p$n/in; echo $n >p$n/in/order_1.xml;"
                             " done; mkdir q; ln -s ../../outside/in q/in; chmod -R a+rwX ..");
        eoio("run", feed.job);
        assert_int_equal(receiver_count(feed.receiver), 30);
        assert_string_equal(partners_left(feed), "");
        assert_true(has_file(feed.folder, "outside/in/order_1.xml"));
    }
}

static void odd_servers_are_coped_with_in_folders_too(void **state)
{
    (void)state;
    const char *rules[] = {"handles 3",        "hide-dots",
                           "refuse stat 3 *",  "refuse rename 3 *",
                           "no-times readdir", "mailbox close\nrefuse rename 3 *",
                           "mailbox open"};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct feed feed = remote(rules[i], "");
        feed_edit(feed, "ready = rename", "ready = marker {stem}.ok");
        partners_shell(feed, "for p in a b c d e; do mkdir -p $p/in; for n in 1 2; do"
                             " echo $p$n >$p/in/order_$n.xml; : >$p/in/order_$n.ok; done; done");
        feed_run(feed, 0);
        assert_int_equal(receiver_count(feed.receiver), 10);
        assert_string_equal(partners_left(feed), "");
    }
}

static void a_shut_folder_holds_only_its_lane_and_gives_no_false_first(void **state)
{
    (void)state;
    struct feed feed = remote("", "first = lowest");
    partners_stage(feed, "acme/in/order_6.xml");
    assert_exit(eoio("hold", feed.job), 0);
    feed_run(feed, 75);
    partners_stage(feed, "acme/in/order_5.xml beta/in/order_3.xml");
    sftp_faults(sshd, "refuse opendir 3 acme");
    assert_contains(feed_run(feed, 1).err, "the folder acme/ is not polled");
    assert_contains(assert_exit(eoio("check", feed.job), 1).out, "the folder acme/ would not be");
    assert_exit(eoio("release", feed.job), 0);
    feed_run(feed, 1);
    assert_arrived(feed, "beta_3");
    sftp_faults(sshd, "");
    feed_run(feed, 0);
    assert_arrived(feed, "beta_3 acme_5 acme_6");
}

static void a_folder_that_is_renamed_during_a_pickup_loses_nothing(void **state)
{
    (void)state;
    const char *moments[] = {"stat 1 order_2.xml", "rename 1 order_2.xml", "open 1 *-order_2.xml",
                             "close 1 *-order_2.xml", "remove 1 *-order_2.xml"};
    for (size_t i = 0; i < COUNT_OF(moments); i++) {
        struct feed feed = remote(format("meanwhile %s", moments[i]), "gaps = ignore");
        put_file(sshd->folder, "meanwhile", format("mv %s/acme %s", feed.in, feed.folder));
        partners_stage(feed, "acme/in/order_1.xml");
        feed_run(feed, 0);
        partners_stage(feed, "acme/in/order_2.xml acme/in/order_3.xml");
        eoio("run", feed.job, "--wait", "0s");
        assert_string_equal(column(feed_letters(feed), "file"), "");
        partners_shell(feed, "mv ../acme .");
        run_to_end(feed);
        assert_arrived(feed, "acme_1 acme_2 acme_3");
        assert_string_equal(partners_left(feed), "");
    }
}

static void a_hidden_claim_is_remembered_when_its_folder_moves_after_the_listing(void **state)
{
    (void)state;
    sftp_faults(sshd, "hide-dots");
    struct feed feed = partners_new(sshd, "linger = 1h", "");
    partners_stage(feed, "acme/in/order_1.xml");
    partners_shell(feed, "touch acme/in/*");
    feed_run(feed, 0);
    put_file(sshd->folder, "meanwhile", format("mv %s/acme %s", feed.in, feed.folder));
    sftp_faults(sshd, "hide-dots\nmeanwhile stat 1 *-order_1.xml");
    eoio("run", feed.job, "--wait", "0s");
    sftp_faults(sshd, "hide-dots");
    partners_shell(feed, "mv ../acme .");
    feed_edit(feed, "linger = 1h", "linger = 0s");
    feed_run(feed, 0);
    assert_string_equal(partners_left(feed), "");
    assert_arrived(feed, "acme_1");
}

static void a_file_that_was_read_in_place_is_not_taken_again_from_another_folder(void **state)
{
    (void)state;
    const char *moves[] = {"cp -a acme old", "mv acme old; mkdir -p acme/in", "mv acme old"};
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        struct feed feed = remote("refuse rename 3 *order*\nrefuse remove 3 *order*", "");
        partners_stage(feed, "acme/in/order_1.xml");
        feed_run(feed, 1);
        partners_shell(feed, moves[i]);
        assert_contains(feed_run(feed, 1).err, "the name, size and time of acme/in/order_1.xml");
        eoio("accept", feed.job, "acme/in/", "--reason", "if it has gone");
        sftp_faults(sshd, "");
        feed_run(feed, 1);
        feed_run(feed, 1);
        assert_arrived(feed, "acme_1");
        assert_exit(eoio("accept", feed.job, "old/in/order_1.xml", "--reason", "its own"), 0);
        feed_run(feed, 0);
        assert_arrived(feed, "acme_1 old_1");
    }
}

static void a_folder_that_becomes_a_link_after_the_listing_is_not_followed(void **state)
{
    (void)state;
    struct feed feed = remote("meanwhile stat 1 order_1.xml", "");
    partners_stage(feed, "acme/in/order_1.xml ../outside/order_1.xml");
    put_file(sshd->folder, "meanwhile",
             format("cd %s/acme; mv in was; ln -s ../../outside in", feed.in));
    assert_contains(feed_run(feed, 1).err, "link");
    assert_arrived(feed, "");
    assert_string_equal(listing(format("%s/outside", feed.folder)), "order_1.xml");
}

static void a_link_that_passed_for_a_file_in_the_listing_is_not_followed(void **state)
{
    (void)state;
    struct feed feed = partners_new(sshd, "", "");
    sftp_faults(sshd, "");
    partners_stage(feed, "acme/in/order_1.xml beta/in/order_1.xml ../secret");
    partners_shell(feed, "touch acme/in/*");
    feed_run(feed, 0);
    partners_shell(feed, "cd acme/in; ln -s ../../../secret $(ls -A | sed s/order_1/order_2/)");
    partners_stage(feed, "beta/in/order_2.xml");
    put_file(sshd->folder, "meanwhile",
             format("cd %s; ln -sf ../../../secret beta/in/order_2.xml", feed.in));
    sftp_faults(sshd, "meanwhile stat 1 order_2.xml");
    const char *said = feed_run(feed, 1).err;
    assert_contains(said, "-f-order_2.xml) stays in staging: it is a link");
    assert_contains(said, "beta/in/order_2.xml stays in staging: it is a link");
    assert_int_equal(receiver_count(feed.receiver), 2);
}

static void a_listed_name_cannot_lead_elsewhere(void **state)
{
    (void)state;
    struct feed feed = remote("list ../outside/order_1.xml\nlist acme/in/order_2.xml", "");
    partners_stage(feed, "acme/in/order_1.xml ../outside/order_1.xml");
    assert_contains(feed_run(feed, 1).err, "a name that has a slash");
    assert_arrived(feed, "acme_1");
    assert_true(has_file(feed.folder, "outside/order_1.xml"));
}

static void a_folder_that_goes_with_its_last_file_is_not_missed(void **state)
{
    (void)state;
    struct feed feed = remote("prefixes in acme", "gaps = ignore");
    partners_stage(feed, "acme/in/order_1.xml");
    feed_run(feed, 0);
    assert_arrived(feed, "acme_1");
    assert_string_equal(listing(feed.in), "");
}

static void cut_connections_lose_no_claim_and_no_marker(void **state)
{
    (void)state;
    const char *cuts[] = {
        "cut-after readdir 5",           "cut-after rename 1 order_1.ok",
        "cut-late rename 1 order_1.xml", "cut-after rename 1 order_2.xml\nhide-dots",
        "cut-before remove 1 *-m-*",     "cut-after remove 1 *-f-*"};
    for (size_t i = 0; i < COUNT_OF(cuts); i++) {
        struct feed feed = remote(cuts[i], "");
        feed_edit(feed, "ready = rename", "ready = marker {stem}.ok");
        partners_stage(feed, "acme/in/order_1.xml acme/in/order_1.ok acme/in/order_2.xml "
                             "acme/in/ORDER_2.OK beta/in/order_1.xml.part");
        run_to_end(feed);
        assert_true(sftp_faults_struck(sshd));
        assert_arrived(feed, "acme_1 acme_2");
        assert_string_equal(partners_left(feed), "beta/in/order_1.xml.part");
    }
}

static void a_slow_file_holds_no_other_partner(void **state)
{
    (void)state;
    const char *sequences[] = {"{lane}/in/order_{seq}.xml",
                               "*/in/order_{seq}.xml\nlane_from = regex ^([a-z]+)"};
    for (size_t i = 0; i < COUNT_OF(sequences); i++) {
        struct feed feed = remote("drip 50 *order_1.xml", "first = 1");
        feed_edit(feed, "{lane}/in/order_{seq}.xml", sequences[i]);
        feed_edit(feed, "linger", "interval = 20ms\nlinger");
        partners_stage(feed, "beta/in/order_01.xml");
        feed_run(feed, 0);
        partners_shell(feed, "mkdir -p acme/in; yes acme | head -c 9m >acme/in/order_1.xml");
        struct child child = eoio_start("watch", feed.job);
        wait_until(!has_file(feed.in, "acme/in/order_1.xml"));
        partners_stage(feed, "beta/in/order_2.xml");
        wait_until(receiver_count(feed.receiver) == 2);
        assert_exit(child_kill(child, SIGTERM), 0);
        sftp_faults(sshd, "");
        feed_run(feed, 0);
        assert_arrived(feed, "beta_1 beta_2 acme_1");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_server_gives_its_folders_and_no_links),
        cmocka_unit_test(odd_servers_are_coped_with_in_folders_too),
        cmocka_unit_test(a_shut_folder_holds_only_its_lane_and_gives_no_false_first),
        cmocka_unit_test(a_folder_that_is_renamed_during_a_pickup_loses_nothing),
        cmocka_unit_test(a_hidden_claim_is_remembered_when_its_folder_moves_after_the_listing),
        cmocka_unit_test(a_file_that_was_read_in_place_is_not_taken_again_from_another_folder),
        cmocka_unit_test(a_folder_that_becomes_a_link_after_the_listing_is_not_followed),
        cmocka_unit_test(a_link_that_passed_for_a_file_in_the_listing_is_not_followed),
        cmocka_unit_test(a_listed_name_cannot_lead_elsewhere),
        cmocka_unit_test(a_folder_that_goes_with_its_last_file_is_not_missed),
        cmocka_unit_test(cut_connections_lose_no_claim_and_no_marker),
        cmocka_unit_test(a_slow_file_holds_no_other_partner),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
