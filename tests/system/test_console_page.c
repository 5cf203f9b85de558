/* The page in headless Chromium. console_page.py does the clicking. */

#include "support/console.h"

static void an_operator_clears_a_job_and_an_auditor_reads_along(void **state)
{
    (void)state;
    struct scene scene = scene_new("ORDERS");
    put_file(scene.staging, "<i>x_2.xml", "a lane with markup in its name");
    assert_exit(eoio("run", scene.job), 1);
    struct served served = serve(scene.job, scene_new("INVOICES").job);
    assert_exit(command("/usr/bin/python3", "-B", "tests/system/console_page.py", served.url,
                        served.operator_token, served.auditor_token, scratch()),
                0);
    served_stop(served);

    assert_exit(eoio("run", scene.job), 75);
    assert_string_equal(listing(scene.target),
                        "acme_1.xml acme_4.xml acme_5.xml bolt_1.xml bolt_2.xml");
    assert_string_equal(get_file(scene.target, "bolt_1.xml"),
                        "<order>\r\n<img src=x onerror=alert(1)>good Müller\r\n</order>\r\n");
    assert_string_equal(column(audit_records(scene.job, "replaced"), "user"), "Ann Lee (console)");
    assert_string_equal(column(audit_records(scene.job, "skipped"), "reason"), "never sent");
    assert_exit(eoio("audit", "verify", scene.job), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_operator_clears_a_job_and_an_auditor_reads_along),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
