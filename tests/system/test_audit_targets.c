/* Logs of resends, of several targets and of unsorted files, which eoio would not all write. */

#include "eoio/base/json.h"
#include "eoio/base/text.h"
#include "support/chronicle.h"

#include <string.h>

static const json_t *first_of_file(const json_t *records, const char *place)
{
    size_t i = 0;
    while (!text_equal(json_get_text(json_array_get(records, i), "file"), format("%s.xml", place)))
        assert_true(++i < json_array_size(records));
    return json_array_get(records, i);
}

/* To a chronicle this adds of=PLACE, for a further entry of that file, from=PLACE, for one that was
 * sorted from it, and the flag `bare`, for a record without a place. */
static json_t *history(const char *steps)
{
    json_t *records = chronicle(steps);
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        if (json_get_text(record, "of")) {
            const json_t *original = first_of_file(records, json_get_text(record, "of"));
            json_put_text(record, "file", json_get_text(original, "file"));
            json_put_text(record, "sha256", json_get_text(original, "sha256"));
            json_put_number(record, "original_entry", json_get_number(original, "entry"));
            json_put_number(record, "request", 1);
            json_put_flag(record, "resend", true);
        }
        if (json_get_text(record, "from")) {
            const json_t *staged = first_of_file(records, json_get_text(record, "from"));
            json_put_number(record, "staged_entry", json_get_number(staged, "entry"));
            json_put_text(record, "staged_file", json_get_text(staged, "file"));
            if (!json_get_text(record, "staged_sha256"))
                json_put_text(record, "staged_sha256", json_get_text(staged, "sha256"));
        }
        if (json_get_flag(record, "bare"))
            json_object_del(record, "seq");
    }
    return records;
}

static const char *log_of(const char *steps)
{
    return put_file(scratch(), "audit.jsonl", chronicle_text(history(steps)));
}

#define assert_verdict(steps, status, words)                                                       \
    assert_contains(assert_exit(eoio("audit", "verify", "--file", log_of(steps)), status).out,     \
                    words)
#define assert_script(steps, status)                                                               \
    assert_exit(command("jobs/check-audit.py", log_of(steps)), status)
#define KEPT(place) "received " place "; delivered " place " archived;"
#define ASKED(place) "resend-planned " place "r of=" place " user=ann reason=restored;"
#define RESENT(place) "resent " place "r of=" place ";"
#define LAKE " target_name=lake;"
#define JOINS "target_added 0 bare" LAKE
#define TO_LAKE(place) "received " place "k" LAKE "delivered " place "k" LAKE

static void a_resend_is_neither_a_double_nor_out_of_order(void **state)
{
    (void)state;
    const char *steps = KEPT("1") KEPT("2") ASKED("1") ASKED("2") RESENT("1") RESENT("2") KEPT("3");
    assert_verdict(steps, 0, "3 delivered once each and in order, 2 resent on request.");
    assert_script(steps, 0);
    assert_verdict(KEPT("1") ASKED("1"), 0, "1 still waiting");
    const char *cancelled = KEPT("1") ASKED("1") "discarded 1r of=1 user=ann";
    assert_verdict(cancelled, 0, "in order.");
    assert_verdict(cancelled, 0, "or resends were discarded");
}

static void a_double_cannot_pass_for_a_resend(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {KEPT("1") RESENT("1"), "nobody asked for this resend"},
        {KEPT("1") ASKED("1") RESENT("1") RESENT("1"), "it has gone out already"},
        {"received 1; resent 1", "nobody asked"},
        {KEPT("1") ASKED("1") "discarded 1r of=1 user=ann;" RESENT("1"), "nobody asked"},
        {KEPT("1") "resend-planned 1r of=1", "names no user"},
        {"received 1;" ASKED("1"), "no such file was delivered"},
        {"received 1; delivered 1;" ASKED("1"), "no such file was delivered"},
        {KEPT("1") "resend-planned 1r of=1 user=ann" LAKE, "no such file was delivered"},
        {KEPT("1") ASKED("1") "resent 1r", "other bytes"},
        {KEPT("1") ASKED("1") "delivered 1r of=1 out_of_order", "without anybody's decision"},
        {KEPT("1") ASKED("1") RESENT("1") "received 1b; delivered 1b", "comes again"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_verdict(cases[i][0], 1, cases[i][1]);
        assert_script(cases[i][0], 1);
    }
}

static void a_resend_keeps_its_order_unless_a_person_decides(void **state)
{
    (void)state;
#define OVERTAKEN KEPT("1") KEPT("2") ASKED("1") ASKED("2") RESENT("2")
    assert_verdict(OVERTAKEN RESENT("1"), 1, "a later file of the same resend went before it");
    assert_verdict(OVERTAKEN "requeued 1r of=1 user=ann;" RESENT("1"), 0, "2 resent");
}

static void each_target_has_an_order_of_its_own(void **state)
{
    (void)state;
    const char *steps = JOINS KEPT("1") KEPT("2") TO_LAKE("1") "received 2k" LAKE;
    assert_verdict(steps, 0,
                   "target main: 2 received, 2 delivered; "
                   "target lake: 2 received, 1 delivered, 1 still waiting");
    assert_script(steps, 0);
    assert_verdict(KEPT("1") KEPT("2") TO_LAKE("2"), 1, "for target lake: number 2 overtakes 1");
    assert_verdict("received 1; delivered 1" LAKE, 1, "it was never received");
    assert_script("received 1; delivered 1" LAKE, 1);
    assert_script(TO_LAKE("2") TO_LAKE("1"), 1);
}

static void one_target_can_be_verified_alone(void **state)
{
    (void)state;
    const char *log = log_of(KEPT("1") KEPT("2") TO_LAKE("2"));
    assert_contains(assert_exit(eoio("audit", "verify", "--file", log, "--target", "Main"), 0).out,
                    "2 received, 2 delivered once each and in order, for target main alone");
    assert_exit(eoio("audit", "verify", "--file", log, "--target", "lake"), 1);
    assert_contains(assert_exit(eoio("audit", "verify", "--file", log, "--target", "sea"), 2).err,
                    "no record of a target sea");
    assert_exit(eoio("audit", "report", "--file", log, "--target", "main"), 0);
}

static void a_target_joins_where_the_lanes_stand_and_may_come_back(void **state)
{
    (void)state;
#define LATE KEPT("1") JOINS "target_added 2" LAKE TO_LAKE("2")
#define LEAVES "target_removed 0 bare" LAKE
    assert_verdict(LATE LEAVES JOINS "target_added 7" LAKE TO_LAKE("7"), 0, "lake: 2 received");
    assert_verdict(LATE "target_added 7" LAKE, 1, "the target is not joining");
    assert_verdict(LATE JOINS, 1, "had joined already");
    assert_verdict(LATE LEAVES JOINS "target_added 2" LAKE, 1, "had passed that number");
    assert_verdict(LATE LEAVES "received 3k" LAKE, 1, "had left the job");
    assert_verdict(LATE "received 3k" LAKE LEAVES, 1, "files still waited");
    assert_verdict(LATE "received 3k" LAKE "discarded 3k" LAKE, 1, "names no user");
    assert_verdict(JOINS "received 1k" LAKE "discarded 1k" LAKE "passed 1k" LAKE, 0, "Verified");
}

static void a_stored_file_enters_once_with_its_bytes(void **state)
{
    (void)state;
#define STORED "stored 9 unsorted bare;"
    assert_verdict(STORED "dead 9 unsorted bare", 0, "1 still waiting");
    assert_verdict(STORED "received 1 from=9; delivered 1", 0, "in order.");
    assert_verdict(STORED "discarded 9 unsorted bare user=ann", 0, "0 delivered.");
    assert_verdict(STORED "received 1 from=9 staged_sha256=00", 1, "stored with other bytes");
    assert_verdict(STORED "received 1 from=9; received 2 from=9", 1, "was settled already");
    assert_verdict(STORED "delivered 9 unsorted", 1, "it had no place");
}

static void readers_of_the_log_keep_targets_and_resends_apart(void **state)
{
    (void)state;
    const char *job =
        chronicle_job(history(KEPT("1") "received 1k of=1" LAKE "delivered 1k of=1" LAKE ASKED(
            "1") "resent 1r of=1 reason=restored"));
    assert_contains(assert_exit(eoio("audit", "duplicates", job), 0).out, "No suspected");
    const char *trace = assert_exit(eoio("audit", "trace", job, "1.xml"), 0).out;
    assert_contains(trace, "Delivered (target lake)");
    assert_contains(trace, "Resend planned of number 1, decided by ann: restored");
    const char *page = assert_exit(eoio("audit", "report", job), 0).out;
    assert_contains(page, "Files resent <small>1<");
    assert_contains(page, "Duplicates <small>0<");
    assert_contains(page, "out of order or inferred <small>0<");
}

static void a_gap_is_reported_for_the_target_that_has_it(void **state)
{
    (void)state;
    const char *log = log_of(KEPT("1") KEPT("2") "config;" JOINS "received 2k" LAKE);
    const char *page = assert_exit(eoio("audit", "report", "--file", log), 0).out;
    assert_contains(page, "Gaps that held a lane <small>1<");
    assert_contains(page, "still open, for target lake");
}

static void a_trace_follows_a_file_through_its_unpacking(void **state)
{
    (void)state;
    json_t *records = history(STORED "received 1 from=9; delivered 1");
    json_put_text(json_array_get(records, 1), "file", "1.xml.gz.pgp");
    const char *job = chronicle_job(records);
    const char *const names[] = {"1.xml", "1.xml.gz.pgp"};
    for (size_t i = 0; i < 2; i++) {
        const char *story = assert_exit(eoio("audit", "trace", job, names[i], "--json"), 0).out;
        assert_string_equal(column(parse_json(story), "event"), "stored received delivered");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_resend_is_neither_a_double_nor_out_of_order),
        cmocka_unit_test(a_double_cannot_pass_for_a_resend),
        cmocka_unit_test(a_resend_keeps_its_order_unless_a_person_decides),
        cmocka_unit_test(each_target_has_an_order_of_its_own),
        cmocka_unit_test(one_target_can_be_verified_alone),
        cmocka_unit_test(a_target_joins_where_the_lanes_stand_and_may_come_back),
        cmocka_unit_test(a_stored_file_enters_once_with_its_bytes),
        cmocka_unit_test(readers_of_the_log_keep_targets_and_resends_apart),
        cmocka_unit_test(a_gap_is_reported_for_the_target_that_has_it),
        cmocka_unit_test(a_trace_follows_a_file_through_its_unpacking),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
