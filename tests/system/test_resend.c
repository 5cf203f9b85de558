/* "We restored our system; send Tuesday again." */

#include "eoio/base/json.h"
#include "eoio/base/text.h"
#include "eoio/base/world.h"
#include "support/feed.h"
#include "support/office.h"
#include "support/story.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define KEEP "[archive]\nkeep = 30d\n"
#define LANES "[sequence]\npattern = {lane}_{seq}\n"
#define resend(job, status, ...)                                                                   \
    assert_exit(eoio("resend", job, __VA_ARGS__, "--reason", "restored"), status)

static struct feed delivered(const char *sections, const char *names)
{
    struct feed feed = feed_new(sections);
    feed_stage(feed, names);
    feed_run(feed, 0);
    assert_arrived(feed, names);
    return feed;
}

static const char *files_in(const char *job, const char *event)
{
    return column(audit_records(job, event), "file");
}

static void files_go_again_in_order_and_the_lane_stays(void **state)
{
    (void)state;
    struct feed feed = delivered(KEEP "[ack]\nurl = acks", "f1 f2 f3 f4");
    assert_int_equal(remove(format("%s/f2.ack.xml", feed.acks)), 0);
    assert_contains(resend(feed.job, 0, "2-3").out, "queued 2 files");
    feed_stage(feed, "f5");
    feed_run(feed, 0);
    assert_arrived(feed, "f1 f2 f3 f4 f2 f3 f5");
    assert_string_equal(receiver_texts(feed.receiver), "f1 f2 f3 f4 f2 f3 f5");
    assert_string_equal(files_in(feed.job, "delivered"), "f1 f2 f3 f4 f5");
    assert_string_equal(column(audit_records(feed.job, "resent"), "reason"), "restored restored");
    assert_false(has_file(feed.acks, "f2.ack.xml"));
    const char *log = assert_exit(eoio("audit", "export", feed.job), 0).out;
    assert_exit(command("jobs/check-audit.py", put_file(feed.folder, "log", log)), 0);
}

static void a_dry_run_lists_the_files_and_changes_nothing(void **state)
{
    (void)state;
    struct feed feed = delivered(KEEP, "f1 f2 f3");
    size_t records = json_array_size(audit_records(feed.job, NULL));
    const char *out = assert_exit(eoio("resend", feed.job, "2-3", "--dry-run"), 0).out;
    assert_contains(out, "f2\n");
    assert_lacks(out, "f1");
    assert_contains(out, "would resend 2 files");
    assert_exit(eoio("resend", feed.job, "2-4", "--dry-run"), 1);
    assert_exit(eoio("resend", feed.job, "2-3"), 2);
    assert_contains(resend(feed.job, 2, "--partial").err, "say which files");
    assert_contains(resend(feed.job, 2, "3-2").err, "backwards");
    assert_int_equal(json_array_size(audit_records(feed.job, NULL)), records);
}

static void what_cannot_go_is_named_and_stops_the_rest(void **state)
{
    (void)state;
    struct feed feed = delivered(KEEP, "f1");
    assert_exit(eoio("skip", feed.job, "2-3", "--reason", "lost"), 0);
    feed_stage(feed, "f4 f6");
    feed_run(feed, 75);
    const char *err = resend(feed.job, 1, "1-6").err;
    assert_contains(err, "numbers 2 to 3: not in the archive");
    assert_contains(err, "numbers 5 to 6: not delivered to this target yet");
    assert_string_equal(files_in(feed.job, "resend-planned"), "");
    assert_contains(resend(feed.job, 0, "1-6", "--partial").err, "numbers 2 to 3");
    assert_contains(resend(feed.job, 1, "1-6", "--partial").err, "number 4: being resent already");
    /* The lane still waits for 5. */
    feed_run(feed, 75);
    assert_arrived(feed, "f1 f4 f1 f4");
    assert_contains(resend(feed.job, 0, "4").err, "asked for before");
}

static void a_time_selects_in_all_lanes_and_names_what_is_not_kept(void **state)
{
    (void)state;
    struct feed feed = delivered(LANES, "a_1 a_2");
    assert_contains(resend(feed.job, 1, "1", "--lane", "a").err, "has no [archive] keep");
    feed_edit(feed, "[sequence]", KEEP "[sequence]");
    feed_stage(feed, "a_3 b_1");
    feed_run(feed, 0);
    const char *now = keep(text_time(world_real.now(&world_real)));
    feed_stage(feed, "a_4");
    feed_run(feed, 0);
    assert_contains(resend(feed.job, 2, "3").err, "--lane");
    assert_contains(resend(feed.job, 1, "3", "--lane", "c").err, "no file of a lane c");
    assert_contains(resend(feed.job, 1, "--since", "1h").err,
                    "numbers 1 to 2 in lane a: delivered, but not in the archive");
    assert_contains(resend(feed.job, 1, "4", "--lane", "a", "--until", now).err, "in that time");
    resend(feed.job, 0, "--since", "1h", "--until", now, "--partial");
    assert_string_equal(files_in(feed.job, "resend-planned"), "a_3 b_1");
    resend(feed.job, 0, "--since", now, "--lane", "A");
    feed_run(feed, 0);
    assert_int_equal(receiver_count(feed.receiver), 8);
}

static void numbers_of_two_cycles_or_periods_must_be_told_apart(void **state)
{
    (void)state;
    struct feed feed = delivered(KEEP "[sequence]\npattern = {seq}*\nwrap = 5", "1a 2a");
    const char *const more[] = {"3a 4a", "5a 1b", "2b"};
    for (size_t i = 0; i < 3; i++) {
        feed_stage(feed, more[i]);
        feed_run(feed, 0);
    }
    assert_contains(resend(feed.job, 2, "2").err, "from --cycle 1 (the earliest) to --cycle 2");
    resend(feed.job, 0, "5-1", "--cycle", "1");
    feed_run(feed, 0);
    assert_string_equal(files_in(feed.job, "resent"), "5a 1b");

    feed =
        delivered(KEEP "[sequence]\npattern = {period}_{seq}", "20260115_1 20260115_2 20260116_1");
    assert_contains(resend(feed.job, 2, "1").err, "--period 20260115 (the earliest)");
    assert_contains(resend(feed.job, 2, "2").err, "only from an earlier period");
    resend(feed.job, 0, "--period", "20260115");
    feed_run(feed, 0);
    assert_string_equal(files_in(feed.job, "resent"), "20260115_1 20260115_2");
}

static void a_period_is_found_after_the_pattern_has_stated_its_layout(void **state)
{
    (void)state;
    struct feed feed = delivered(KEEP "[sequence]\npattern = {period}_{seq}", "260126_1");
    feed_edit(feed, "{period}", "{period:DDMMYY}");
    feed_stage(feed, "260126_2");
    feed_run(feed, 0);
    assert_contains(resend(feed.job, 2, "1-2").err, "--period 260126 --cycle 1 (the earliest)");
    assert_contains(resend(feed.job, 0, "--period", "260126").out, "queued 2 files");
    feed_run(feed, 0);
    assert_arrived(feed, "260126_1 260126_2 260126_1 260126_2");
}

static void sparse_numbers_need_no_partial(void **state)
{
    (void)state;
    struct feed feed = delivered(KEEP "[sequence]\ngaps = ignore", "f10 f20 f30");
    assert_lacks(resend(feed.job, 0, "1-25").err, "archive");
    feed_run(feed, 0);
    assert_arrived(feed, "f10 f20 f30 f10 f20");
}

static void duplicates_are_judged_as_if_there_were_no_resend(void **state)
{
    (void)state;
    struct feed feed = delivered(KEEP "[duplicates]\nregex = (.+)", "f1 f2");
    resend(feed.job, 0, "1-2");
    assert_exit(eoio("hold", feed.job), 0);
    feed_stage(feed, "f1");
    put_file(feed.in, "f2", "other bytes");
    put_file(feed.in, "f3", "f2");
    feed_run(feed, 1);
    assert_string_equal(column(feed_letters(feed), "reason"), "conflict");
    assert_exit(eoio("dlq", "discard", feed.job, feed_letter_id(feed, 0), "--reason", "no"), 0);
    assert_exit(eoio("release", feed.job), 0);
    feed_run(feed, 0);
    assert_string_equal(receiver_texts(feed.receiver), "f1 f2 f1 f2");
    const json_t *duplicates = audit_records(feed.job, "duplicate");
    assert_string_equal(column(duplicates, "original_outcome"), "delivered delivered");
    assert_string_equal(column(duplicates, "original_entry"),
                        column(audit_records(feed.job, "delivered"), "entry"));
}

static void an_old_file_on_the_target_is_left_alone_and_holds_nothing_up(void **state)
{
    (void)state;
    struct office job = office(.more = KEEP);
    office_stage(&job, "f1 f2 f3");
    assert_exit(eoio("run", job.job), 0);
    put_file(job.out, "f1", "theirs now");
    assert_int_equal(remove(format("%s/f2", job.out)), 0);
    resend(job.job, 0, "1-3");
    office_stage(&job, "f4");
    assert_contains(assert_exit(eoio("run", job.job), 1).err, "still holds a file named f1");
    assert_string_equal(listing(job.out), "f1 f2 f3 f4");
    assert_string_equal(get_file(job.out, "f1"), "theirs now");
    assert_string_equal(column(dead_letters(job.job), "file"), "f1 f3");

    assert_int_equal(remove(format("%s/f1", job.out)), 0);
    assert_exit(eoio("dlq", "retry", job.job, dead_letter_id(job.job, 0), "--reason", "gone"), 0);
    assert_exit(eoio("dlq", "discard", job.job, "--all", "--reason", "it is there"), 0);
    assert_exit(eoio("run", job.job), 0);
    assert_string_equal(get_file(job.out, "f1"), "f1");
    assert_string_equal(files_in(job.job, "resent"), "f2 f1");
    assert_exit(eoio("audit", "verify", job.job), 0);
}

static void files_that_share_one_name_wait_for_each_other(void **state)
{
    (void)state;
    struct office job = office(.more = KEEP "[content]\nname = today");
    const char *today = format("%s/today", job.out);
    for (int i = 1; i <= 2; i++) {
        office_stage(&job, format("f%d", i));
        assert_exit(eoio("run", job.job), 0);
        assert_int_equal(remove(today), 0);
    }
    resend(job.job, 0, "1-2");
    assert_exit(eoio("run", job.job, "--wait", "0s"), 75);
    assert_string_equal(get_file(job.out, "today"), "f1");
    assert_int_equal(remove(today), 0);
    assert_exit(eoio("retry", job.job), 0);
    assert_exit(eoio("run", job.job), 0);
    assert_string_equal(get_file(job.out, "today"), "f2");
}

static void a_resend_is_marked_has_its_own_key_and_fails_like_any_delivery(void **state)
{
    (void)state;
    struct story story = story_new(web_http(), KEEP);
    story_stage(&story, "a_1.xml a_2.xml");
    story_run(&story, 0);
    web_script(story.web, story.path, "503", "422", "422", "200");
    resend(story.job, 0, "1-2", "--lane", "a");
    story_run(&story, 1);
    assert_string_equal(story_sent(&story, "eoio-seq"), "1 2 1 1 1");
    const char *id = story_letters(&story, "id");
    const char *other = put_file(story.folder, "other", "<other/>");
    assert_exit(eoio("dlq", "replace", story.job, id, other, "--reason", "try"), 1);
    story_decide(&story, "retry", id);
    story_run(&story, 0);
    assert_string_equal(story_sent(&story, "eoio-seq"), "1 2 1 1 1 1 2");
    const json_t *requests = web_requests(story.web, story.path);
    const json_t *first = json_array_get(requests, 0);
    const json_t *again = json_array_get(requests, 2);
    assert_null(json_get_text(first, "eoio-resent"));
    assert_true(text_equal(json_get_text(again, "eoio-resent"), "true"));
    const char *key = json_get_text(again, "idempotency-key");
    assert_string_not_equal(json_get_text(first, "idempotency-key"), key);
    assert_string_equal(json_get_text(json_array_get(requests, 3), "idempotency-key"), key);
    assert_exit(eoio("audit", "verify", story.job), 0);
}

static void a_resend_that_is_cut_off_is_in_doubt_and_is_not_cancelled(void **state)
{
    (void)state;
    struct story story = story_new(web_http(), KEEP);
    story_stage(&story, "a_1.xml a_2.xml");
    story_run(&story, 0);
    web_script(story.web, story.path, "hold");
    resend(story.job, 0, "1-2", "--lane", "a");
    struct child run = eoio_start("run", story.job);
    wait_until(web_count(story.web, story.path) == 3);
    child_kill(run, SIGKILL);
    web_release(story.web);
    story_run(&story, 1);
    assert_string_equal(story_letters(&story, "reason"), "in-doubt");
    struct outcome cancel = eoio("archive", "cancel", story.job, "--reason", "a mistake");
    assert_contains(assert_exit(cancel, 1).out, "cancelled 1 resend");
    story_decide(&story, "confirm", story_letters(&story, "id"));
    story_run(&story, 0);
    assert_string_equal(story_sent(&story, "eoio-seq"), "1 2 1");
    assert_string_equal(files_in(story.job, "resent"), "a_1.xml");
    assert_exit(eoio("audit", "verify", story.job), 0);
}

static void a_resend_passes_a_head_in_doubt_and_leaves_it_so(void **state)
{
    (void)state;
    struct story story = story_new(web_http(), KEEP);
    web_script(story.web, "a_2.xml", "drop");
    story_stage(&story, "a_1.xml a_2.xml a_3.xml");
    story_run(&story, 1);
    resend(story.job, 0, "1-3", "--lane", "a", "--partial");
    story_run(&story, 1);
    assert_string_equal(story_sent(&story, "eoio-seq"), "1 2 1");
    assert_string_equal(story_letters(&story, "reason"), "in-doubt");
    assert_exit(eoio("audit", "verify", story.job), 0);
}

static void a_watch_resends_while_the_lane_waits_at_a_letter(void **state)
{
    (void)state;
    struct story story = story_new(web_http(), KEEP);
    web_script(story.web, "a_2.xml", "422");
    story_stage(&story, "a_1.xml a_2.xml a_3.xml");
    struct child watch = eoio_start("watch", story.job);
    wait_until(strstr(story_alarms(&story), "dead:raised"));
    resend(story.job, 0, "1", "--lane", "a");
    wait_until(json_array_size(audit_records(story.job, "resent")));
    child_kill(watch, SIGTERM);
    assert_string_equal(story_sent(&story, "eoio-seq"), "1 2 2 1");
    assert_exit(eoio("audit", "verify", story.job), 0);
}

static void only_the_named_target_gets_what_it_had_before(void **state)
{
    (void)state;
    struct feed feed = delivered(KEEP, "f1");
    struct receiver *lake = receiver_start(make_folder(feed.folder, "lake"));
    feed_edit(feed, "[archive]", "[target.lake]\nurl = lake\n[archive]");
    feed_stage(feed, "f2");
    feed_run(feed, 0);
    assert_contains(resend(feed.job, 2, "2").err, "--target");
    assert_contains(resend(feed.job, 1, "1-2", "--target", "lake").err, "number 1: not in");
    resend(feed.job, 0, "2", "--target", "lake");
    resend(feed.job, 0, "1", "--target", "main");
    feed_run(feed, 0);
    assert_arrived(feed, "f1 f2 f1");
    assert_string_equal(receiver_names(lake), "f2 f2");
    const char *log =
        assert_exit(eoio("audit", "export", feed.job, "--target", "lake", "--event", "resent"), 0)
            .out;
    assert_string_equal(column(parse_json_lines(log), "file"), "f2");
}

static json_t *archived(const char *job, const char *option, const char *value)
{
    return parse_json(assert_exit(eoio("archive", "list", job, "--json", option, value), 0).out);
}

static void the_archive_is_listed_exported_and_pruned(void **state)
{
    (void)state;
    struct feed feed = delivered(KEEP LANES, "a_1 a_2");
    assert_exit(eoio("reset", feed.job, "1", "--lane", "a", "--reason", "anew"), 0);
    put_file(feed.in, "a_1", "the second cycle");
    feed_stage(feed, "b_1");
    feed_run(feed, 0);
    assert_string_equal(column(archived(feed.job, NULL, NULL), "file"), "a_1 a_2 a_1 b_1");
    assert_string_equal(column(archived(feed.job, "--lane", "B"), "file"), "b_1");
    assert_string_equal(column(archived(feed.job, "--name", "A_1"), "cycle"), "1 2");
    assert_string_equal(column(archived(feed.job, "2-9", NULL), "file"), "a_2");
    assert_string_equal(column(archived(feed.job, "--until", "1h"), "file"), "");

    assert_string_equal(assert_exit(eoio("archive", "export", feed.job, "a_2"), 0).out, "a_2");
    assert_contains(assert_exit(eoio("archive", "export", feed.job, "a_1"), 2).err, "--entry");
    const char *id = column(archived(feed.job, "--cycle", "2"), "entry");
    assert_string_equal(assert_exit(eoio("archive", "export", feed.job, "--entry", id), 0).out,
                        "the second cycle");

    resend(feed.job, 0, "1", "--lane", "b");
    feed_edit(feed, KEEP, "");
    assert_contains(assert_exit(eoio("archive", "prune", feed.job, "--reason", "full"), 0).out,
                    "4 files");
    assert_exit(eoio("archive", "export", feed.job, "a_2"), 1);
    feed_run(feed, 0);
    assert_string_equal(files_in(feed.job, "resent"), "b_1");
}

static void a_payload_is_deleted_once_its_time_is_up(void **state)
{
    (void)state;
    const size_t size = 4000000;
    struct stat facts;
    struct feed feed = feed_new("[archive]\nkeep = 1s");
    put_bytes(feed.in, "f1", keep(calloc(1, size)), size);
    feed_run(feed, 0);
    const char *payloads = format("%s/FEED.state/payloads.db", feed.folder);
    wait_until(!feed_run(feed, 0).status && !stat(payloads, &facts) &&
               (size_t)facts.st_size < size / 10);
    assert_string_equal(listing(format("%s/FEED.state/payloads", feed.folder)), "");
    assert_int_equal(json_array_size(archived(feed.job, NULL, NULL)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_go_again_in_order_and_the_lane_stays),
        cmocka_unit_test(a_dry_run_lists_the_files_and_changes_nothing),
        cmocka_unit_test(what_cannot_go_is_named_and_stops_the_rest),
        cmocka_unit_test(a_time_selects_in_all_lanes_and_names_what_is_not_kept),
        cmocka_unit_test(numbers_of_two_cycles_or_periods_must_be_told_apart),
        cmocka_unit_test(a_period_is_found_after_the_pattern_has_stated_its_layout),
        cmocka_unit_test(sparse_numbers_need_no_partial),
        cmocka_unit_test(duplicates_are_judged_as_if_there_were_no_resend),
        cmocka_unit_test(an_old_file_on_the_target_is_left_alone_and_holds_nothing_up),
        cmocka_unit_test(files_that_share_one_name_wait_for_each_other),
        cmocka_unit_test(a_resend_is_marked_has_its_own_key_and_fails_like_any_delivery),
        cmocka_unit_test(a_resend_that_is_cut_off_is_in_doubt_and_is_not_cancelled),
        cmocka_unit_test(a_resend_passes_a_head_in_doubt_and_leaves_it_so),
        cmocka_unit_test(a_watch_resends_while_the_lane_waits_at_a_letter),
        cmocka_unit_test(only_the_named_target_gets_what_it_had_before),
        cmocka_unit_test(the_archive_is_listed_exported_and_pruned),
        cmocka_unit_test(a_payload_is_deleted_once_its_time_is_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
