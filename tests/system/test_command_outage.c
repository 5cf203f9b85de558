/* A command that exits with 75. */

#include "support/story.h"

static struct story story_of(const char *words, const char *lines)
{
    struct story story = story_new(
        NULL,
        format("command = [ -e up ] || { echo '%s' >&2; exit 75; }; echo $EOIO_FILE >>got\n%s",
               words, lines));
    story_stage(&story, "a_1.xml a_2.xml");
    return story;
}

static void assert_outlasted(struct story story)
{
    for (int run = 0; run < 3; run++)
        story_run(&story, 75);
    assert_string_equal(story_letters(&story, "reason"), "");
    assert_contains(eoio("status", story.job).out, "exit status 75");
    put_file(story.folder, "up", "");
    story_run(&story, 0);
    assert_string_equal(get_file(story.folder, "got"), "a_1.xml\na_2.xml\n");
}

static void an_outage_spends_no_retries_whatever_its_words(void **state)
{
    (void)state;
    assert_outlasted(story_of("closed for the night", "[retry]\nretries = 1\ndefault = dead"));
    assert_outlasted(story_of("ERROR: relation orders does not exist", "[retry]\nretries = 1"));
}

static void a_lost_connection_still_counts_as_a_lost_answer(void **state)
{
    (void)state;
    static const char words[] = "connection to server was lost";
    struct story story = story_of(words, "");
    story_run(&story, 1);
    assert_string_equal(story_letters(&story, "reason"), "in-doubt");
    assert_outlasted(story_of(words, "idempotent = yes\n[retry]\nretries = 1"));
}

static void a_job_may_ask_for_a_dead_letter_instead(void **state)
{
    (void)state;
    struct story story = story_of("away", "[retry]\nretries = 1\noutage = dead");
    story_run(&story, 1);
    assert_string_equal(story_letters(&story, "reason"), "exhausted");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_outage_spends_no_retries_whatever_its_words),
        cmocka_unit_test(a_lost_connection_still_counts_as_a_lost_answer),
        cmocka_unit_test(a_job_may_ask_for_a_dead_letter_instead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
