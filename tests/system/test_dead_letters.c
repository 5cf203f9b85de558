/* What a person can do about a dead letter. */

#include "eoio/base/json.h"
#include "eoio/base/text.h"
#include "support/feed.h"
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

/* a_1.xml is rejected, a_2.xml is behind it, and the receiver takes whatever comes next. */
static struct story story_with_a_letter(const char *lines, const char **id)
{
    struct story story = story_new(web, lines);
    web_script(web, story.path, "422\n\nno such buyer", "400\n\nstill no buyer", "200");
    story_stage(&story, "a_1.xml a_2.xml");
    story_run(&story, 1);
    *id = story_letters(&story, "id");
    return story;
}

/* The audit records that a person caused. */
static json_t *decisions(const struct story *story)
{
    const json_t *records = audit_records(story->job, NULL);
    json_t *found = parse_json("[]");
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        if (text_equal(json_get_text(record, "reason"), "checked by phone") &&
            json_get_text(record, "user"))
            json_array_append(found, record);
    }
    return found;
}

static void assert_settles(const struct story *story, const char *delivered)
{
    story_run(story, 0);
    assert_string_equal(story_delivered(story), delivered);
    assert_string_equal(story_letters(story, "id"), "");
    assert_string_equal(story_alarms(story), "dead:raised dead:cleared");
    assert_exit(eoio("audit", "verify", story->job), 0);
}

static void show_tells_each_attempt_and_export_gives_the_bytes(void **state)
{
    (void)state;
    const char *id = NULL;
    struct story story = story_with_a_letter("", &id);
    const char *shown = assert_exit(eoio("dlq", "show", story.job, id), 0).out;
    assert_contains(shown, "HTTP 422: no such buyer");
    assert_contains(shown, "HTTP 400: still no buyer");
    assert_string_equal(assert_exit(eoio("dlq", "export", story.job, id), 0).out,
                        "<order>a_1.xml</order>");
    assert_exit(eoio("dlq", "show", story.job, "999"), 1);
    assert_exit(eoio("dlq", "discard", story.job, id), 2);
    assert_string_equal(story_letters(&story, "id"), id);
}

static void retry_confirm_and_discard_each_let_the_lane_go_on(void **state)
{
    (void)state;
    const char *const cases[][3] = {
        {"retry", "1 1 1 2", "a_1.xml a_2.xml"},
        {"confirm", "1 1 2", "a_1.xml a_2.xml"},
        {"discard", "1 1 2", "a_2.xml"},
    };
    for (size_t i = 0; i < 3; i++) {
        const char *id = NULL;
        struct story story = story_with_a_letter("", &id);
        story_decide(&story, cases[i][0], id);
        assert_exit(eoio("dlq", "retry", story.job, id, "--reason", "twice"), 1);
        assert_settles(&story, cases[i][2]);
        assert_string_equal(story_sent(&story, "eoio-seq"), cases[i][1]);
        assert_contains(column(decisions(&story), "file"), "a_1.xml");
    }
}

static void a_correction_comes_by_command_or_through_staging(void **state)
{
    (void)state;
    for (int staged = 0; staged < 2; staged++) {
        const char *id = NULL;
        struct story story = story_with_a_letter("", &id);
        const char *file = put_file(staged ? story.staging : story.folder, "a_1.xml", "<fixed/>");
        if (!staged)
            assert_exit(eoio("dlq", "replace", story.job, id, file, "--reason", "typo"), 0);
        assert_settles(&story, "a_1.xml a_2.xml");
        assert_true(text_ends(story_sent(&story, "body"), "<fixed/> <order>a_2.xml</order>"));
        const char *keys = story_sent(&story, "idempotency-key");
        assert_memory_not_equal(keys, keys + 130, 64);
        assert_string_equal(column(audit_records(story.job, "replaced"), "file"), "a_1.xml");
    }
}

static void a_retry_that_fails_again_is_alerted_again(void **state)
{
    (void)state;
    const char *id = NULL;
    struct story story = story_with_a_letter("", &id);
    web_script(web, story.path, "400");
    story_decide(&story, "retry", id);
    story_run(&story, 1);
    assert_string_equal(story_sent(&story, "eoio-seq"), "1 1 1 1");
    assert_string_equal(story_alarms(&story), "dead:raised dead:cleared dead:raised");
}

static void a_lane_may_pass_its_letter_which_then_goes_out_of_order(void **state)
{
    (void)state;
    const char *id = NULL;
    struct story story = story_with_a_letter("[sequence]\non_dead = continue", &id);
    assert_string_equal(story_delivered(&story), "a_2.xml");
    story_decide(&story, "retry", id);
    assert_settles(&story, "a_2.xml a_1.xml");
    assert_string_equal(column(audit_records(story.job, "delivered"), "out_of_order"), "- true");
}

static const char *listed(const struct story *one, const struct story *other, const char *option,
                          const char *value)
{
    struct outcome list = eoio("dlq", "list", one->job, other->job, "--json", option, value);
    return column(parse_json(assert_exit(list, 0).out), "file");
}

static void list_spans_jobs_and_all_spares_a_doubt(void **state)
{
    (void)state;
    const char *id = NULL;
    struct story other = story_with_a_letter("", &id);
    struct story story = story_new(web, "[retry]\nretries = 0");
    web_script(web, "no_1.xml", "400", "400", "200");
    web_script(web, "tired_1.xml", "500", "500", "200");
    web_script(web, "lost_1.xml", "drop");
    story_stage(&story, "no_1.xml tired_1.xml lost_1.xml");
    story_run(&story, 1);
    assert_string_equal(listed(&other, &story, "--reason", "rejected"), "a_1.xml no_1.xml");
    assert_string_equal(listed(&other, &story, "--lane", "TIRED"), "tired_1.xml");
    assert_string_equal(listed(&other, &story, "--since", "2100-01-01"), "");
    assert_contains(listed(&other, &story, "--since", "2001-01-01"), "lost_1.xml");

    story_decide(&story, "retry", "--all");
    story_run(&story, 1);
    assert_string_equal(story_letters(&story, "file"), "lost_1.xml");
    assert_int_equal(json_array_size(audit_records(story.job, "delivered")), 2);
}

static const char *letter_of(const struct story *story, const char *lane)
{
    return column(parse_json(eoio("dlq", "list", story->job, "--json", "--lane", lane).out), "id");
}

static void decisions_reach_a_live_watch(void **state)
{
    (void)state;
    struct story story = story_new(web, "");
    const char *const verbs[] = {"retry", "confirm", "discard", "replace"};
    for (size_t i = 0; i < 4; i++) {
        web_script(web, format("%s_1.xml", verbs[i]), "400", "400", "200");
        story_stage(&story, format("%s_1.xml %s_2.xml", verbs[i], verbs[i]));
    }
    struct child watch = eoio_start("watch", story.job);
    wait_until(json_array_size(story_alerts(&story)) == 4);
    for (size_t i = 0; i < 3; i++)
        story_decide(&story, verbs[i], letter_of(&story, verbs[i]));
    assert_exit(eoio("dlq", "replace", story.job, letter_of(&story, "replace"),
                     put_file(story.folder, "fixed", "<fixed/>"), "--reason", "typo"),
                0);
    wait_until(json_array_size(audit_records(story.job, "delivered")) == 7);
    wait_until(json_array_size(story_alerts(&story)) == 8);
    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_int_equal(web_count(web, story.path), 4 * 2 + 2 + 4);
    assert_exit(eoio("audit", "verify", story.job), 0);
}

static void a_folder_gets_each_letters_payload_and_description(void **state)
{
    (void)state;
    const char *folder = scratch();
    const char *id = NULL;
    struct story story = story_with_a_letter(format("[dead]\ncopy_to = %s", folder), &id);
    story_run(&story, 1);
    char *second = keep(text_copy(listing(folder)));
    const char *first = strsep(&second, " ");
    assert_lacks(second, " ");
    bool described_first = text_ends(first, ".json");
    const json_t *description = parse_json(get_file(folder, described_first ? first : second));
    assert_string_equal(json_get_text(description, "reason"), "rejected");
    assert_string_equal(json_get_text(description, "file"), "a_1.xml");
    assert_string_equal(get_file(folder, described_first ? second : first),
                        "<order>a_1.xml</order>");
    assert_contains(first, "ORDERS");
}

static void a_letter_that_has_turned_in_doubt_is_not_decided_on_an_old_listing(void **state)
{
    (void)state;
    struct story story = story_new(NULL, "command = test -e losing && kill -9 $$; exit 1\n"
                                         "[retry]\ndefault = dead\nbackoff = 1ms");
    story_stage(&story, "a_1.xml");
    story_run(&story, 1);
    const char *id = story_letters(&story, "id");
    const char *listed = story_letters(&story, "version");
    put_file(story.folder, "losing", "");
    story_decide(&story, "retry", id);
    story_run(&story, 1);

    const char *advice = format("add --seen %s", story_letters(&story, "version"));
#define decide_on(verb, ...) eoio("dlq", verb, story.job, id, "--reason", "mended", __VA_ARGS__)
    assert_contains(assert_exit(decide_on("retry", NULL), 1).err, advice);
    assert_contains(assert_exit(decide_on("discard", NULL), 1).err, advice);
    assert_contains(assert_exit(decide_on("confirm", "--seen", listed), 1).err, "is in-doubt");
    assert_string_equal(story_letters(&story, "reason"), "in-doubt");
    assert_contains(eoio("status", story.job).out, advice + strlen("add "));
    assert_exit(decide_on("retry", "--seen", story_letters(&story, "version")), 0);
}

static void a_retry_of_a_range_is_not_repeated_from_the_shell_history(void **state)
{
    (void)state;
    struct story story = story_new(NULL, "command = kill -9 $$");
    story_stage(&story, "a_1.xml");
    story_run(&story, 1);
#define retry_range(...)                                                                           \
    eoio("dlq", "retry", story.job, "--lane", "a", "--through", "9", "--reason", "not there",      \
         __VA_ARGS__)
    assert_exit(retry_range(NULL), 0);
    story_run(&story, 1);

    const char *refusal = assert_exit(retry_range(NULL), 1).err;
    assert_contains(refusal, "a_1.xml has been retried before");
    const char *version = format("%.12s", strstr(refusal, "--seen ") + strlen("--seen "));
    assert_exit(retry_range("--seen", version), 0);
    story_run(&story, 1);
    assert_exit(retry_range("--seen", version), 1);
    assert_int_equal(json_array_size(audit_records(story.job, "requeued")), 2);
}

static void a_decision_on_a_file_below_first_does_not_begin_its_lane(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"retry", "a_1 a_5"}, {"confirm", "a_5"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct feed feed = feed_new("[sequence]\npattern = a_{seq}\nfirst = 5");
        feed_stage(feed, "a_1");
        feed_run(feed, 1);
        assert_exit(eoio("dlq", cases[i][0], feed.job, feed_letter_id(feed, 0), "--reason", "r"),
                    0);
        feed_run(feed, 0);
        feed_stage(feed, "a_5");
        feed_run(feed, 0);
        assert_arrived(feed, cases[i][1]);
        assert_contains(assert_exit(eoio("audit", "verify", feed.job), 0).out, "1 out of order");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(show_tells_each_attempt_and_export_gives_the_bytes),
        cmocka_unit_test(retry_confirm_and_discard_each_let_the_lane_go_on),
        cmocka_unit_test(a_correction_comes_by_command_or_through_staging),
        cmocka_unit_test(a_retry_that_fails_again_is_alerted_again),
        cmocka_unit_test(a_lane_may_pass_its_letter_which_then_goes_out_of_order),
        cmocka_unit_test(list_spans_jobs_and_all_spares_a_doubt),
        cmocka_unit_test(decisions_reach_a_live_watch),
        cmocka_unit_test(a_folder_gets_each_letters_payload_and_description),
        cmocka_unit_test(a_letter_that_has_turned_in_doubt_is_not_decided_on_an_old_listing),
        cmocka_unit_test(a_retry_of_a_range_is_not_repeated_from_the_shell_history),
        cmocka_unit_test(a_decision_on_a_file_below_first_does_not_begin_its_lane),
    };
    return cmocka_run_group_tests(tests, set_up_all, NULL);
}
