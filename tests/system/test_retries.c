/* What follows an answer that says no, and a target that is not there. */

#include "eoio/base/json.h"
#include "eoio/base/text.h"
#include "support/story.h"

#include <signal.h>
#include <string.h>

static struct web *web;

static int set_up_all(void **state)
{
    (void)state;
    web = web_http();
    return 0;
}

static int64_t time_between(const struct story *story, size_t first, size_t second)
{
    const json_t *requests = web_requests(web, story->path);
    return json_get_number(json_array_get(requests, second), "time") -
           json_get_number(json_array_get(requests, first), "time");
}

static void two_503s_and_a_200_deliver_once(void **state)
{
    (void)state;
    struct story story = story_new(web, "");
    web_script(web, story.path, "503", "503", "200");
    story_stage(&story, "a_2.xml a_1.xml");
    story_run(&story, 0);
    assert_string_equal(story_sent(&story, "eoio-seq"), "1 1 1 2");
    assert_string_equal(story_sent(&story, "eoio-retries"), "0 1 2 0");
    const char *keys = story_sent(&story, "idempotency-key");
    assert_memory_equal(keys, keys + 65, 130);
    assert_memory_not_equal(keys, keys + 195, 64);
    assert_string_equal(story_delivered(&story), "a_1.xml a_2.xml");
    assert_string_equal(story_alarms(&story), "");
}

static void assert_dies(const char *answer, const char *tries, const char *reason)
{
    struct story story = story_new(web, "");
    web_script(web, story.path, answer);
    story_stage(&story, "a_1.xml a_2.xml");
    story_run(&story, 1);
    assert_contains(story_run(&story, 1).err, "eoio dlq");
    assert_string_equal(story_sent(&story, "eoio-seq"), tries);
    assert_string_equal(story_letters(&story, "reason"), reason);
    assert_string_equal(story_letters(&story, "attempts"), format("%zu", strlen(tries) / 2 + 1));
    assert_string_equal(column(audit_records(story.job, "dead"), "file"), "a_1.xml");
    assert_string_equal(story_alarms(&story), "dead:raised");
}

static void a_400_is_tried_twice_and_alerted_once(void **state)
{
    (void)state;
    assert_dies("400", "1 1", "rejected");
}

static void a_lasting_500_is_tried_six_times_and_alerted_once(void **state)
{
    (void)state;
    assert_dies("500", "1 1 1 1 1 1", "exhausted");
}

static void a_reprocessing_that_works_troubles_nobody(void **state)
{
    (void)state;
    struct story story = story_new(web, "");
    web_script(web, story.path, "400", "200");
    story_stage(&story, "a_1.xml");
    story_run(&story, 0);
    assert_int_equal(json_array_size(audit_records(story.job, "retry")), 1);
    assert_int_equal(json_array_size(audit_records(story.job, "dead")), 0);
    assert_string_equal(story_alarms(&story), "");
}

static void a_refusal_is_not_told_as_a_doubt_while_the_next_try_is_on_its_way(void **state)
{
    (void)state;
    struct story story = story_new(web_http(), "");
    web_script(story.web, story.path, "400", "200 hold");
    story_stage(&story, "a_1.xml");
    struct child run = eoio_start("run", story.job);
    wait_until(json_array_size(web_requests(story.web, story.path)) == 2);
    assert_contains(eoio("status", story.job).out, "a_1.xml is being tried again, after: HTTP 400");
    web_release(story.web);
    assert_lacks(assert_exit(child_finish(run), 0).err, "may have arrived");
}

static void a_backoff_outlives_the_run_and_holds_only_its_lane(void **state)
{
    (void)state;
    struct story story = story_new(web, "[retry]\nbackoff = 10m");
    web_script(web, "busy_1.xml", "503");
    story_stage(&story, "busy_1.xml busy_2.xml");
    story_run(&story, 75);
    story_stage(&story, "free_1.xml");
    story_run(&story, 75);
    assert_string_equal(story_sent(&story, "eoio-file"), "busy_1.xml free_1.xml");
    assert_contains(assert_exit(eoio("status", story.job), 75).out, "HTTP 503");
}

static void retries_are_counted_and_doubled_across_runs(void **state)
{
    (void)state;
    struct story story = story_new(web, "[retry]\nbackoff = 60ms");
    web_script(web, story.path, "500");
    story_stage(&story, "a_1.xml");
    wait_until(eoio("run", story.job, "--wait", "0s").status == 1);
    assert_string_equal(story_sent(&story, "eoio-retries"), "0 1 2 3 4 5");
    for (size_t i = 0; i < 4; i++)
        assert_true(time_between(&story, i, i + 1) >= (45 << i) - 1);
}

static void a_longer_retry_after_wins(void **state)
{
    (void)state;
    struct story story = story_new(web, "");
    web_script(web, story.path, "429\nRetry-After: 1", "503\nRetry-After: 600");
    story_stage(&story, "a_1.xml");
    story_run(&story, 75);
    story_run(&story, 75);
    assert_string_equal(story_sent(&story, "eoio-retries"), "0 1");
    assert_true(time_between(&story, 0, 1) >= 999);
}

static void an_outage_is_alerted_once_and_heals_by_itself(void **state)
{
    (void)state;
    struct web *flaky = web_http();
    struct story story = story_new(flaky, "[retry]\nmax_backoff = 20ms");
    web_stop(flaky);
    story_stage(&story, "a_1.xml a_2.xml b_1.xml");
    assert_contains(story_run(&story, 75).err, "cannot connect");
    story_run(&story, 75);
    assert_string_equal(story_letters(&story, "file"), "");
    assert_string_equal(story_alarms(&story), "outage:raised");

    web_start(flaky);
    story_run(&story, 0);
    assert_int_equal(web_count(flaky, ""), 3);
    assert_string_equal(story_alarms(&story), "outage:raised outage:cleared");
}

static void an_outage_can_count_like_any_failure(void **state)
{
    (void)state;
    struct story story = story_new(web_reserve("http"), "[retry]\noutage = dead");
    story_stage(&story, "a_1.xml");
    story_run(&story, 1);
    assert_string_equal(story_letters(&story, "reason"), "exhausted");
    assert_string_equal(story_letters(&story, "attempts"), "6");
}

static void a_slow_receiver_delays_no_other_lane(void **state)
{
    (void)state;
    struct story story = story_new(web, "timeout = 10m");
    web_script(web, "slow_1.xml", "hold");
    story_stage(&story, "slow_1.xml slow_2.xml");
    struct child watch = eoio_start("watch", story.job);
    wait_until(web_count(web, story.path) == 1);
    story_stage(&story, "quick_1.xml quick_2.xml");
    wait_until(text_equal(story_delivered(&story), "quick_1.xml quick_2.xml"));
    web_release(web);
    wait_until(strstr(story_delivered(&story), "slow_1.xml slow_2.xml"));
    assert_exit(child_kill(watch, SIGTERM), 0);
}

static void a_jobs_rules_decide_for_run_and_classify_alike(void **state)
{
    (void)state;
    struct story story = story_new(web, "[retry]\nrules = erp.rules");
    put_file(story.folder, "erp.rules", format("\xef\xbb\xbf%s", get_file("jobs", "erp.rules")));
    web_script(web, story.path, "400\n\nCustomer 7 is locked", "400\n\nCustomer 7 is locked",
               "503\n\nPosting period 12/2026 is closed");
    story_stage(&story, "a_1.xml");
    story_run(&story, 1);
    assert_string_equal(story_letters(&story, "attempts"), "4");
    const char *error = story_letters(&story, "error");
    const char *verdict = assert_exit(eoio("classify", "--job", story.job, error), 0).out;
    assert_true(text_starts(verdict, "dead"));
    assert_contains(verdict, "erp.rules:8");
    assert_true(text_starts(assert_exit(eoio("classify", error), 0).out, "retry"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_503s_and_a_200_deliver_once),
        cmocka_unit_test(a_400_is_tried_twice_and_alerted_once),
        cmocka_unit_test(a_lasting_500_is_tried_six_times_and_alerted_once),
        cmocka_unit_test(a_reprocessing_that_works_troubles_nobody),
        cmocka_unit_test(a_refusal_is_not_told_as_a_doubt_while_the_next_try_is_on_its_way),
        cmocka_unit_test(a_backoff_outlives_the_run_and_holds_only_its_lane),
        cmocka_unit_test(retries_are_counted_and_doubled_across_runs),
        cmocka_unit_test(a_longer_retry_after_wins),
        cmocka_unit_test(an_outage_is_alerted_once_and_heals_by_itself),
        cmocka_unit_test(an_outage_can_count_like_any_failure),
        cmocka_unit_test(a_slow_receiver_delays_no_other_lane),
        cmocka_unit_test(a_jobs_rules_decide_for_run_and_classify_alike),
    };
    return cmocka_run_group_tests(tests, set_up_all, NULL);
}
