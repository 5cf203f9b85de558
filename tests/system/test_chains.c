/* publish = chain, with the real program. */

#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "support/outlet.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#define CHAIN "publish = chain\n"
#define NOTE "files go by plain renames"

static const char *names_of(const char *lane, size_t from, size_t to, const char *trigger)
{
    struct buffer names = {0};
    buffer_text(&names, "");
    for (size_t i = from; i <= to; i++) {
        buffer_format(&names, "%s%s_%zu.xml", i > from ? " " : "", lane, i);
        if (trigger)
            buffer_format(&names, " %s_%zu.xml%s", lane, i, trigger);
    }
    return keep(buffer_take(&names));
}

static struct outlet backlog(const char *lines, const char *rules, size_t count)
{
    struct outlet outlet = outlet_new(format(CHAIN "%s", lines), rules);
    story_stage(&outlet.story, names_of("a", 1, count, NULL));
    return outlet;
}

static void assert_finished(const struct outlet *outlet, struct receiver *receiver, size_t count,
                            const char *trigger)
{
    assert_string_equal(receiver_names(receiver), names_of("a", 1, count, trigger));
    assert_string_equal(story_delivered(&outlet->story), names_of("a", 1, count, NULL));
    assert_exit(eoio("audit", "verify", outlet->story.job), 0);
    assert_string_equal(listing(outlet->out), "");
}

static void a_backlog_goes_in_chains_on_every_server(void **state)
{
    (void)state;
    const struct sshd *const servers[] = {sshd_start(), sshd_start_proftpd(), sshd_start_asyncssh(),
                                          sshd_start_rclone()};
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        size_t count = i ? 12 : 300;
        struct outlet outlet = backlog("", NULL, count);
        outlet.server = servers[i];
        outlet_rewrite(&outlet, CHAIN "marker = .go");
        struct receiver *receiver = receiver_start(outlet.out);
        assert_lacks(outlet_run(&outlet, 0).err, "probe");
        assert_finished(&outlet, receiver, count, ".go");
    }
}

static void lanes_chain_into_their_folders_from_temp_dir(void **state)
{
    (void)state;
    const char *temp = scratch();
    struct outlet outlet = backlog(format("name = {lane}/in/{file}\ntemp_dir = %s", temp), "", 9);
    struct receiver *a = receiver_start(make_folder(make_folder(outlet.out, "a"), "in"));
    story_stage(&outlet.story, format("%s c_1.xml", names_of("b", 1, 9, NULL)));
    assert_lacks(outlet_run(&outlet, 0).err, NOTE);
    assert_string_equal(receiver_names(a), names_of("a", 1, 9, NULL));
    assert_string_equal(listing(format("%s/b/in", outlet.out)), names_of("b", 1, 9, NULL));
    assert_string_equal(listing(outlet.out), "a b c");
    assert_string_equal(listing(temp), "");
    assert_true(sftp_faults_count(outlet.server, "rename") > 3 * 16);
}

static void a_name_that_is_taken_ends_the_chain_and_is_kept(void **state)
{
    (void)state;
    const char *rules[] = {"", "meanwhile rename 1 *-3.tmp"};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct outlet outlet = backlog("", rules[i], 9);
        outlet_meanwhile(&outlet, "echo theirs >a_6.xml");
        if (!i)
            put_file(outlet.out, "a_6.xml", "theirs\n");
        assert_contains(outlet_run(&outlet, 75).err, "still holds a file named a_6.xml");
        assert_string_equal(listing(outlet.out), names_of("a", 1, 6, NULL));
        assert_string_equal(get_file(outlet.out, "a_6.xml"), "theirs\n");
        unlink(format("%s/a_6.xml", outlet.out));
        outlet_run(&outlet, 0);
        assert_string_equal(story_delivered(&outlet.story), names_of("a", 1, 9, NULL));
    }
}

static void files_with_one_name_do_not_replace_each_other(void **state)
{
    (void)state;
    struct outlet outlet = backlog("name = {lane}.xml", "", 6);
    story_stage(&outlet.story, "b_1.xml");
    outlet_run(&outlet, 75);
    assert_string_equal(get_file(outlet.out, "a.xml"), "<order>a_1.xml</order>");
    assert_string_equal(listing(outlet.out), "a.xml b.xml");
}

static void a_file_that_is_refused_holds_those_behind_it(void **state)
{
    (void)state;
    struct outlet outlet = backlog("", "refuse rename 3 a_5.xml", 9);
    struct receiver *receiver = receiver_start(outlet.out);
    outlet_run(&outlet, 1);
    assert_string_equal(receiver_names(receiver), names_of("a", 1, 4, NULL));
    sftp_faults(outlet.server, "");
    outlet_decide(&outlet, "rejected", "retry");
    assert_exit(eoio("retry", outlet.story.job), 0);
    outlet_run(&outlet, 0);
    assert_finished(&outlet, receiver, 9, NULL);
}

static void a_server_that_cannot_chain_gets_plain_renames_and_a_note(void **state)
{
    (void)state;
    static const struct {
        const char *lines;
        const char *rules;
        const char *cause;
    } cases[] = {
        {"", "hide posix-rename@openssh.com", "lacks posix-rename"},
        {"", "refuse mkdir 3 *", "failed the probe"},
        {"", "refuse rename 8 .eoio-1", "failed the probe"},
        {"", "hang-up mkdir", "failed the probe"},
        {"", "hide-dots", "leave dot files out"},
        {"", "size 0", "wrong sizes"},
        {"write_only = yes", "", "write_only"},
        {"", NULL, "local folder"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outlet outlet = backlog(cases[i].lines, cases[i].rules, 5);
        struct receiver *receiver = receiver_start(outlet.out);
        const char *said = outlet_run(&outlet, 0).err;
        assert_contains(said, NOTE);
        assert_contains(said, cases[i].cause);
        assert_finished(&outlet, receiver, 5, NULL);
    }
}

static void probes_do_not_pile_up_where_no_folder_can_be_removed(void **state)
{
    (void)state;
    struct outlet outlet = outlet_new(CHAIN, "refuse other 3 .eoio-*-0c.tmp");
    struct receiver *receiver = receiver_start(outlet.out);
    for (size_t run = 0; run < 2; run++) {
        story_stage(&outlet.story, names_of("a", 4 * run + 1, 4 * run + 4, NULL));
        assert_contains(outlet_run(&outlet, 0).err, NOTE);
    }
    assert_string_equal(receiver_names(receiver), names_of("a", 1, 8, NULL));
    assert_null(strchr(listing(outlet.out), ' '));
}

static void check_says_whether_chains_work(void **state)
{
    (void)state;
    struct outlet outlet = outlet_new(CHAIN, "");
    struct receiver *receiver = receiver_start(outlet.out);
    assert_contains(assert_exit(eoio("check", outlet.story.job), 0).out, "chained renames work");
    sftp_faults(outlet.server, "refuse mkdir 3 *");
    assert_contains(assert_exit(eoio("check", outlet.story.job), 0).out, NOTE);
    assert_int_equal(receiver_count(receiver), 0);
    assert_string_equal(listing(outlet.out), "");
}

static void a_hang_up_on_the_probe_fails_no_check_of_a_job_without_chains(void **state)
{
    (void)state;
    struct outlet outlet = outlet_new("", "slow 6\nhang-up mkdir");
    assert_lacks(assert_exit(eoio("check", outlet.story.job), 0).out, "publish = chain");
    assert_int_equal(sftp_faults_count(outlet.server, "mkdir"), 1);
}

static void chains_that_keep_breaking_give_way_to_plain_renames(void **state)
{
    (void)state;
    struct outlet outlet = backlog("", "refuse mkdir 3 .eoio-5", 30);
    struct receiver *receiver = receiver_start(outlet.out);
    assert_contains(outlet_run(&outlet, 0).err, "chains keep breaking");
    assert_finished(&outlet, receiver, 30, NULL);
}

static void a_lost_connection_in_a_chain_needs_no_person(void **state)
{
    (void)state;
    static const char *const cuts[] = {"before", "after", "late"};
    for (size_t i = 0; i < COUNT_OF(cuts); i++) {
        struct outlet outlet =
            backlog("marker = .go", format("cut-%s rename 1 a_4.xml", cuts[i]), 8);
        struct receiver *receiver = receiver_start(outlet.out);
        outlet_run(&outlet, 0);
        assert_true(sftp_faults_struck(outlet.server));
        assert_finished(&outlet, receiver, 8, ".go");
    }
}

static void a_crash_is_recovered_even_once_the_job_no_longer_chains(void **state)
{
    (void)state;
    struct outlet outlet = backlog("", "meanwhile rename 1 a_5.xml", 8);
    struct receiver *receiver = receiver_start(outlet.out);
    outlet_crash(&outlet);
    assert_contains(listing(outlet.out), "-0c.tmp");
    outlet_rewrite(&outlet, "");
    outlet_run(&outlet, 0);
    assert_finished(&outlet, receiver, 8, NULL);
}

static void files_that_went_with_the_chain_folder_do_not_pass_for_delivered(void **state)
{
    (void)state;
    struct outlet outlet = backlog("", "meanwhile rename 1 a_5.xml", 8);
    outlet_crash(&outlet);
    assert_exit(command("sh", "-c", "rm -r $0/.eoio-*-0c.tmp", outlet.out), 0);
    outlet_run(&outlet, 1);
    assert_string_equal(story_delivered(&outlet.story), names_of("a", 1, 4, NULL));
    assert_string_equal(story_letters(&outlet.story, "reason"),
                        "in-doubt in-doubt in-doubt in-doubt");
}

static void kills_lose_and_repeat_nothing(void **state)
{
    (void)state;
    struct outlet outlet = outlet_new(CHAIN, "");
    struct receiver *receiver = receiver_start(outlet.out);
    uint64_t seed = 17;
    size_t staged = 0;
    for (int run = 0; run < 8; run++) {
        size_t seen = receiver_count(receiver);
        story_stage(&outlet.story, names_of("a", staged + 1, seen + 20, NULL));
        staged = seen + 20;
        size_t until = seen + 1 + random_below(&seed, 8);
        struct child child = eoio_start("run", outlet.story.job);
        for (int naps = 0; receiver_count(receiver) < until; naps++) {
            assert_true(naps < 600000);
            usleep(100);
        }
        child_kill(child, SIGKILL);
    }
    outlet_run(&outlet, 0);
    assert_finished(&outlet, receiver, staged, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_backlog_goes_in_chains_on_every_server),
        cmocka_unit_test(lanes_chain_into_their_folders_from_temp_dir),
        cmocka_unit_test(a_name_that_is_taken_ends_the_chain_and_is_kept),
        cmocka_unit_test(files_with_one_name_do_not_replace_each_other),
        cmocka_unit_test(a_file_that_is_refused_holds_those_behind_it),
        cmocka_unit_test(a_server_that_cannot_chain_gets_plain_renames_and_a_note),
        cmocka_unit_test(probes_do_not_pile_up_where_no_folder_can_be_removed),
        cmocka_unit_test(check_says_whether_chains_work),
        cmocka_unit_test(a_hang_up_on_the_probe_fails_no_check_of_a_job_without_chains),
        cmocka_unit_test(chains_that_keep_breaking_give_way_to_plain_renames),
        cmocka_unit_test(a_lost_connection_in_a_chain_needs_no_person),
        cmocka_unit_test(a_crash_is_recovered_even_once_the_job_no_longer_chains),
        cmocka_unit_test(files_that_went_with_the_chain_folder_do_not_pass_for_delivered),
        cmocka_unit_test(kills_lose_and_repeat_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
