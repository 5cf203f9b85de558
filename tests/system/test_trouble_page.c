/* The page in headless Chromium, while things change and fail. trouble_page.py does the clicking.
 */

#include "support/console.h"

#include <stdlib.h>
#include <string.h>

/* Its target refuses what holds "BAD", and dies without an answer while there is a file `losing`.
 */
static const char *make_job(const char *folder, const char *name, const char *staging,
                            const char *polling, const char *sequence)
{
    make_folder(folder, staging);
    return put_file(
        folder, format("%s.ini", staging),
        format(
            "[job]\nname = %s\n[staging]\nurl = %s\nready = rename\n%s\n"
            "[sequence]\npattern = {lane}_{seq}.xml\n%s\n[retry]\ndefault = dead\nbackoff = 1ms\n"
            "[target]\ncommand = test -e losing && kill -9 $$; cat >\"out/$EOIO_FILE\"; "
            "! grep -q BAD \"out/$EOIO_FILE\"\n",
            name, staging, polling, sequence));
}

static void stage_small(const char *job, const char *staging, const char *long_lane)
{
    static const char wide[] = "\xff\xfe<\0a\0/\0>\0BAD!";
    put_file(staging, "done_1.xml", "first");
    assert_exit(eoio("run", job), 0);
    put_file(staging, "done_1.xml", "other bytes");
    put_file(staging, "gap_1.xml.part", "half");
    put_file(staging, "gap_2.xml", "good");
    put_file(staging, "lost_1.xml", "BAD");
    put_file(staging, format("%s_1.xml", long_lane), "BAD");
    put_file(staging, "latin_1.xml",
             "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>\r\n<a>M\xfcller\nBAD\r\x85</a>\n");
    put_bytes(staging, "wide_1.xml", wide, sizeof wide - 1);
    assert_exit(eoio("run", job), 1);
}

/* 120 lanes have a file that was cut short, and 181 have a gap. */
static void stage_crowd(const char *job, const char *staging, const char *long_lane)
{
    for (int i = 0; i < 300; i++)
        put_file(staging, format("p%03d_%d.xml", i, i < 120 ? 1 : 2),
                 i < 120 ? "<?xml version=\"1.0\"?><order>" : "good");
    put_file(staging, format("%s_2.xml", long_lane), "good");
    assert_exit(eoio("run", job), 1);
}

/* Its numbers wrap, and its lanes pass dead letters. */
static const char *make_round_job(const char *folder)
{
    const char *staging = format("%s/round", folder);
    const char *job =
        make_job(folder, "ROUND", "round", "",
                 "wrap = 9\nfirst = 7\non_dead = continue\n[duplicates]\nretention = 1ms");
    put_file(staging, "again_7.xml", "good");
    put_file(staging, "old_7.xml", "first");
    put_file(staging, "old_8.xml", "BAD");
    put_file(staging, "wraps_7.xml", "good");
    assert_exit(eoio("run", job), 1);
    assert_exit(eoio("run", job), 1);
    assert_exit(eoio("reset", job, "9", "--lane", "again", "--reason", "moved"), 0);
    put_file(staging, "again_7.xml", "good");
    put_file(staging, "wraps_1.xml.part", "half");
    put_file(staging, "wraps_2.xml", "good");
    assert_exit(eoio("run", job), 1);
    return job;
}

static void the_page_stays_true_while_things_change_and_fail(void **state)
{
    (void)state;
    char long_lane[151] = {0};
    memset(long_lane, 'x', sizeof long_lane - 1);
    const char *folder = scratch();
    make_folder(folder, "out");
    const char *small = make_job(folder, "SMALL", "small", "poll_within = 1h", "");
    const char *crowd = make_job(folder, "CROWD", "crowd", "", "");
    const char *down = make_job(folder, "DOWN", "down", "poll_within = 1ms", "");
    stage_small(small, format("%s/small", folder), long_lane);
    stage_crowd(crowd, format("%s/crowd", folder), long_lane);
    put_file(format("%s/down", folder), "acme_2.xml", "good");
    assert_exit(eoio("run", down), 75);

    const char *round = make_round_job(folder);
    struct served served = serve(make_job(folder, "NEW", "new", "", ""), crowd, small, down, round);
    use_console(served, "tests/system/trouble_page.py", keep(realpath(eoio_path(), NULL)),
                format("%d", (int)served.child.pid), folder);
    served_stop(served);
    assert_string_equal(column(audit_records(small, "requeued"), "reason"), "elsewhere");
    assert_string_equal(column(audit_records(small, "held"), "reason"), "frozen");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_page_stays_true_while_things_change_and_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
