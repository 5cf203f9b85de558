#include "sim/points.h"
#include "support/testing.h"

#include <stdlib.h>

static struct fixtures fixtures;

static void sweep(const struct small_job *job, bool thorough)
{
    struct totals totals = {0};
    char *failure = points_sweep(&fixtures, job, thorough, &totals);
    if (failure)
        fail_msg("%s", (char *)keep(failure));
    assert_true(totals.power_cuts > 20);
    assert_int_equal(totals.mishaps, totals.stories - 1);
}

/* Each read and write of the state disk too takes minutes, so that is left to THOROUGH=yes. */
static void default_job_survives_a_blow_at_every_call(void **state)
{
    (void)state;
    sweep(&small_jobs[0], getenv("THOROUGH"));
}

static void local_folders_survive_a_blow_at_every_sync_and_request(void **state)
{
    (void)state;
    sweep(&small_jobs[1], false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(default_job_survives_a_blow_at_every_call),
        cmocka_unit_test(local_folders_survive_a_blow_at_every_sync_and_request),
    };
    fixtures = fixtures_new();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    fixtures_free(&fixtures);
    return failed;
}
