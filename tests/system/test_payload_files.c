#include "eoio/base/memory.h"
#include "eoio/store/payload_files.h"
#include "eoio/store/payloads.h"
#include "support/feed.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LARGE = 3 * PAYLOAD_HEAD
};

/* A line for each sync, unless it is NULL. */
static const char *synced;

int fsync(int fd)
{
    if (synced)
        synced =
            format("%s%s\n", synced, (char *)keep(realpath(format("/proc/self/fd/%d", fd), NULL)));
    return (int)syscall(SYS_fsync, fd);
}

static const char *noise(size_t size, uint64_t seed)
{
    char *bytes = keep(memory_new(size, 1));
    for (size_t at = 0; at < size; at += 500)
        bytes[at] = (char)random_below(&seed, 256);
    return bytes;
}

static const char *files_of(struct feed feed)
{
    return format("%s/FEED.state/payloads", feed.folder);
}

/* f2 is large, and waits for f1. */
static struct feed feed_with_a_waiting_file(void)
{
    struct feed feed = feed_new("");
    put_bytes(feed.in, "f2", noise(LARGE, 2), LARGE);
    feed_run(feed, 75);
    return feed;
}

static void assert_it_arrives(struct feed feed)
{
    feed_run(feed, 0);
    assert_arrived(feed, "f1 f2");
    assert_int_equal(receiver_file(feed.receiver, 1).size, LARGE);
    assert_memory_equal(receiver_file(feed.receiver, 1).bytes, noise(LARGE, 2), LARGE);
    assert_string_equal(listing(files_of(feed)), "");
}

/* There are more than a writer keeps open. */
static void payloads_that_come_interleaved_in_any_pieces_read_back(void **state)
{
    (void)state;
    struct {
        const char *bytes;
        size_t size, written;
    } all[24] = {0};
    const size_t sizes[] = {PAYLOAD_HEAD - 1, PAYLOAD_HEAD, PAYLOAD_HEAD + 1};
    uint64_t seed = 1;
    struct error err = {0};
    bool created = false;
    int64_t first = 0;
    struct store *store = store_create(location_of(scratch()), "JOB", &world_real, &created, &err);
    struct payload_writer *writer = payload_writer_new(store);
    assert_ok(payload_writer_reserve(writer, COUNT_OF(all), &first, &err), &err);
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        all[i].size = i < COUNT_OF(sizes) ? sizes[i] : LARGE / 2 + random_below(&seed, 400000);
        all[i].bytes = noise(all[i].size, i + 1);
    }
    for (bool more = true; more;) {
        more = false;
        for (size_t i = 0; i < COUNT_OF(all); i++) {
            size_t piece = random_below(&seed, 200000);
            if (piece > all[i].size - all[i].written)
                piece = all[i].size - all[i].written;
            assert_ok(payload_writer_add(writer, first + (int64_t)i, all[i].written,
                                         all[i].bytes + all[i].written, piece, &err),
                      &err);
            more |= (all[i].written += piece) < all[i].size;
        }
    }
    assert_ok(payload_writer_flush(writer, &err), &err);
    payload_writer_free(writer);

    char *into = keep(memory_new(LARGE, 1));
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        struct payload_reader reader;
        struct digest digest = digest_of(all[i].bytes, all[i].size);
        payload_reader_open(&reader, store, first + (int64_t)i, all[i].size, &digest);
        for (size_t at = 0, piece = 0; at < all[i].size; at += piece) {
            piece = 1 + random_below(&seed, i % 2 ? LARGE : 100000);
            if (piece > all[i].size - at)
                piece = all[i].size - at;
            assert_ok(reader.source.read(&reader.source, at, into + at, piece, &err), &err);
        }
        assert_memory_equal(into, all[i].bytes, all[i].size);
        payload_reader_close(&reader);
    }
    store_close(store);
}

static void a_flush_syncs_the_file_and_the_folders_that_lead_to_it(void **state)
{
    (void)state;
    const char *home = keep(realpath(scratch(), NULL));
    struct error err = {0};
    bool created = false;
    struct store *store = store_create(location_of(home), "JOB", &world_real, &created, &err);
    struct payload_writer *writer = payload_writer_new(store);
    assert_ok(payload_writer_add(writer, 7, 0, noise(LARGE, 1), LARGE, &err), &err);
    synced = "";
    assert_ok(payload_writer_flush(writer, &err), &err);
    assert_contains(synced, format("%s/payloads/7\n%s/payloads\n%s\n", home, home, home));
    synced = NULL;
    payload_writer_free(writer);
    store_close(store);
}

static void a_file_that_is_cut_or_changed_or_gone_is_never_delivered(void **state)
{
    (void)state;
    const char *const damage[] = {"truncate -s -1 \"$0\"", "rm \"$0\"",
                                  "echo changed | dd of=\"$0\" conv=notrunc"};
    for (size_t i = 0; i < COUNT_OF(damage); i++) {
        struct feed feed = feed_with_a_waiting_file();
        const char *file = format("%s/%s", files_of(feed), listing(files_of(feed)));
        const char *good = format("%s/good", feed.folder);
        assert_exit(command("cp", file, good), 0);
        assert_exit(command("sh", "-c", damage[i], file), 0);
        feed_stage(feed, "f1");
        assert_contains(feed_run(feed, 1).err, "the stored payload is damaged");
        assert_arrived(feed, "f1");

        assert_exit(command("cp", good, file), 0);
        assert_exit(
            eoio("dlq", "retry", feed.job, dead_letter_id(feed.job, 0), "--reason", "put back"), 0);
        assert_it_arrives(feed);
    }
}

/* The process that has hashed a payload knows it again by its checksum. */
static void a_change_is_found_by_the_process_that_wrote_the_file(void **state)
{
    (void)state;
    struct error err = {0};
    bool created = false;
    uint64_t seed = 1;
    const char *home = format("%s/state", scratch());
    struct store *store = store_create(location_of(home), "JOB", &world_real, &created, &err);
    struct payload_writer *writer = payload_writer_new(store);
    for (int64_t id = 1; id <= 12; id++) {
        const char *bytes = noise(LARGE, (uint64_t)id);
        struct digest sha256 = digest_of(bytes, LARGE);
        char *stored = keep(memcpy(memory_new(LARGE, 1), bytes, LARGE));
        size_t places[] = {0, LARGE - 1, random_below(&seed, LARGE), 0};
        bool changed = id % 4 != 3;
        ((unsigned char *)stored)[places[id % 4]] ^= changed << id % 8;
        assert_ok(payload_writer_add(writer, id, 0, stored, LARGE, &err) &&
                      payload_writer_flush(writer, &err),
                  &err);
        struct payload_reader reader;
        payload_reader_open(&reader, store, id, LARGE, &sha256);
        assert_int_equal(source_pour(&reader.source, NULL, &err), !changed);
        assert_int_equal(err.kind, changed ? ERROR_INVALID : ERROR_NONE);
        payload_reader_close(&reader);
        error_clear(&err);
    }
    payload_writer_free(writer);
    store_close(store);
}

static void files_that_a_killed_run_has_left_are_swept(void **state)
{
    (void)state;
    struct feed feed = feed_with_a_waiting_file();
    put_file(files_of(feed), "1000", "half a payload");
    feed_stage(feed, "f1");
    assert_it_arrives(feed);
}

static void a_backup_holds_large_payloads(void **state)
{
    (void)state;
    struct feed feed = feed_with_a_waiting_file();
    const char *backup = format("%s/backup", feed.folder);
    assert_exit(eoio("backup", feed.job, backup), 0);
    assert_exit(command("rm", "-r", format("%s/FEED.state", feed.folder)), 0);
    assert_exit(eoio("restore", feed.job, backup), 0);
    assert_exit(eoio("release", feed.job), 0);
    feed_stage(feed, "f1");
    assert_it_arrives(feed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(payloads_that_come_interleaved_in_any_pieces_read_back),
        cmocka_unit_test(a_flush_syncs_the_file_and_the_folders_that_lead_to_it),
        cmocka_unit_test(a_file_that_is_cut_or_changed_or_gone_is_never_delivered),
        cmocka_unit_test(a_change_is_found_by_the_process_that_wrote_the_file),
        cmocka_unit_test(files_that_a_killed_run_has_left_are_swept),
        cmocka_unit_test(a_backup_holds_large_payloads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
