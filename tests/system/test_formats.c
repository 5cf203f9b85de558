/* Every released store format opens whole. The fixtures come from tests/fixtures/make-store.sh. */

#include "support/testing.h"

#include "eoio/base/memory.h"

static const char *letter_id(const char *job, const char *reason)
{
    return column(parse_json(eoio("dlq", "list", job, "--reason", reason, "--json").out), "id");
}

static void assert_store_is_whole(const char *folder, const char *job)
{
    assert_exit(eoio("audit", "verify", job, "--seal", format("%s/state/seal", folder)), 0);
    json_t *letters = dead_letters(job);
    assert_string_equal(column(letters, "file"),
                        "doubt_1 exhausted_1 invalid_1 rejected_1 conflict_2 dropped_0 late_2");
    assert_string_equal(column(letters, "reason"),
                        "in-doubt exhausted invalid rejected conflict rejected late");
    assert_string_equal(eoio("dlq", "export", job, letter_id(job, "invalid")).out,
                        "no business key\n");
    const char *set_aside = column(audit_records(job, "duplicate"), "entry");
    assert_string_equal(eoio("dlq", "export", job, set_aside).out, "key=done_1 again\n");
    const char *status = assert_exit(eoio("status", job), 1).out;
    assert_contains(status, "stray stays in staging");
    assert_contains(status, "lane held: held since");
    assert_contains(status, "alerts by command are waiting");
}

static void finish_the_work(const char *folder, const char *job)
{
    const char *in = make_folder(folder, "in");
    make_folder(folder, "acks");
    put_file(folder, "healed", "");
    put_file(in, "gap_1", "key=gap_1 fine");
    put_file(in, "conflict_1", "key=conflict_1 fine");
    put_file(in, "invalid_1", "key=invalid_1 corrected");
    put_file(in, "done_1", "key=done_1 fine\n");
    put_file(in, "done_3", "key=done_1 once more");
    assert_exit(eoio("skip", job, "1", "--lane", "arrived", "--reason", "lost"), 0);
    assert_exit(eoio("release", job, "--lane", "held"), 0);
    assert_exit(eoio("dlq", "retry", job, "--all", "--reason", "healed"), 0);
    static const char *const reasons[] = {"in-doubt", "conflict", "late"};
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        assert_exit(eoio("dlq", "retry", job, letter_id(job, reasons[i]), "--reason", "checked"),
                    0);
    assert_contains(assert_exit(eoio("run", job), 1).err, "prepared_1 is dead letter");
    assert_exit(eoio("dlq", "retry", job, letter_id(job, "in-doubt"), "--reason", "checked"), 0);
    assert_exit(eoio("run", job), 0);
}

static void format_1_opens_and_its_work_can_be_finished(void **state)
{
    (void)state;
    static const char *const arrivals[][2] = {
        {"gap", "key=gap_1 fine\nkey=gap_2 fine\nkey=gap_5 fine\n"},
        {"conflict", "key=conflict_1 fine\nkey=conflict_2 other\n"},
        {"dropped", "key=dropped_0 reject\n"},
        {"late", "key=late_2 fine\n"},
        {"held", "key=held_2 fine\n"},
        {"invalid", "key=invalid_1 corrected\n"},
        {"rejected", "key=rejected_1 reject\n"},
        {"exhausted", "key=exhausted_1 fail\n"},
        {"doubt", "key=doubt_1 doubt\n"},
        {"prepared", "key=prepared_1 crash\n"},
    };
    const char *folder = scratch();
    const char *job = format("%s/job.ini", folder);
    assert_exit(command("cp", "tests/fixtures/job.ini", "tests/fixtures/target.sh", folder), 0);
    assert_exit(command("cp", "-r", "tests/fixtures/format-1", format("%s/state", folder)), 0);
    assert_store_is_whole(folder, job);

    finish_the_work(folder, job);
    for (size_t i = 0; i < COUNT_OF(arrivals); i++)
        assert_string_equal(get_file(folder, format("arrived-%s", arrivals[i][0])), arrivals[i][1]);
    assert_false(has_file(folder, "arrived-done") || has_file(folder, "arrived-arrived"));
    assert_contains(column(audit_records(job, "delivered"), "file"), "arrived_2");
    assert_exit(eoio("audit", "verify", job), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(format_1_opens_and_its_work_can_be_finished),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
