/* An auditor in headless Chromium. audit_page.py does the clicking. */

#include "support/console.h"

static void an_auditor_gets_what_the_page_shows(void **state)
{
    (void)state;
    struct scene scene = scene_new("ORDERS");
    assert_exit(
        eoio("audit", "prune", scene.job, "--before", "0s", "--to", format("%s/old", scratch())),
        0);
    assert_exit(eoio("skip", scene.job, "2-3", "--lane", "acme", "--reason", "bolt has them"), 0);
    assert_exit(eoio("run", scene.job), 1);
    struct served served = serve(scene.job);
    use_console(served, "tests/system/audit_page.py");
    served_stop(served);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_auditor_gets_what_the_page_shows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
