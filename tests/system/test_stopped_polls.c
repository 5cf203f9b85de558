/* A job that nobody polls any more, as `status` and the metrics tell it. */

#include "eoio/base/memory.h"
#include "eoio/core/moment.h"
#include "eoio/job/job.h"
#include "eoio/ledger/rhythm.h"
#include "eoio/operate/status.h"
#include "support/story.h"

#include <signal.h>
#include <string.h>

static const int64_t minute = 60000;
static const int64_t hour = 60 * minute;

static struct story new_job(const char *lines)
{
    return story_new(NULL, format("command = ! grep -q bad\n[retry]\ndefault = dead\n"
                                  "backoff = 1ms\n%s",
                                  lines));
}

static const char *told(const struct story *story, const char *key)
{
    return column(parse_json(eoio("status", story->job, "--json").out), key);
}

static struct settings *load(const struct story *story)
{
    struct error err = {0};
    struct settings *job = job_load(story->job, &err);
    assert_ok(job != NULL, &err);
    return job;
}

/* "POLLING STANDING", as a reader would find them after so long. */
static const char *later(const struct story *story, int64_t time)
{
    enum standing standing = STANDING_CLEAR;
    struct settings *job = load(story);
    json_t *status = status_of_job(job, NULL, world_real.now(&world_real) + time, &standing);
    const char *words =
        format("%s %s", json_get_text(status, "polling"), status_standing_name(standing));
    json_decref(status);
    job_free(job);
    return words;
}

static void a_killed_watch_shows_at_once_and_soon_needs_a_person(void **state)
{
    (void)state;
    struct story story = new_job("");
    struct child watch = eoio_start("watch", story.job);
    wait_until(strcmp(told(&story, "last_poll"), "-") != 0);
    assert_string_equal(told(&story, "polling"), "active");
    child_kill(watch, SIGKILL);
    story_stage(&story, "a_1.xml");

    const char *page = eoio("status", story.job).out;
    assert_true(text_starts(page, "ORDERS: not polling"));
    assert_contains(page, "its watch is not running");
    assert_string_equal(later(&story, minute), "stopped attention");
    story_run(&story, 0);
    assert_string_equal(later(&story, minute), "active clear");
}

static void a_frozen_watch_is_told_and_a_resting_one_is_not(void **state)
{
    (void)state;
    struct story story = new_job("");
    const char *metrics = format("%s/metrics", story.folder);
    struct child watch = eoio_start("watch", story.job, "--metrics", metrics);
    wait_until(has_file(story.folder, "metrics") &&
               strstr(get_file(story.folder, "metrics"), "_stopped{name=\"ORDERS\"} 0"));
    assert_contains(get_file(story.folder, "metrics"), "poll_within_seconds{name=\"ORDERS\"} 21");
    kill(watch.pid, SIGSTOP);
    assert_string_equal(later(&story, minute), "stopped attention");
    kill(watch.pid, SIGCONT);

    const char *before = told(&story, "last_poll");
    wait_until(strcmp(told(&story, "last_poll"), before) > 0);
    assert_exit(eoio("status", story.job), 0);
    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_contains(get_file(story.folder, "metrics"), "eoio_polls_stopped{name=\"ORDERS\"} 1");
}

static void a_pause_of_runs_needs_a_person_only_where_the_job_says_so(void **state)
{
    (void)state;
    struct story story = new_job("");
    story_run(&story, 0);
    assert_string_equal(later(&story, 24 * hour), "active clear");
    assert_string_equal(later(&story, 26 * hour), "stopped clear");
    for (int i = 0; i < 3; i++)
        story_run(&story, 0);
    assert_string_equal(later(&story, 0), "active clear");
    assert_string_equal(later(&story, hour), "stopped waiting");
    assert_string_equal(later(&story, 1000 * hour), "stopped waiting");

    story_rewrite(&story, "command = true\n[staging]\npoll_within = 2h");
    assert_string_equal(later(&story, hour), "active clear");
    assert_string_equal(later(&story, 3 * hour), "stopped attention");
}

/* A timer that fires every few hours on working days, a little late now and then. */
static void no_pause_that_a_timer_has_made_before_counts_as_a_stop(void **state)
{
    (void)state;
    struct story story = new_job("");
    story_run(&story, 0);
    struct error err = {0};
    struct settings *job = load(&story);
    struct ledger ledger = {.job = job,
                            .store = store_open(settings_location(job), "ORDERS", &err)};
    store_begin(ledger.store);
    int64_t start = world_real.now(&world_real);
    for (uint64_t round = 1; round <= 20; round++, start += INT64_C(100) * MOMENT_DAY) {
        uint64_t seed = round;
        int64_t step = 1 + (int64_t)random_below(&seed, 12);
        ledger.now = start;
        rhythm_note_run(&ledger, true);
        for (int64_t at = 0; at < INT64_C(6) * 7 * 24; at++) {
            if (at / 24 % 7 >= 5 || at % 24 < 8 || at % 24 > 18 || (at % 24 - 8) % step)
                continue;
            struct rhythm rhythm = rhythm_of(job, ledger.store);
            ledger.now = start + at * hour + (int64_t)random_below(&seed, (uint64_t)minute);
            if (at >= INT64_C(8) * 24) {
                assert_true(ledger.now - rhythm.began <= rhythm.within);
                assert_true(rhythm.within < 74 * hour);
            }
            rhythm_note_run(&ledger, false);
        }
    }
    assert_ok(store_end(ledger.store, &err), &err);
    store_close(ledger.store);
    job_free(job);
}

static void the_brief_status_has_a_line_a_job_and_the_worst_first(void **state)
{
    (void)state;
    struct story clear = new_job("");
    struct story fresh = new_job("");
    struct story gap = new_job("");
    struct story dead = new_job("");
    struct story stopped = new_job("[staging]\npoll_within = 1ms");
    story_stage(&gap, "a_2.xml");
    story_stage(&dead, "bad_1.xml");
    story_run(&clear, 0);
    story_run(&gap, 75);
    story_run(&dead, 1);
    assert_contains(assert_exit(eoio("status", stopped.job), 1).out, "To start it: eoio run");
    story_run(&stopped, 0);
    assert_contains(assert_exit(eoio("status", fresh.job), 0).out, "has never run");

    static const char *const lines[] = {"STANDING",
                                        "not polling, needs a person",
                                        "no run has come within 1ms",
                                        "needs a person",
                                        "bad_1.xml is dead letter",
                                        "waiting",
                                        "lane a: waiting for",
                                        "never run",
                                        "nothing is left"};
#define brief(...) eoio("status", "--brief", clear.job, fresh.job, gap.job, dead.job, __VA_ARGS__)
    const char *rest = assert_exit(brief(stopped.job), 1).out;
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_contains(rest, lines[i]);
        rest = strstr(rest, lines[i]) + strlen(lines[i]);
    }
    json_t *all = parse_json(assert_exit(brief("--json", "missing.ini"), 2).out);
    assert_string_equal(column(all, "standing"), "attention attention waiting clear clear");
    assert_string_equal(column(all, "polling"), "- active active never active");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_killed_watch_shows_at_once_and_soon_needs_a_person),
        cmocka_unit_test(a_frozen_watch_is_told_and_a_resting_one_is_not),
        cmocka_unit_test(a_pause_of_runs_needs_a_person_only_where_the_job_says_so),
        cmocka_unit_test(no_pause_that_a_timer_has_made_before_counts_as_a_stop),
        cmocka_unit_test(the_brief_status_has_a_line_a_job_and_the_worst_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
