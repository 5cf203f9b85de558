/* A store of format 1 becomes one of the present format, wherever that is cut short. */

#include "eoio/base/buffer.h"
#include "eoio/base/file.h"
#include "eoio/store/home.h"
#include "eoio/store/store.h"
#include "support/testing.h"

#include <errno.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/wait.h>
#include <unistd.h>

enum blow {
    KILL_BEFORE,
    KILL_WITHIN,
    DISK_FULL,
    BLOW_COUNT,
};

static long calls_left;
static enum blow blow;

static bool is_struck(void)
{
    if (--calls_left > 0)
        return false;
    if (blow == KILL_BEFORE)
        raise(SIGKILL);
    errno = ENOSPC;
    return true;
}

static ssize_t struck_write(int file, const void *bytes, size_t size, off_t offset)
{
    if (!is_struck())
        return pwrite(file, bytes, size, offset);
    if (blow == KILL_WITHIN && pwrite(file, bytes, size / 2, offset) >= 0)
        raise(SIGKILL);
    return -1;
}

static int struck_truncate(int file, off_t size)
{
    return is_struck() ? -1 : ftruncate(file, size);
}

static int struck_unlink(const char *path)
{
    return is_struck() ? -1 : unlink(path);
}

/* No power is cut here, so SQLite need not wait for the disk. */
int fdatasync(int fildes)
{
    (void)fildes;
    return 0;
}

int fsync(int fd)
{
    return fdatasync(fd);
}

static const char *copy_of_format_1(void)
{
    static const char *const names[] = {"keys.db", "payloads.db"};
    const char *folder = scratch();
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        struct buffer bytes = {0};
        struct error err = {0};
        assert_ok(file_read(format("tests/fixtures/format-1/%s", names[i]), 1 << 24, &bytes, &err),
                  &err);
        put_bytes(folder, names[i], bytes.data, bytes.size);
        buffer_free(&bytes);
    }
    return folder;
}

static void open_and_close(const char *folder)
{
    struct error err = {0};
    struct store *store = store_open(location_of(folder), "FIXTURE", &err);
    assert_ok(store, &err);
    store_close(store);
}

static int add_row(void *text, int count, char **values, char **names)
{
    (void)names;
    for (int i = 0; i < count; i++)
        buffer_format(text, "%s%c", values[i] ? values[i] : "NULL", i + 1 < count ? '|' : '\n');
    return 0;
}

static const char *ask(const char *folder, const char *sql)
{
    sqlite3 *db = NULL;
    struct buffer text = {0};
    buffer_text(&text, "");
    assert_int_equal(sqlite3_open(format("%s/keys.db", folder), &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, add_row, &text, NULL), SQLITE_OK);
    sqlite3_close(db);
    return keep(buffer_take(&text));
}

static const char *all_rows(const char *folder)
{
    return ask(folder, ask(folder, "SELECT 'SELECT * FROM ' || name || ';' FROM sqlite_schema"
                                   " WHERE type = 'table' ORDER BY name"));
}

/* Returns whether the blow came before the end. */
static bool migrate_until(const char *folder, long point)
{
    pid_t pid = fork();
    if (pid == 0) {
        sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
        vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)struck_write);
        vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)struck_write);
        vfs->xSetSystemCall(vfs, "ftruncate", (sqlite3_syscall_ptr)struck_truncate);
        vfs->xSetSystemCall(vfs, "unlink", (sqlite3_syscall_ptr)struck_unlink);
        calls_left = point;
        struct error err = {0};
        store_close(store_open(location_of(folder), "FIXTURE", &err));
        _exit(calls_left <= 0);
    }
    int status = 0;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFEXITED(status) || WTERMSIG(status) == SIGKILL);
    return status != 0;
}

/* Returns whether the blow came before the end. The kinds of blow take turns. */
static bool assert_survives(long point, const char *expected)
{
    const char *folder = copy_of_format_1();
    blow = (enum blow)(point % BLOW_COUNT);
    bool struck = migrate_until(folder, point);
    open_and_close(folder);
    assert_string_equal(all_rows(folder), expected);
    assert_string_equal(ask(folder, "PRAGMA integrity_check"), "ok\n");
    return struck;
}

/* Neighbouring writes are alike, but for the last few, which end the log. */
static void a_kill_or_a_full_disk_at_any_stage_loses_nothing(void **state)
{
    (void)state;
    const long stride = 7;
    const char *whole = copy_of_format_1();
    open_and_close(whole);
    const char *expected = all_rows(whole);
    long point = 1;
    while (assert_survives(point, expected))
        point += stride;
    assert_in_range(point, 50, 1000);
    for (long late = point - 2 * stride; late < point; late++)
        assert_survives(late, expected);
}

static void a_migrated_store_has_the_tables_of_a_new_one(void **state)
{
    (void)state;
    const char *old = copy_of_format_1();
    const char *new = format("%s/state", scratch());
    struct error err = {0};
    bool created = false;
    open_and_close(old);
    store_close(store_create(location_of(new), "FIXTURE", &world_real, &created, &err));
    const char *sql =
        "SELECT type, name, sql FROM sqlite_schema ORDER BY name; PRAGMA user_version";
    assert_string_equal(ask(old, sql), ask(new, sql));
}

static void every_value_is_carried_over(void **state)
{
    (void)state;
    static const char course[] =
        "lane, position, received, state, reason, parked, out_of_order, maybe_sent, vetted,"
        " inferred, changed, attempts, failures, outages, reprocessed, troubled, due, fault,"
        " retry_after, error, window_word, sent_name, sent_size, sent_sha256, scheme, business_key,"
        " fields, flagged, user, why";
    const char *const pairs[][2] = {
        {format("SELECT id, file, size, sha256, %s FROM entries", course),
         format("SELECT d.id, name, size, sha256, %s FROM deliveries d JOIN files f ON f.id = file"
                " ORDER BY 1",
                course)},
        {"SELECT * FROM asides",
         "SELECT id, name, size, sha256, since FROM holds JOIN files ON id = file ORDER BY 1"},
        {"SELECT name, next, highest, held FROM lanes", NULL},
        {"SELECT lane, first, last, user, reason FROM skips", NULL},
        {"SELECT name, value FROM marks ORDER BY 1",
         "SELECT name, ifnull(text, value) FROM marks WHERE name NOT LIKE 'last%' ORDER BY 1"},
        {"SELECT *, '', 0 FROM sightings", "SELECT * FROM staged"},
        {"SELECT *, 1, NULL FROM receipts", "SELECT * FROM receipts"},
        {"SELECT seq FROM sqlite_sequence WHERE name = 'entries'",
         "SELECT value FROM marks WHERE name = 'last_entry'"},
        {"SELECT seq FROM sqlite_sequence WHERE name = 'outbox'",
         "SELECT value FROM marks WHERE name = 'last_notice'"},
        {"SELECT * FROM outbox", NULL},
        {"SELECT *, rowid FROM raised", "SELECT * FROM raised"},
        {"SELECT *, 1 FROM journal", "SELECT * FROM journal"},
    };
    const char *old = copy_of_format_1();
    const char *new = copy_of_format_1();
    open_and_close(new);
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        assert_string_not_equal(ask(old, pairs[i][0]), "");
        assert_string_equal(ask(new, pairs[i][!!pairs[i][1]]), ask(old, pairs[i][0]));
    }
}

static void a_store_is_not_migrated_under_a_run_of_the_earlier_release(void **state)
{
    (void)state;
    const char *folder = copy_of_format_1();
    struct error err = {0};
    int lock = home_lock(folder, &err);
    assert_null(store_open(location_of(folder), "FIXTURE", &err));
    assert_int_equal(err.kind, ERROR_BUSY);
    assert_contains(err.text, "an earlier release of eoio is running this job");
    assert_string_equal(ask(folder, "PRAGMA user_version"), "1\n");
    error_clear(&err);
    close(lock);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kill_or_a_full_disk_at_any_stage_loses_nothing),
        cmocka_unit_test(a_migrated_store_has_the_tables_of_a_new_one),
        cmocka_unit_test(every_value_is_carried_over),
        cmocka_unit_test(a_store_is_not_migrated_under_a_run_of_the_earlier_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
