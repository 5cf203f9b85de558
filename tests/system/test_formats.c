/* Every released store format opens whole. The fixtures come from tests/fixtures/make-store.sh. */

#include "support/testing.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "support/postgres.h"

#include <time.h>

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

static void load_dump(const char *folder, const char *job)
{
    const struct postgres *server = postgres_shared();
    const char *name = postgres_database(server);
    postgres_sql(server, name,
                 format("SET ROLE \"%s\";\n%s", name, get_file(folder, "state/dump.sql")));
    assert_exit(command("sed", "-i",
                        format("s|^state = .*|state = %s|", postgres_url(server->port, name)), job),
                0);
}

static void open_and_finish(const char *fixture)
{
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
    assert_exit(command("cp", "-r", fixture, format("%s/state", folder)), 0);
    if (has_file(folder, "state/dump.sql"))
        load_dump(folder, job);
    assert_store_is_whole(folder, job);

    finish_the_work(folder, job);
    for (size_t i = 0; i < COUNT_OF(arrivals); i++)
        assert_string_equal(get_file(folder, format("arrived-%s", arrivals[i][0])), arrivals[i][1]);
    assert_false(has_file(folder, "arrived-done") || has_file(folder, "arrived-arrived"));
    assert_contains(column(audit_records(job, "delivered"), "file"), "arrived_2");
    assert_exit(eoio("audit", "verify", job), 0);
}

static const char *const formats[] = {"tests/fixtures/format-1", "tests/fixtures/format-2",
                                      "tests/fixtures/format-3"};

static void each_format_opens_and_its_work_can_be_finished(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        open_and_finish(formats[i]);
}

static void each_format_on_postgresql_opens_and_its_work_can_be_finished(void **state)
{
    (void)state;
    open_and_finish("tests/fixtures/format-3-postgres");
}

static void the_first_format_takes_a_second_target_an_archive_and_expectations(void **state)
{
    (void)state;
    const char *folder = scratch();
    const char *job = put_file(folder, "job.ini",
                               format("%s[target.lake]\nurl = lake\n[archive]\nkeep = 1d\n"
                                      "[expect]\nlanes = held\nsilence = 36500d\n",
                                      get_file("tests/fixtures", "job.ini")));
    const char *lake = make_folder(folder, "lake");
    const char *in = make_folder(folder, "in");
    make_folder(folder, "acks");
    assert_exit(command("cp", "tests/fixtures/target.sh", folder), 0);
    assert_exit(command("cp", "-r", formats[0], format("%s/state", folder)), 0);
    /* A new rule looks back for a day only, and the fixture grows older. */
    int64_t came = (int64_t)(time(NULL) - 3600) * 1000;
    assert_exit(
        command("sqlite3", format("%s/state/keys.db", folder),
                format("UPDATE journal SET time = %jd WHERE event = 'received' AND lane = 'held'",
                       (intmax_t)came)),
        0);
    put_file(in, "done_3", "key=done_1 once more");
    put_file(in, "done_4", "key=done_4 fine");
    assert_exit(eoio("run", job), 1);
    assert_string_equal(listing(lake),
                        "done_4 doubt_1 dropped_0 exhausted_1 prepared_1 rejected_1");
    assert_contains(eoio("archive", "list", job, "--target", "main").out, "done_4");
    json_t *status = json_array_get(parse_json(eoio("status", job, "--json").out), 0);
    assert_string_equal(column(json_object_get(status, "expectations"), "last_arrival"),
                        keep(text_time(came)));
    const char *export = put_file(folder, "log", eoio("audit", "export", job).out);
    assert_exit(eoio("audit", "verify", "--file", export), 0);
}

static void a_window_that_was_half_published_is_finished_once(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *folder = scratch();
        const char *job = format("%s/window.ini", folder);
        const char *out = format("%s/out", folder);
        assert_exit(command("cp", "-r", format("%s-window/.", formats[i]),
                            "tests/fixtures/window.ini", folder),
                    0);
        make_folder(folder, "in");
        /* The target of a prepared file cannot change, and was in another folder. */
        const char *field = i < 2 ? "value" : "text";
        assert_exit(command("sqlite3", format("%s/state/keys.db", folder),
                            format("UPDATE marks SET %s = json_set(%s, '$.target', '%s') "
                                   "WHERE name = 'config'",
                                   field, field, out)),
                    0);
        assert_int_equal(remove(format("%s/a_1", out)), 0);
        assert_exit(eoio("run", job), 0);
        assert_string_equal(listing(out), "a_2 a_3 a_4 a_5");
        assert_string_equal(get_file(out, "a_4"), "order 4\n");
        assert_string_equal(column(audit_records(job, "delivered"), "file"), "a_1 a_2 a_3 a_4 a_5");
        assert_exit(eoio("audit", "verify", job), 0);
    }
}

static void a_backup_of_format_1_is_restored_and_stays_as_it_was(void **state)
{
    (void)state;
    const char *folder = scratch();
    const char *job = format("%s/job.ini", folder);
    const char *backup = format("%s/backup", folder);
    assert_exit(command("cp", "tests/fixtures/job.ini", "tests/fixtures/target.sh", folder), 0);
    assert_exit(command("cp", "-r", formats[0], backup), 0);
    assert_exit(eoio("restore", job, backup, "--reason", "the disk died"), 0);
    assert_int_equal(json_array_size(dead_letters(job)), 7);
    assert_exit(eoio("audit", "verify", job, "--seal", format("%s/seal", backup)), 0);
    assert_exit(command("cmp", format("%s/keys.db", backup), format("%s/keys.db", formats[0])), 0);
}

static void a_backup_before_the_first_run_is_a_way_back(void **state)
{
    (void)state;
    const char *folder = scratch();
    assert_exit(command("cp", "tests/fixtures/job.ini", folder), 0);
    assert_exit(command("cp", "-r", formats[0], format("%s/state", folder)), 0);
    assert_exit(eoio("backup", format("%s/job.ini", folder), format("%s/copy", folder)), 0);
    static const char *const stores[] = {"state", "copy"};
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        const char *keys = format("%s/%s/keys.db", folder, stores[i]);
        assert_string_equal(command("sqlite3", keys, "PRAGMA user_version").out, "1\n");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_format_opens_and_its_work_can_be_finished),
        cmocka_unit_test(each_format_on_postgresql_opens_and_its_work_can_be_finished),
        cmocka_unit_test(the_first_format_takes_a_second_target_an_archive_and_expectations),
        cmocka_unit_test(a_window_that_was_half_published_is_finished_once),
        cmocka_unit_test(a_backup_of_format_1_is_restored_and_stays_as_it_was),
        cmocka_unit_test(a_backup_before_the_first_run_is_a_way_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
