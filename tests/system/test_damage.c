/* Stores that are full, damaged, swapped or restored. */

#include "support/feed.h"

#include "eoio/base/buffer.h"
#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/store/home.h"
#include "eoio/store/payloads.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct feed feed_with_state(void)
{
    struct feed feed = feed_new("");
    feed_edit(feed, "[job]\n", "[job]\nstate = state\n");
    return feed;
}

static const char *in_state(struct feed feed, const char *name)
{
    return format("%s/state/%s", feed.folder, name);
}

static const char *copy_away(const char *path)
{
    const char *copy = format("%s/copy", scratch());
    assert_exit(command("cp", path, copy), 0);
    return copy;
}

static void stage_large(struct feed feed, const char *name, size_t size)
{
    char *bytes = keep(memory_new(size, 1));
    memset(bytes, 'x', size);
    put_bytes(feed.in, name, bytes, size);
}

/* A run is refused, and leaves the payloads and staging as they were. */
static void assert_refused(struct feed feed, const char *cause)
{
    const char *payloads = in_state(feed, "payloads.db");
    const char *before = access(payloads, F_OK) == 0 ? copy_away(payloads) : NULL;
    feed_stage(feed, "f_9");
    assert_contains(assert_exit(eoio("run", feed.job), 1).err, cause);
    assert_string_equal(listing(feed.in), "f_9");
    if (before)
        assert_exit(command("cmp", before, payloads), 0);
    assert_exit(eoio("status", feed.job), 1);
    unlink(format("%s/f_9", feed.in));
}

static void a_missing_older_or_foreign_half_touches_nothing(void **state)
{
    (void)state;
    struct feed other = feed_with_state();
    feed_run(other, 0);
    struct feed feed = feed_with_state();
    const char *paths[] = {in_state(feed, "keys.db"), in_state(feed, "payloads.db")};
    feed_stage(feed, "f_2");
    feed_run(feed, 75);
    const char *older[] = {copy_away(paths[0]), copy_away(paths[1])};
    feed_stage(feed, "f_3");
    feed_run(feed, 75);

    for (size_t i = 0; i < 2; i++) {
        const char *name = strrchr(paths[i], '/') + 1;
        const char *right = copy_away(paths[i]);
        unlink(paths[i]);
        assert_refused(feed, format("%s is missing", name));
        assert_exit(command("cp", older[i], paths[i]), 0);
        assert_refused(feed, format("%s is older", name));
        assert_exit(command("cp", in_state(other, name), paths[i]), 0);
        assert_refused(feed, "belong to different stores");
        put_file(format("%s/state", feed.folder), name, "This is no database, and it is long.");
        assert_refused(feed, "damaged");
        assert_exit(command("cp", right, paths[i]), 0);
    }
    feed_stage(feed, "f_1");
    feed_run(feed, 0);
    assert_string_equal(receiver_texts(feed.receiver), "f_1 f_2 f_3");
}

static void a_newer_format_and_another_jobs_store_are_refused(void **state)
{
    (void)state;
    struct feed feed = feed_with_state();
    feed_run(feed, 0);
    assert_exit(command("sqlite3", in_state(feed, "keys.db"), "PRAGMA user_version = 99"), 0);
    assert_refused(feed, "format 99, which is newer");
    assert_exit(command("sqlite3", in_state(feed, "keys.db"), "PRAGMA user_version = 1"), 0);
    feed_edit(feed, "name = ", "name = OTHER_");
    assert_refused(feed, "is the store of job");
}

static void a_store_is_its_owners_alone(void **state)
{
    (void)state;
    struct feed feed = feed_with_state();
    chmod(make_folder(feed.folder, "state"), 0755);
    assert_contains(feed_run(feed, 0).err, "created a new store");
    assert_string_equal(
        command("stat", "-c", "%a", in_state(feed, ""), in_state(feed, "payloads.db")).out,
        "700\n600\n");
    assert_lacks(feed_run(feed, 0).err, "created");
}

static void flip_bit(struct feed feed, const char *text)
{
    struct buffer bytes = {0};
    struct error err = {0};
    assert_ok(file_read(in_state(feed, "payloads.db"), SIZE_MAX, &bytes, &err), &err);
    char *at = memmem(bytes.data, bytes.size, text, strlen(text));
    assert_non_null(at);
    at[3] ^= 1;
    put_bytes(in_state(feed, ""), "payloads.db", bytes.data, bytes.size);
    buffer_free(&bytes);
}

static void a_flipped_bit_is_never_delivered(void **state)
{
    (void)state;
    for (int by_command = 0; by_command < 2; by_command++) {
        struct feed feed = feed_with_state();
        if (by_command)
            feed_edit(feed, "url = out", "command = cat >out/.f && mv out/.f \"out/$EOIO_FILE\"");
        feed_stage(feed, "f_2 f_4");
        put_file(feed.in, "f_3", "pay 1000 EUR");
        feed_run(feed, 75);
        flip_bit(feed, "pay 1000 EUR");

        feed_stage(feed, "f_1");
        assert_contains(feed_run(feed, 1).err, "the stored payload is damaged");
        assert_arrived(feed, "f_1 f_2");
        assert_string_equal(column(feed_letters(feed), "reason"), "invalid");
        assert_string_equal(listing(format("%s/out", feed.folder)), "");

        /* The sender still has the right bytes, and they are no duplicate of the damaged ones. */
        put_file(feed.in, "f_3", "pay 1000 EUR");
        feed_run(feed, 0);
        assert_string_equal(receiver_texts(feed.receiver), "f_1 f_2 pay 1000 EUR f_4");
    }
}

static struct feed feed_with_lanes(void)
{
    struct feed feed = feed_new("[sequence]\npattern = {lane}_{seq}\ngaps = ignore\n"
                                "[alert]\ncommand = cat >>alerts\n");
    feed_edit(feed, "[job]\n", "[job]\nstate = state\n");
    return feed;
}

/* The script has the program as $0, the job as $1, a state folder of 16 MiB as $2, and staging. */
static struct outcome on_small_disk(struct feed feed, const char *script)
{
    return command("unshare", "-rm", "sh", "-c",
                   format("mount -t tmpfs -o size=16m none \"$2\" || exit 9\n%s", script),
                   eoio_path(), feed.job, make_folder(feed.folder, "state"), feed.in);
}

static void a_file_over_the_size_limit_is_left_and_the_others_go(void **state)
{
    (void)state;
    struct feed feed = feed_with_lanes();
    feed_stage(feed, "a_1 a_3 b_1");
    stage_large(feed, "a_2", 30000000);
    struct outcome full = command("prlimit", "--fsize=12000000", eoio_path(), "run", feed.job);
    assert_contains(assert_exit(full, 1).err, "a_2 stays in staging: the store's disk is too full");
    assert_contains(full.err, "ulimit -f");
    assert_contains(get_file(feed.folder, "alerts"), "a_2 stays in staging");
    assert_string_equal(listing(feed.in), "a_2 a_3");
    assert_int_equal(receiver_count(feed.receiver), 2);
    feed_run(feed, 0);
    assert_contains(receiver_names(feed.receiver), "_1 a_2 a_3");
    assert_int_equal(receiver_file(feed.receiver, 2).size, 30000000);
    assert_string_equal(listing(feed.in), "");
}

static void a_file_that_has_no_room_uses_up_none_of_the_stores_limits(void **state)
{
    (void)state;
    struct feed feed = feed_with_lanes();
    feed_edit(feed, "[job]\n", "[job]\nmax_entries = 3\nmax_bytes = 1MiB\n");
    feed_stage(feed, "a_2 b_1 b_2 b_3");
    stage_large(feed, "a_1", 5000000);
    struct outcome full = command("prlimit", "--fsize=6000000", eoio_path(), "run", feed.job);
    assert_contains(assert_exit(full, 1).err, "a_1 stays in staging: the store's disk is too full");
    assert_null(strstr(full.err, "at its limit"));
    assert_arrived(feed, "b_1 b_2 b_3");
    feed_run(feed, 0);
    assert_arrived(feed, "b_1 b_2 b_3 a_1 a_2");
}

static void a_file_too_large_for_the_disk_keeps_its_place_until_there_is_room(void **state)
{
    (void)state;
    struct feed feed = feed_with_lanes();
    feed_stage(feed, "a_2 b_1");
    stage_large(feed, "a_1", 5000000);
    struct outcome both = on_small_disk(feed, "head -c 12m /dev/zero >\"$2/filler\"\n"
                                              "\"$0\" run \"$1\"; [ $? = 1 ] || exit 8\n"
                                              "\"$0\" status \"$1\"; ls \"$3\"; rm \"$2/filler\"\n"
                                              "\"$0\" run \"$1\" && \"$0\" audit verify \"$1\"");
    assert_contains(assert_exit(both, 0).out, "a_1 stays in staging");
    assert_contains(both.out, "Nothing is lost");
    assert_contains(both.out, "\na_1\na_2\n");
    assert_arrived(feed, "b_1 a_1 a_2");
}

static void files_that_fit_one_at_a_time_go_in_one_run(void **state)
{
    (void)state;
    struct feed feed = feed_with_lanes();
    stage_large(feed, "a_1", 9000000);
    stage_large(feed, "b_1", 9000000);
    stage_large(feed, "c_1", 7000000);
    assert_exit(on_small_disk(feed, "\"$0\" run \"$1\""), 0);
    assert_int_equal(receiver_count(feed.receiver), 3);
    assert_false(has_file(feed.folder, "alerts"));
}

static void plain_files_that_fit_only_one_at_a_time_go_one_after_the_other(void **state)
{
    (void)state;
    struct feed feed = feed_new("[content]\nunpack = gzip");
    feed_edit(feed, "[job]\n", "[job]\nstate = state\n");
    struct outcome runs =
        on_small_disk(feed, "n=0; for size in 7000000 7000000 2000000 2000000; do\n"
                            "    n=$((n + 1)); head -c $size /dev/zero | gzip >\"$3/a_$n.gz\"\n"
                            "done\n"
                            "touch -d '2 hours ago' \"$3\"/*; \"$0\" hold \"$1\" >&2\n"
                            "\"$0\" run \"$1\" >&2; [ $? = 1 ] || exit 8\n"
                            "\"$0\" audit export \"$1\" --event received\n"
                            "\"$0\" release \"$1\" >&2 && \"$0\" run \"$1\" >&2");
    assert_string_equal(column(parse_json_lines(assert_exit(runs, 0).out), "file"), "a_1");
    assert_arrived(feed, "a_1 a_2 a_3 a_4");
}

static void the_room_that_a_delivered_file_has_left_inside_the_store_counts(void **state)
{
    (void)state;
    struct feed feed = feed_with_state();
    stage_large(feed, "f_1", 5000000);
    stage_large(feed, "f_3", 6000000);
    feed_run(feed, 75);
    stage_large(feed, "f_2", 2000000);
    assert_exit(command("prlimit", "--fsize=12000000", eoio_path(), "run", feed.job), 0);
    assert_arrived(feed, "f_1 f_2 f_3");
}

static void a_store_that_cannot_grow_stops_the_run_and_loses_nothing(void **state)
{
    (void)state;
    struct feed feed = feed_with_state();
    feed_stage(feed, "f_1 f_2");
    struct outcome both = on_small_disk(feed, "\"$0\" run \"$1\"; echo >\"$3/f_3\"\n"
                                              "cat /dev/zero >\"$2/filler\"\n"
                                              "\"$0\" run \"$1\"; [ $? = 1 ] || exit 8\n"
                                              "rm \"$2/filler\" && \"$0\" run \"$1\"");
    assert_contains(assert_exit(both, 0).err, "Nothing is lost: make room");
    assert_arrived(feed, "f_1 f_2 f_3");
}

static void space_comes_back_after_a_backlog(void **state)
{
    (void)state;
    struct feed feed = feed_with_state();
    struct stat file;
    stage_large(feed, "f_2", 9000000);
    feed_run(feed, 75);
    assert_true(stat(in_state(feed, "payloads.db"), &file) == 0 && file.st_size > 1000000);
    assert_string_not_equal(listing(in_state(feed, "payloads")), "");
    feed_stage(feed, "f_1");
    feed_run(feed, 0);
    assert_true(stat(in_state(feed, "payloads.db"), &file) == 0 && file.st_size < 400000);
    assert_string_equal(listing(in_state(feed, "payloads")), "");
}

static void space_comes_back_when_the_last_deletion_was_a_full_batch(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct error err = {0};
    struct stat file;
    bool created = false;
    int64_t id = 0;
    struct store *store = store_create(location_of(folder), "JOB", &world_real, &created, &err);
    struct payload_writer *writer = payload_writer_new(store);
    assert_ok(payload_writer_reserve(writer, 1, &id, &err) &&
                  payload_writer_add(writer, id, 0, keep(memory_new(1000000, 1)), 1000000, &err) &&
                  payload_writer_flush(writer, &err),
              &err);
    payload_writer_free(writer);
    payloads_discard(store, id, UINT32_MAX);
    assert_ok(payloads_tidy(store, false, &err) && payloads_tidy(store, true, &err), &err);
    store_close(store);
    assert_true(stat(format("%s/payloads.db", folder), &file) == 0 && file.st_size < 400000);
}

static void network_file_systems_are_told_from_local_ones(void **state)
{
    (void)state;
    assert_string_equal(home_network_type(0x6969), "NFS");
    assert_string_equal(home_network_type((unsigned long)(int32_t)0xff534d42), "CIFS");
    assert_null(home_network_type(0xef53));
    assert_null(home_network_type(0x01021994));
}

static void a_restored_job_is_held_and_whole(void **state)
{
    (void)state;
    struct feed feed = feed_with_state();
    const char *backup = format("%s/backup", feed.folder);
    feed_stage(feed, "f_1 f_3 f_4");
    feed_run(feed, 75);
    assert_exit(eoio("backup", feed.job, backup), 0);
    assert_contains(assert_exit(eoio("backup", feed.job, backup), 1).err, "is not empty");
    unlink(in_state(feed, "keys.db"));

    assert_contains(assert_exit(eoio("restore", feed.job, backup), 0).err, "state.former-");
    feed_stage(feed, "f_1 f_2");
    assert_contains(feed_run(feed, 75).err, "held since");
    assert_arrived(feed, "f_1");
    assert_exit(eoio("release", feed.job), 0);
    feed_run(feed, 0);
    assert_string_equal(receiver_texts(feed.receiver), "f_1 f_2 f_3 f_4");
    assert_int_equal(json_array_size(audit_records(feed.job, "restored")), 1);
}

static void what_went_out_after_the_backup_can_be_declared_so(void **state)
{
    (void)state;
    struct feed feed = feed_with_state();
    const char *backup = format("%s/backup", feed.folder);
    feed_stage(feed, "f_2 f_4");
    feed_run(feed, 75);
    assert_exit(eoio("dlq", "confirm", feed.job, "1", "--reason", "too soon"), 1);
    assert_exit(eoio("backup", feed.job, backup), 0);
    feed_stage(feed, "f_1");
    feed_run(feed, 75);

    assert_exit(eoio("restore", feed.job, backup), 0);
    assert_exit(eoio("skip", feed.job, "1", "--reason", "came and went after the backup"), 0);
    assert_exit(eoio("dlq", "confirm", feed.job, "1", "--reason", "went after the backup"), 0);
    assert_exit(eoio("takeover", feed.job, "--reason", "restored"), 0);
    assert_exit(eoio("dlq", "retry", feed.job, "--through", "4", "--reason", "never came"), 0);
    feed_stage(feed, "f_3");
    feed_run(feed, 0);
    assert_arrived(feed, "f_1 f_2 f_3 f_4");
}

static void a_wrong_backup_changes_nothing(void **state)
{
    (void)state;
    struct feed feed = feed_with_state();
    feed_stage(feed, "f_2");
    feed_run(feed, 75);
    const char *before = listing(feed.folder);
    assert_contains(assert_exit(eoio("restore", feed.job, scratch()), 1).err, "no store");
    assert_string_equal(listing(feed.folder), before);
    feed_stage(feed, "f_1");
    feed_run(feed, 0);
    assert_arrived(feed, "f_1 f_2");
}

static void backups_beside_a_run_are_consistent(void **state)
{
    (void)state;
    struct feed feed = feed_with_state();
    feed_edit(feed, "ready = rename", "ready = rename\ninterval = 10ms");
    feed_run(feed, 0);
    struct child watch = eoio_start("watch", feed.job);
    for (int round = 0; round < 4; round++) {
        const char *backup = format("%s/backup-%d", feed.folder, round);
        for (int n = 100; n > 0; n--)
            feed_stage(feed, format("f_%d", round * 100 + n));
        assert_exit(eoio("backup", feed.job, backup), 0);
        const char *query = format("ATTACH '%s/payloads.db' AS p; PRAGMA integrity_check;"
                                   "SELECT count(*) FROM files WHERE size <>"
                                   " (SELECT total(length(bytes)) FROM chunks WHERE entry = id)",
                                   backup);
        assert_string_equal(command("sqlite3", format("%s/keys.db", backup), query).out, "ok\n0\n");
        struct feed spare = feed_with_state();
        assert_exit(eoio("restore", spare.job, backup), 0);
        assert_exit(eoio("audit", "verify", spare.job), 0);
    }
    wait_until(receiver_count(feed.receiver) == 400);
    assert_contains(
        assert_exit(eoio("restore", feed.job, format("%s/backup-0", feed.folder)), 1).err,
        "another run");
    assert_exit(child_kill(watch, SIGTERM), 0);
}

static void changes_that_stored_entries_cannot_survive_are_refused(void **state)
{
    (void)state;
    struct feed feed = feed_new("[sequence]\npattern = f_{seq}\n");
    feed_stage(feed, "f_2");
    feed_run(feed, 75);
    feed_edit(feed, "f_{seq}", "{lane}_{seq}");
    assert_contains(feed_run(feed, 2).err, "pattern cannot change while entries");
    feed_edit(feed, "{lane}_{seq}", "f_{seq}\ngaps = ignore");
    feed_run(feed, 0);
    assert_string_equal(column(audit_records(feed.job, "config"), "gaps"), "wait ignore");

    feed_edit(feed, "url = out", "command = kill -9 $PPID");
    feed_stage(feed, "f_3");
    assert_exit(eoio("run", feed.job), 128 + SIGKILL);
    feed_edit(feed, "command = kill -9 $PPID", "url = out");
    assert_contains(feed_run(feed, 2).err, "target cannot change while a file may be on its way");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_older_or_foreign_half_touches_nothing),
        cmocka_unit_test(a_newer_format_and_another_jobs_store_are_refused),
        cmocka_unit_test(a_store_is_its_owners_alone),
        cmocka_unit_test(a_flipped_bit_is_never_delivered),
        cmocka_unit_test(the_room_that_a_delivered_file_has_left_inside_the_store_counts),
        cmocka_unit_test(a_store_that_cannot_grow_stops_the_run_and_loses_nothing),
        cmocka_unit_test(a_file_over_the_size_limit_is_left_and_the_others_go),
        cmocka_unit_test(a_file_that_has_no_room_uses_up_none_of_the_stores_limits),
        cmocka_unit_test(a_file_too_large_for_the_disk_keeps_its_place_until_there_is_room),
        cmocka_unit_test(files_that_fit_one_at_a_time_go_in_one_run),
        cmocka_unit_test(plain_files_that_fit_only_one_at_a_time_go_one_after_the_other),
        cmocka_unit_test(space_comes_back_after_a_backlog),
        cmocka_unit_test(space_comes_back_when_the_last_deletion_was_a_full_batch),
        cmocka_unit_test(network_file_systems_are_told_from_local_ones),
        cmocka_unit_test(a_restored_job_is_held_and_whole),
        cmocka_unit_test(what_went_out_after_the_backup_can_be_declared_so),
        cmocka_unit_test(a_wrong_backup_changes_nothing),
        cmocka_unit_test(backups_beside_a_run_are_consistent),
        cmocka_unit_test(changes_that_stored_entries_cannot_survive_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
