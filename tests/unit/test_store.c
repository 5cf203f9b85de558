#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/store/backup.h"
#include "eoio/store/handle.h"
#include "eoio/store/home.h"
#include "eoio/store/journal.h"
#include "eoio/store/lanes.h"
#include "eoio/store/marks.h"
#include "eoio/store/payloads.h"
#include "eoio/store/queue.h"
#include "support/engines.h"
#include "support/stores.h"
#include "support/testing.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MIB = 1024 * 1024
};

static const char *drop(const char *table)
{
    return format(engine_is_postgres() ? "DROP TABLE all_%s CASCADE" : "DROP TABLE %s", table);
}

static void add_entry(struct store *store, int64_t id, char *lane)
{
    store_begin(store);
    lanes_save(store, &(struct lane){.name = lane});
    queue_save(store, &(struct entry){.id = id,
                                      .file = (char *)format("%s%d", lane, (int)id),
                                      .lane = lane,
                                      .position = {.cycle = 1, .seq = number_of((uint64_t)id)},
                                      .sha256 = digest_of("", 0),
                                      .state = ENTRY_QUEUED});
    stores_commit(store);
}

static bool name_two(void *context, const struct entry *entry)
{
    struct buffer *names = context;
    bool first = !names->size;
    buffer_format(names, "%s%s", first ? "" : " ", entry->file);
    return first;
}

static void walk_keeps_to_its_lane_and_stops_when_told(void **state)
{
    (void)state;
    struct store *store = stores_open(stores_place());
    for (int id = 1; id <= 6; id++)
        add_entry(store, id, id % 2 ? "a" : "b");
    struct buffer names = {0};
    struct entry none;
    store_view(store);
    queue_each(store, "b", name_two, &names);
    assert_false(queue_find_file(store, 7, &none));
    stores_commit(store);
    assert_string_equal(keep(buffer_take(&names)), "b2 b4");
    store_close(store);
}

static void values_that_eoio_never_writes_are_called_damage(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"UPDATE deliveries SET state = 9", "a value is out of range"},
        {"UPDATE deliveries SET state = -1, position = 'x'", "a position cannot be read"},
        {"UPDATE deliveries SET position = '00000000000199'", "a position cannot be read"},
        {"UPDATE deliveries SET position = position || '0'", "a position cannot be read"},
        {"UPDATE deliveries SET position = substr(position, 1, 44) || 'x'", "cannot be read"},
        {"DELETE FROM files", "a delivery has lost its file"},
        {drop("deliveries"), engine_is_postgres() ? "does not exist" : "no such table"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *place = stores_place();
        struct store *store = stores_open(place);
        struct entry entry;
        struct error err = {0};
        add_entry(store, 1, "a");
        stores_tamper(place, "keys.db", cases[i][0]);
        store_view(store);
        queue_find(store, 1, &entry);
        assert_true(store_failed(store));
        assert_failure(store_end(store, &err), &err, ERROR_STORE, cases[i][1]);
        entry_free(&entry);
        store_close(store);
    }
}

static void missing_text_reads_as_empty(void **state)
{
    (void)state;
    const char *place = stores_place();
    struct store *store = stores_open(place);
    struct entry entry;
    struct skip skip;
    add_entry(store, 1, "a");
    stores_tamper(
        place, "keys.db",
        "UPDATE deliveries SET sent_sha256 = NULL;"
        "INSERT INTO skips SELECT 1, lane, position, position, NULL, NULL FROM deliveries");
    store_view(store);
    assert_true(queue_find(store, 1, &entry));
    assert_true(lanes_find_skip(store, "a", &entry.position, &skip));
    stores_commit(store);
    assert_string_equal(entry.sent_sha256.hex, "");
    assert_string_equal(keep(skip.reason), "");
    entry_free(&entry);
    store_close(store);
}

static void write_that_cannot_take_its_lock_is_not_made(void **state)
{
    (void)state;
    struct store *store = stores_open(scratch());
    struct error err = {0};
    int lock = store->keys.lock;
    store->keys.lock = -1;
    store_begin(store);
    journal_append(store, record_new("held"), 1);
    assert_failure(store_end(store, &err), &err, ERROR_STORE, "cannot lock");
    store->keys.lock = lock;
    store_view(store);
    assert_int_equal(journal_length(store), 0);
    stores_commit(store);
    store_close(store);
}

static void file_that_is_no_database_is_called_damaged(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct error err = {0};
    store_close(stores_open(folder));
    put_file(folder, "keys.db", format("%-5000s", "a letter to the editor"));
    assert_failure(store_open(location_of(folder), "JOB", &err), &err, ERROR_STORE,
                   "restore a backup");
}

static void whatever_stands_in_the_way_of_a_store_is_named(void **state)
{
    (void)state;
    const char *file = put_file(scratch(), "file", "");
    assert_int_equal(chmod(file, 0700), 0);
    const char *no_lock = scratch();
    const char *no_keys = scratch();
    make_folder(no_lock, "keys.db.lock");
    make_folder(no_keys, "keys.db");
    const char *const cases[][2] = {
        {file, "is not a folder"},
        {format("%s/a/state", file), "cannot create"},
        {no_lock, "keys.db.lock: Is a directory"},
        {no_keys, "keys.db: unable to open database file: Is a directory"},
    };
    struct error err = {0};
    bool created = false;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_failure(store_create(location_of(cases[i][0]), "JOB", &world_real, &created, &err),
                       &err, ERROR_STORE, cases[i][1]);
    assert_failure(store_open(location_of(format("%s/state", file)), "JOB", &err), &err,
                   ERROR_STORE, "cannot use the state folder");
    assert_failure(home_sync(file, &err), &err, ERROR_STORE, "cannot sync");
}

static void state_folder_is_made_with_its_parents_and_kept_private(void **state)
{
    (void)state;
    const char *folder = format("%s/a/b", scratch());
    struct stat info;
    store_close(stores_open(folder));
    assert_int_equal(chmod(folder, 0755), 0);
    store_close(stores_open(folder));
    assert_int_equal(stat(folder, &info), 0);
    assert_int_equal(info.st_mode & 0777, 0700);
}

static void another_users_store_is_refused_with_the_command_to_use(void **state)
{
    (void)state;
    struct error err = {0};
    /* Only root can give a folder away, but anybody may write to this one of root's. */
    if (geteuid() != 0) {
        assert_failure(store_open(location_of("/tmp"), "JOB", &err), &err, ERROR_STORE,
                       "sudo -u root eoio");
        return;
    }
    const char *folder = scratch();
    assert_int_equal(chown(folder, 1, 1), 0);
    assert_failure(store_open(location_of(folder), "JOB", &err), &err, ERROR_STORE,
                   "sudo -u daemon eoio");
    assert_int_equal(chown(folder, 54321, 1), 0);
    assert_failure(store_open(location_of(folder), "JOB", &err), &err, ERROR_STORE,
                   "sudo -u '#54321' eoio");
}

static void one_run_at_a_time_holds_the_lock(void **state)
{
    (void)state;
    const char *place = stores_place();
    struct store *first = stores_open(place);
    struct store *second = stores_open(place);
    struct error err = {0};
    assert_false(store_is_running(second));
    assert_ok(store_lock_run(first, &err), &err);
    assert_true(store_is_running(second));
    assert_failure(store_lock_run(second, &err), &err, ERROR_BUSY,
                   engine_is_postgres() ? "takeover on" : "another run");
    store_close(first);
    assert_false(store_is_running(second));
    store_close(second);
}

static void run_lock_that_cannot_be_opened_is_named(void **state)
{
    (void)state;
    const char *place = scratch();
    struct store *second = stores_open(place);
    struct error err = {0};
    make_folder(place, "run.lock");
    assert_failure(store_lock_run(second, &err), &err, ERROR_STORE, "cannot open");
    store_close(second);
}

static void backup_needs_a_folder_that_is_new_or_empty(void **state)
{
    (void)state;
    struct store *store = stores_open(stores_place());
    struct error err = {0};
    const char *empty = scratch();
    const char *file = put_file(scratch(), "file", "");
    const char *dangling = format("%s/link", scratch());
    assert_int_equal(symlink("nowhere", dangling), 0);
    assert_ok(backup_write(store, empty, &err), &err);
    assert_failure(backup_write(store, empty, &err), &err, ERROR_EXISTS, "is not empty");
    assert_false(backup_write(store, file, &err));
    assert_contains(err.text, "Not a directory");
    assert_failure(backup_write(store, format("%s/a", dangling), &err), &err, ERROR_STORE,
                   "cannot create");
    store_close(store);
}

/* The time of each record is its number. */
static struct store *store_with_log(void)
{
    struct store *store = stores_open(stores_place());
    store_begin(store);
    for (int n = 1; n <= 200; n++) {
        json_t *record = record_new(n % 70 ? "received" : "dead");
        json_put_text(record, "lane", n % 20 ? "a" : "b");
        json_put_text(record, "file", format("f%d", n % 100));
        json_put_number(record, "entry", n / 2);
        journal_append(store, record, n);
    }
    stores_commit(store);
    return store;
}

static bool note_five(void *context, int64_t n, const char *line)
{
    struct texts *found = context;
    assert_int_equal(json_get_number(parse_json(line), "n"), n);
    texts_add(found, format("%d", (int)n));
    return found->count < 5;
}

static void log_is_searched_by_any_mix_of_conditions(void **state)
{
    (void)state;
    static const struct {
        struct journal_filter filter;
        const char *found;
    } cases[] = {
        {{0}, "1 2 3 4 5"},
        {{.newest_first = true, .limit = 2}, "200 199"},
        {{.after = 10, .before = 13}, "11 12"},
        {{.since = 10, .until = 13}, "10 11 12"},
        {{.event = "dead"}, "70 140"},
        {{.event = "dead", .since = 71}, "140"},
        {{.event = "dead", .lane = "b"}, "140"},
        {{.event = "dead", .file = "f40"}, "140"},
        {{.event = "dead", .entry = 35}, "70"},
        {{.event = "received", .lane = "b", .after = 110}, "120 160 180 200"},
        {{.lane = "b", .file = "f20"}, "20 120"},
        {{.lane = "a", .entry = 10}, "21"},
        {{.lane = "c"}, ""},
    };
    struct store *store = store_with_log();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct texts found = {0};
        struct buffer text = {0};
        store_view(store);
        journal_each(store, &cases[i].filter, note_five, &found);
        stores_commit(store);
        for (size_t at = 0; at < found.count; at++)
            buffer_format(&text, "%s%s", at ? " " : "", found.items[at]);
        assert_string_equal(keep(buffer_take(&text)), cases[i].found);
        texts_free(&found);
    }
    store_close(store);
}

static const char *noise(size_t size)
{
    char *bytes = keep(memory_new(size, 1));
    uint64_t seed = size;
    for (size_t at = 0; at < size; at += 1000)
        bytes[at] = (char)random_below(&seed, 256);
    return bytes;
}

static void payload_with_a_part_missing_is_invalid(void **state)
{
    (void)state;
    static const char *const damage[] = {
        "UPDATE chunks SET bytes = substr(bytes, 1, 10) WHERE start = 0",
        "DELETE FROM chunks",
    };
    const char *place = stores_place();
    struct store *store = stores_open(place);
    struct error err = {0};
    size_t size = 9 * MIB + 1;
    const char *bytes = noise(size);
    int64_t id = stores_write_payload(store, bytes, size);
    assert_ok(stores_read_back(store, id, bytes, size, &err), &err);
    for (size_t i = 0; i < COUNT_OF(damage); i++) {
        stores_tamper(place, "payloads.db", damage[i]);
        assert_failure(stores_read_back(store, id, bytes, size, &err), &err, ERROR_INVALID,
                       "is missing");
    }
    store_close(store);
}

static void payload_is_read_only_in_order_since_its_hash_is(void **state)
{
    (void)state;
    struct store *store = stores_open(stores_place());
    struct payload_reader reader;
    struct digest digest = digest_of("abcd", 4);
    struct error err = {0};
    char into[4];
    payload_reader_open(&reader, store, stores_write_payload(store, "abcd", 4), 4, &digest);
    const struct source *source = &reader.source;
    assert_ok(source->read(source, 0, into, 1, &err), &err);
    assert_failure(source->read(source, 2, into, 2, &err), &err, ERROR_FAILED, "out of order");
    assert_ok(source->read(source, 0, into, 4, &err) && source->read(source, 4, into, 0, &err),
              &err);
    assert_memory_equal(into, "abcd", 4);
    payload_reader_close(&reader);
    store_close(store);
}

static off_t payloads_size(const char *folder)
{
    struct stat info;
    assert_int_equal(stat(format("%s/payloads.db", folder), &info), 0);
    return info.st_size;
}

static void discarded_payloads_go_once_they_are_many_or_large(void **state)
{
    (void)state;
    const char *place = stores_place();
    struct store *store = stores_open(place);
    struct error err = {0};
    int64_t kept = stores_write_payload(store, "kept", 4);
    for (int large = 0; large < 2; large++) {
        int64_t id = stores_write_payload(store, noise(2 * MIB), 2 * MIB);
        payloads_discard(store, id, 1);
        assert_ok(payloads_tidy(store, false, &err), &err);
        assert_ok(stores_read_back(store, id, noise(2 * MIB), 2 * MIB, &err), &err);
        for (int i = 0; i < (large ? 1 : 5000); i++)
            payloads_discard(store, 1000 + i, large ? 1024 * MIB : 1);
        assert_ok(payloads_tidy(store, false, &err), &err);
        assert_failure(stores_read_back(store, id, "", 1, &err), &err, ERROR_INVALID, "is missing");
    }
    assert_true(engine_is_postgres() || payloads_size(place) > MIB);
    payloads_discard(store, 1000, 1);
    assert_ok(payloads_tidy(store, true, &err), &err);
    assert_true(engine_is_postgres() || payloads_size(place) < MIB);
    assert_ok(stores_read_back(store, kept, "kept", 4, &err), &err);
    store_close(store);
}

static void nothing_is_written_or_swept_while_the_keys_cannot_be_read(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct store *store = stores_open(folder);
    struct payload_writer *writer = payload_writer_new(store);
    struct error err = {0};
    int64_t id = stores_write_payload(store, "kept", 4);
    int64_t other = 0;
    stores_tamper(folder, "keys.db", "DROP TABLE journal");
    assert_failure(payload_writer_reserve(writer, 1, &other, &err), &err, ERROR_STORE, "journal");
    assert_ok(payload_writer_add(writer, 9, 0, "more", 4, &err), &err);
    assert_failure(payload_writer_flush(writer, &err), &err, ERROR_STORE, "journal");
    assert_failure(payloads_stamp(store, &err), &err, ERROR_STORE, "journal");
    assert_failure(payloads_sweep(store, &err), &err, ERROR_STORE, "journal");
    store_view(store);
    journal_each(store, &(struct journal_filter){0}, note_five, NULL);
    assert_failure(store_end(store, &err), &err, ERROR_STORE, "journal");
    assert_ok(stores_read_back(store, id, "kept", 4, &err), &err);
    payload_writer_free(writer);
    store_close(store);
}

static bool has_payload(struct store *store, int64_t id)
{
    struct error err = {0};
    struct payload_reader reader;
    struct digest digest = digest_of("abcd", 4);
    assert_ok(payloads_tidy(store, true, &err), &err);
    payload_reader_open(&reader, store, id, 4, &digest);
    bool whole = source_pour(&reader.source, NULL, &err);
    payload_reader_close(&reader);
    error_clear(&err);
    return whole;
}

static void remove_from(struct store *store, const char *target, int64_t id)
{
    struct entry entry;
    store_begin(store);
    store_select_target(store, *target ? target : NULL);
    assert_true(queue_find(store, id, &entry));
    assert_false(queue_find(store, 3 - id, &(struct entry){0}));
    assert_string_equal(entry.file, "a1");
    queue_remove(store, &entry);
    stores_commit(store);
    entry_free(&entry);
}

static void a_payload_is_stored_once_and_goes_with_its_last_user(void **state)
{
    (void)state;
    struct store *store = stores_open(stores_place());
    struct entry entry;
    add_entry(store, stores_write_payload(store, "abcd", 4), "a");
    store_begin(store);
    assert_true(queue_find(store, 1, &entry));
    queue_hold(store, &entry, HOLD_ARCHIVE, 100);
    store_select_target(store, "second");
    lanes_save(store, &(struct lane){.name = "a"});
    entry.id = 2;
    entry.is_stored = false;
    queue_save(store, &entry);
    stores_commit(store);
    entry_free(&entry);

    remove_from(store, "", 1);
    assert_true(has_payload(store, 1));
    remove_from(store, "second", 2);
    store_begin(store);
    queue_end_holds(store, HOLD_ASIDE, 101);
    queue_end_holds(store, HOLD_ARCHIVE, 100);
    stores_commit(store);
    assert_true(has_payload(store, 1));
    store_begin(store);
    queue_end_holds(store, HOLD_ARCHIVE, 101);
    stores_commit(store);
    assert_false(has_payload(store, 1));
    store_close(store);
}

static void a_change_made_on_a_stale_state_writes_nothing(void **state)
{
    (void)state;
    struct store *store = stores_open(stores_place());
    struct entry copies[3];
    struct error err = {0};
    add_entry(store, 1, "a");
    store_begin(store);
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        assert_true(queue_find(store, 1, &copies[i]));
    entry_move(&copies[0], ENTRY_DEAD, 0);
    queue_save(store, &copies[0]);
    stores_commit(store);
    for (size_t i = 1; i < COUNT_OF(copies); i++) {
        store_begin(store);
        journal_append(store, record_new("delivered"), 0);
        (i == 1 ? queue_save : queue_remove)(store, &copies[i]);
        assert_failure(store_end(store, &err), &err, ERROR_STORE, "has changed since it was read");
    }
    store_view(store);
    assert_int_equal(queue_depth(store).dead, 1);
    assert_int_equal(journal_length(store), 0);
    stores_commit(store);
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        entry_free(&copies[i]);
    store_close(store);
}

static struct store *begin_run(const char *folder)
{
    struct store *store = stores_open(folder);
    struct error err = {0};
    assert_ok(store_lock_run(store, &err), &err);
    store_begin(store);
    stores_commit(store);
    return store;
}

static void a_run_that_got_past_the_lock_fences_the_one_before(void **state)
{
    (void)state;
    const char *place = stores_place();
    struct store *first = begin_run(place);
    struct store *worker = store_another(first);
    struct error err = {0};
    add_entry(worker, stores_write_payload(worker, "abcd", 4), "a");
    if (engine_is_postgres())
        stores_tamper(place, NULL, "DELETE FROM holders");
    else
        assert_int_equal(remove(format("%s/run.lock", place)), 0);
    struct store *second = begin_run(place);
    store_begin(worker);
    assert_failure(store_end(worker, &err), &err, ERROR_STORE,
                   "another run has taken this job over");
    add_entry(second, stores_write_payload(second, "abcd", 4), "a");
    store_close(second);
    store_close(worker);
    store_close(first);
}

static void a_handle_that_rests_hears_of_each_commit(void **state)
{
    (void)state;
    struct store *store = stores_open(stores_place());
    struct store *other = store_another(store);
    uint64_t seen = 0;
    assert_true(store_has_news(other, &seen));
    assert_false(store_has_news(other, &seen));
    store_begin(store);
    mark_set_number(store, MARK_HELD, 0);
    stores_commit(store);
    assert_false(store_has_news(other, &seen));
    add_entry(store, stores_write_payload(store, "abcd", 4), "a");
    assert_true(store_has_news(other, &seen));
    store_close(other);
    store_close(store);
}

static void hold_lane(struct store *store, int64_t since)
{
    store_begin(store);
    lanes_save(store, &(struct lane){.name = "a", .held = since});
    mark_set_number(store, MARK_HELD, since);
    journal_append(store, record_new("held"), since);
}

static void assert_held_since(struct store *store, int64_t since)
{
    struct lane lane;
    store_begin(store);
    lanes_load(store, "a", &lane);
    assert_int_equal(lane.held, since);
    assert_int_equal(mark_number(store, MARK_HELD), since);
    assert_int_equal(journal_length(store), since);
    stores_commit(store);
    free(lane.name);
}

static void a_handle_remembers_only_what_is_committed_and_still_true(void **state)
{
    (void)state;
    struct error err = {0};
    struct store *store = stores_open(stores_place());
    struct store *other = store_another(store);
    hold_lane(store, 1);
    stores_commit(store);
    assert_held_since(store, 1);

    hold_lane(other, 2);
    stores_commit(other);
    assert_held_since(store, 2);

    hold_lane(store, 9);
    assert_ok(store_abandon(store, &err), &err);
    assert_held_since(store, 2);

    hold_lane(other, 3);
    stores_commit(other);
    store_view(store);
    assert_int_equal(mark_number(store, MARK_HELD), 3);
    stores_commit(store);
    assert_held_since(store, 3);

    store_rest(store);
    hold_lane(other, 4);
    stores_commit(other);
    assert_held_since(store, 4);
    store_close(other);
    store_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(walk_keeps_to_its_lane_and_stops_when_told),
        cmocka_unit_test(values_that_eoio_never_writes_are_called_damage),
        cmocka_unit_test(missing_text_reads_as_empty),
        cmocka_unit_test(one_run_at_a_time_holds_the_lock),
        cmocka_unit_test(backup_needs_a_folder_that_is_new_or_empty),
        cmocka_unit_test(log_is_searched_by_any_mix_of_conditions),
        cmocka_unit_test(payload_with_a_part_missing_is_invalid),
        cmocka_unit_test(payload_is_read_only_in_order_since_its_hash_is),
        cmocka_unit_test(discarded_payloads_go_once_they_are_many_or_large),
        cmocka_unit_test(a_payload_is_stored_once_and_goes_with_its_last_user),
        cmocka_unit_test(a_change_made_on_a_stale_state_writes_nothing),
        cmocka_unit_test(a_run_that_got_past_the_lock_fences_the_one_before),
        cmocka_unit_test(a_handle_that_rests_hears_of_each_commit),
        cmocka_unit_test(a_handle_remembers_only_what_is_committed_and_still_true),
    };
    const struct CMUnitTest of_files[] = {
        cmocka_unit_test(write_that_cannot_take_its_lock_is_not_made),
        cmocka_unit_test(file_that_is_no_database_is_called_damaged),
        cmocka_unit_test(whatever_stands_in_the_way_of_a_store_is_named),
        cmocka_unit_test(state_folder_is_made_with_its_parents_and_kept_private),
        cmocka_unit_test(another_users_store_is_refused_with_the_command_to_use),
        cmocka_unit_test(nothing_is_written_or_swept_while_the_keys_cannot_be_read),
        cmocka_unit_test(run_lock_that_cannot_be_opened_is_named),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return failed + (engine_is_postgres() ? 0 : cmocka_run_group_tests(of_files, NULL, NULL));
}
