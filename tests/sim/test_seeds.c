#include "sim/story.h"
#include "support/testing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static struct fixtures fixtures;

static void promises_hold_in_any_storm(void **state)
{
    (void)state;
    const long seeds = getenv("THOROUGH") ? 500 : 100;
    struct totals totals = {0};
    for (uint64_t seed = 1; seed <= (uint64_t)seeds; seed++) {
        char *failure = story_of_seed(&fixtures, seed, NULL, &totals);
        if (failure)
            fail_msg("%s\nTo see it again: make simulate SEED=%" PRIu64, (char *)keep(failure),
                     seed);
    }
    assert_true(totals.power_cuts > seeds / 4);
    assert_true(totals.kills > seeds / 10);
    assert_true(totals.freezes > seeds / 10);
    assert_true(totals.failovers > seeds / 10);
    assert_true(totals.mishaps > seeds);
    assert_true(totals.arrivals > seeds);
}

static const char *trace_of(uint64_t seed)
{
    char *text = NULL;
    size_t size = 0;
    FILE *trace = open_memstream(&text, &size);
    assert_null(story_of_seed(&fixtures, seed, trace, &(struct totals){0}));
    fclose(trace);
    return keep(text);
}

static void a_seed_tells_the_same_story_whatever_ran_before(void **state)
{
    (void)state;
    const char *first[6];
    for (int seed = 0; seed < 6; seed++)
        first[seed] = trace_of((uint64_t)seed);
    for (int seed = 5; seed >= 0; seed--)
        assert_string_equal(trace_of((uint64_t)seed), first[seed]);
    assert_string_not_equal(first[0], first[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(promises_hold_in_any_storm),
        cmocka_unit_test(a_seed_tells_the_same_story_whatever_ran_before),
    };
    fixtures = fixtures_new();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    fixtures_free(&fixtures);
    return failed;
}
