/* The page in headless Chromium. console_page.py does the clicking. */

#include "support/console.h"

/* Its login was refused, one upload broke off, and it has no owner mark. */
static const char *stopped_job(const char *folder)
{
    const char *staging = make_folder(folder, "in");
    const char *job = put_file(folder, "job.ini",
                               "[job]\nname = PAYMENTS\n[staging]\nurl = in\nready = settle 1ms\n"
                               "owner_mark = no\n[sequence]\npattern = {lane}_{seq}.xml\n[target]\n"
                               "command = test -e mended || { echo HTTP 401 >&2; false; }\n");
    put_file(staging, "acme_1.xml", "<payment/>");
    put_file(staging, "bolt_1.xml", "");
    wait_until(eoio("run", job).status == 1 && json_array_size(audit_records(job, "held")) &&
               json_array_size(dead_letters(job)));
    return job;
}

static void an_operator_clears_a_job_and_an_auditor_reads_along(void **state)
{
    (void)state;
    struct scene scene = scene_new("ORDERS");
    put_file(scene.staging, "<i>x_2.xml", "a lane with markup in its name");
    assert_exit(eoio("run", scene.job), 1);
    const char *folder = scratch();
    const char *payments = stopped_job(folder);
    struct hub hub = hub_new();
    struct served served = serve(scene.job, scene_new("INVOICES").job, payments, hub.job);
    use_console(served, "tests/system/console_page.py");
    served_stop(served);

    assert_exit(eoio("run", scene.job), 75);
    assert_string_equal(listing(scene.target),
                        "acme_1.xml acme_4.xml acme_5.xml bolt_1.xml bolt_2.xml");
    assert_string_equal(get_file(scene.target, "bolt_1.xml"),
                        "<order>\r\n<img src=x onerror=alert(1)>good Müller\r\n</order>\r\n");
    assert_string_equal(column(audit_records(scene.job, "replaced"), "user"), "Ann Lee (console)");
    assert_string_equal(column(audit_records(scene.job, "skipped"), "reason"), "never sent");
    assert_exit(eoio("audit", "verify", scene.job), 0);

    put_file(folder, "mended", "");
    assert_exit(eoio("run", payments), 1);
    assert_string_equal(column(audit_records(payments, "released"), "reason"), "new password");
    assert_string_equal(column(audit_records(payments, "delivered"), "file"), "acme_1.xml");

    assert_exit(eoio("run", hub.job), 1);
    assert_string_equal(listing(hub.main), "acme_1.txt acme_2.txt bolt_1.txt");
    assert_string_equal(get_file(hub.lake, "books"),
                        "acme_1.txt\nacme_2.txt\nacme_1.txt\nacme_2.txt\nacme_4.txt\n");
    assert_string_equal(column(audit_records(hub.job, "discarded"), "reason"),
                        "not wanted wrong day");
    assert_exit(eoio("audit", "verify", hub.job), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_operator_clears_a_job_and_an_auditor_reads_along),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
