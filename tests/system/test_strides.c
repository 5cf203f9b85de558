/* An idempotent receiver's sends are recorded together. None of that may show after a crash. */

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

static const char *names(const char *lane, int first, int last)
{
    const char *text = format("%s_%d.xml", lane, first);
    while (first++ < last)
        text = format("%s %s_%d.xml", text, lane, first);
    return text;
}

static struct story backlog(const char *lane, int files, const char *lines)
{
    struct story story = story_new(web, format("idempotent = yes\n%s", lines));
    story_stage(&story, names(lane, 1, files));
    return story;
}

/* The files in the order in which the receiver would book them. No key may come with two bodies. */
static const char *booked(const struct story *story)
{
    const json_t *requests = web_requests(web, story->path);
    json_t *bodies = parse_json("{}");
    const char *text = "";
    for (size_t i = 0; i < json_array_size(requests); i++) {
        const json_t *request = json_array_get(requests, i);
        const char *key = json_get_text(request, "idempotency-key");
        const char *known = json_get_text(bodies, key);
        if (known)
            assert_string_equal(known, json_get_text(request, "body"));
        else
            text = format("%s%s%s", text, *text ? " " : "", json_get_text(request, "eoio-file"));
        json_put_text(bodies, key, json_get_text(request, "body"));
    }
    return text;
}

static void map_with(const struct story *story, int version)
{
    put_file(story->folder, "map.xsl",
             format("<stylesheet version='1.0' xmlns='http://www.w3.org/1999/XSL/Transform'>"
                    "<output method='text'/><template match='/'>%d<value-of select='.'/>"
                    "</template></stylesheet>",
                    version));
}

static void kills_and_new_mappings_neither_double_nor_reorder_nor_change_a_body(void **state)
{
    (void)state;
    struct story story = backlog("a", 150, "[content]\ntransform = map.xsl");
    uint64_t seed = 17;
    for (int number = 0; (number += 15 + (int)random_below(&seed, 20)) < 150;) {
        const char *name = format("a_%d.xml", number);
        map_with(&story, number);
        web_script(web, name, "hold", "200");
        struct child run = eoio_start("run", story.job);
        wait_until(strstr(get_file(web->folder, "log"), format("\"%s\"", name)));
        child_kill(run, SIGKILL);
    }
    map_with(&story, 0);
    story_run(&story, 0);
    assert_string_equal(booked(&story), names("a", 1, 150));
    assert_string_equal(story_delivered(&story), names("a", 1, 150));
    assert_exit(eoio("audit", "verify", story.job), 0);
}

/* The command kills eoio just after it has booked number 40. */
static void a_correction_of_an_unrecorded_send_is_not_sent(void **state)
{
    (void)state;
    struct story story = story_new(
        NULL, "idempotent = yes\ncommand = grep -qs $EOIO_KEY keys && exit; echo $EOIO_KEY >>keys; "
              "printf '%s ' $EOIO_FILE >>booked; [ $EOIO_SEQ != 40 ] || kill -9 $PPID");
    story_stage(&story, names("b", 1, 50));
    story_run(&story, 128 + SIGKILL);
    put_file(story.staging, "b_39.xml", "<order>corrected</order>");
    put_file(story.staging, "b_40.xml", "<order>corrected</order>");
    story_run(&story, 1);
    assert_string_equal(story_letters(&story, "reason"), "conflict conflict");
    story_decide(&story, "discard", dead_letter_id(story.job, 0));
    story_decide(&story, "discard", dead_letter_id(story.job, 0));
    story_run(&story, 0);
    assert_string_equal(get_file(story.folder, "booked"), format("%s ", names("b", 1, 50)));
    assert_string_equal(story_delivered(&story), names("b", 1, 50));
}

static void a_slow_send_is_soon_the_only_one_that_a_crash_repeats(void **state)
{
    (void)state;
    struct story story = backlog("c", 50, "");
    web_script(web, "c_40.xml", "hold", "200");
    struct child run = eoio_start("run", story.job);
    wait_until(web_count(web, story.path) == 40);
    wait_until(json_array_size(audit_records(story.job, "delivered")) == 39);
    child_kill(run, SIGKILL);
    web_script(web, "c_41.xml", "400");
    story_run(&story, 1);
    /* It cannot have arrived, so a corrected file takes its place. */
    web_script(web, "c_41.xml", "200");
    put_file(story.staging, "c_41.xml", "<order>corrected</order>");
    story_run(&story, 0);
    assert_string_equal(
        story_sent(&story, "eoio-file"),
        format("%s c_40.xml c_41.xml c_41.xml %s", names("c", 1, 40), names("c", 41, 50)));
}

static void files_behind_a_refused_one_have_made_no_attempt(void **state)
{
    (void)state;
    struct story story = backlog("d", 40, "[sequence]\non_dead = continue");
    web_script(web, "d_35.xml", "400");
    story_run(&story, 1);
    assert_string_equal(story_letters(&story, "file"), "d_35.xml");
    assert_string_equal(booked(&story), names("d", 1, 40));
    assert_true(text_ends(story_sent(&story, "eoio-retries"), " 0 1 0 0 0 0 0"));
}

/* Entries that were prepared, or only read ahead, while number 20 was on its way. */
static void a_conflict_stops_a_lane_whose_next_files_are_planned(void **state)
{
    (void)state;
    for (int idempotent = 0; idempotent <= 1; idempotent++) {
        struct story story = story_new(
            NULL, format("idempotent = %s\ncommand = [ $EOIO_SEQ != 20 ] || { touch reached; "
                         "while [ -e reached ]; do sleep 0.02; done; }",
                         idempotent ? "yes" : "no"));
        story_stage(&story, names("e", 1, 25));
        struct child watch = eoio_start("watch", story.job);
        wait_until(has_file(story.folder, "reached"));
        put_file(story.staging, "e_22.xml", "<order>other</order>");
        wait_until(json_array_size(dead_letters(story.job)));
        assert_exit(command("rm", format("%s/reached", story.folder)), 0);
        wait_until(strstr(story_delivered(&story), "e_21.xml"));
        child_kill(watch, SIGTERM);
        story_run(&story, 1);
        assert_string_equal(story_delivered(&story), names("e", 1, 21));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kills_and_new_mappings_neither_double_nor_reorder_nor_change_a_body),
        cmocka_unit_test(a_correction_of_an_unrecorded_send_is_not_sent),
        cmocka_unit_test(a_slow_send_is_soon_the_only_one_that_a_crash_repeats),
        cmocka_unit_test(files_behind_a_refused_one_have_made_no_attempt),
        cmocka_unit_test(a_conflict_stops_a_lane_whose_next_files_are_planned),
    };
    return cmocka_run_group_tests(tests, set_up_all, NULL);
}
