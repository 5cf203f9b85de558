/* The archive on a clock of the test's own, and which files a resend chooses. */

#include "eoio/job/job.h"
#include "eoio/ledger/archiving.h"
#include "eoio/ledger/config.h"
#include "eoio/ledger/intake.h"
#include "eoio/operate/resend.h"
#include "eoio/store/payloads.h"
#include "support/testing.h"

#include <inttypes.h>
#include <stdlib.h>

static const int64_t day = INT64_C(24) * 3600 * 1000;
static int64_t clock_time;

static int64_t read_clock(const struct world *world)
{
    (void)world;
    return clock_time;
}

struct shelf {
    struct settings *job;
    struct world world;
    struct log log;
    struct ledger ledger;
};

static void commit(struct shelf *shelf)
{
    struct error err = {0};
    assert_ok(ledger_end(&shelf->ledger, &err), &err);
}

static struct shelf *shelf_new(const char *sequence)
{
    struct error err = {0};
    bool created = false;
    struct shelf *shelf = keep(calloc(1, sizeof *shelf));
    shelf->job = job_load(put_file(scratch(), "job.ini",
                                   format("[job]\nname = J\n[staging]\nurl = in\nready = rename\n"
                                          "[target]\nurl = out\n[archive]\nkeep = 10d\n"
                                          "[sequence]\npattern = f{seq}\n%s\n",
                                          sequence)),
                          &err);
    assert_ok(shelf->job, &err);
    clock_time = 20000 * day;
    shelf->world = world_real;
    shelf->world.now = read_clock;
    shelf->ledger = (struct ledger){
        shelf->job, &shelf->job->order,
        store_create(settings_location(shelf->job), "J", &shelf->world, &created, &err),
        &shelf->world, .log = &shelf->log};
    assert_ok(shelf->ledger.store, &err);
    ledger_begin(&shelf->ledger);
    assert_ok(config_adopt(&shelf->ledger, &err), &err);
    commit(shelf);
    return shelf;
}

static void shelf_free(struct shelf *shelf)
{
    store_close(shelf->ledger.store);
    job_free(shelf->job);
}

static void deliver(struct shelf *shelf, uint64_t seq)
{
    struct error err = {0};
    struct newcomer file = {.entry = {.file = (char *)format("f%" PRIu64, seq),
                                      .lane = (char *)"",
                                      .position.seq = number_of(seq)}};
    struct payload_writer *writer = payload_writer_new(shelf->ledger.store);
    assert_ok(payload_writer_reserve(writer, 1, &file.entry.id, &err), &err);
    payload_writer_free(writer);
    file.entry.sha256 = digest_of(&file.entry.id, sizeof file.entry.id);
    ledger_begin(&shelf->ledger);
    intake_take(&shelf->ledger, &file, 1);
    struct entry entry;
    assert_true(queue_find(shelf->ledger.store, file.entry.id, &entry));
    ledger_deliver(&shelf->ledger, &entry, NULL);
    entry_free(&entry);
    commit(shelf);
}

/* Moves the clock, looks for what has expired, and tells how many files are left. */
static int64_t after(struct shelf *shelf, int64_t leap)
{
    clock_time += leap;
    ledger_begin(&shelf->ledger);
    archiving_expire(&shelf->ledger);
    int64_t files = archive_totals(shelf->ledger.store).files;
    commit(shelf);
    return files;
}

static int days_until_empty(struct shelf *shelf)
{
    int days = 1;
    while (after(shelf, day))
        assert_true(++days < 100);
    return days;
}

static void a_file_stays_for_the_longer_of_two_keeps(void **state)
{
    (void)state;
    const int cases[][2] = {{10, 10}, {1, 10}, {0, 10}, {15, 15}};
    for (size_t i = 0; i < 4; i++) {
        struct shelf *shelf = shelf_new("");
        deliver(shelf, 1);
        shelf->job->archive = cases[i][0] * day;
        assert_int_equal(days_until_empty(shelf), cases[i][1]);
        store_view(shelf->ledger.store);
        assert_false(queue_find_file(shelf->ledger.store, 1, &(struct entry){0}));
        commit(shelf);
        shelf_free(shelf);
    }
}

static void a_clock_that_leaps_and_comes_back_deletes_nothing(void **state)
{
    (void)state;
    for (int64_t leap = -365 * day; leap <= 365 * day; leap += 730 * day) {
        struct shelf *shelf = shelf_new("");
        deliver(shelf, 1);
        assert_int_equal(after(shelf, leap), 1);
        assert_int_equal(after(shelf, day / 2), 1);
        if (leap < 0)
            deliver(shelf, 2);
        after(shelf, -leap - day / 2);
        for (int i = 0; i < 9; i++)
            assert_int_equal(after(shelf, day), 1 + (leap < 0));
        assert_int_equal(after(shelf, day), 0);
        shelf_free(shelf);
    }
}

static void a_long_pause_is_believed_after_a_day(void **state)
{
    (void)state;
    struct shelf *shelf = shelf_new("");
    deliver(shelf, 1);
    assert_int_equal(after(shelf, 30 * day), 1);
    assert_int_equal(after(shelf, day), 0);
    deliver(shelf, 2);
    assert_int_equal(after(shelf, 7 * day), 1);
    assert_int_equal(after(shelf, 7 * day), 0);
    shelf_free(shelf);
}

static struct resend plan(struct shelf *shelf, uint64_t from, uint64_t through, int64_t cycle)
{
    struct error err = {0};
    struct resend resend;
    struct archive_filter filter = {
        .cycle = cycle, .numbered = true, .from = number_of(from), .through = number_of(through)};
    assert_ok(resend_plan(&resend, shelf->job, NULL, shelf->ledger.store, &filter, &err), &err);
    return resend;
}

static void of_two_people_who_ask_at_once_one_is_refused(void **state)
{
    (void)state;
    struct error err = {0};
    struct shelf *shelf = shelf_new("");
    struct desk desk = {shelf->job, shelf->ledger.store, &shelf->world, &shelf->log,
                        .decider = {"ann", "why"}};
    deliver(shelf, 1);
    deliver(shelf, 2);
    struct resend one = plan(shelf, 2, 2, 0);
    struct resend both = plan(shelf, 1, 2, 0);
    assert_ok(resend_queue(&desk, &one, false, &err), &err);
    assert_false(resend_queue(&desk, &both, true, &err));
    assert_contains(err.text, "somebody else");
    store_view(desk.store);
    assert_int_equal(archive_resends(desk.store), 1);
    commit(shelf);
    error_clear(&err);
    resend_free(&one);
    resend_free(&both);
    shelf_free(shelf);
}

/* Each number that is asked for is chosen or named, never both. */
static void any_range_under_a_wrap_is_accounted_for(void **state)
{
    (void)state;
    enum {
        WRAP = 9,
        FILES = 40
    };
    uint64_t seed = 14;
    bool kept[FILES + 2 * WRAP] = {0};
    struct shelf *shelf = shelf_new("wrap = 9");
    for (uint64_t i = 0; i < FILES; i++) {
        kept[i] = random_below(&seed, 4);
        shelf->job->archive = kept[i] * day;
        deliver(shelf, i % WRAP + 1);
    }
    for (int round = 0; round < 300; round++) {
        uint64_t first = random_below(&seed, FILES);
        uint64_t last = first + random_below(&seed, WRAP);
        struct resend resend =
            plan(shelf, first % WRAP + 1, last % WRAP + 1, (int64_t)(first / WRAP) + 1);
        size_t count = 0;
        size_t holes = 0;
        for (uint64_t i = first; i <= last; i++) {
            if (!kept[i] && (i == first || kept[i - 1] || i == FILES)) {
                assert_true(holes < resend.omitted.count);
                assert_int_equal(strtoul(resend.omitted.items[holes++] + 7, NULL, 10),
                                 i % WRAP + 1);
            } else if (kept[i]) {
                assert_true(count < resend.count);
                assert_int_equal(resend.files[count].position.cycle, i / WRAP + 1);
                assert_int_equal(resend.files[count++].position.seq.low, i % WRAP + 1);
            }
        }
        assert_int_equal(resend.count, count);
        assert_int_equal(resend.omitted.count, holes);
        resend_free(&resend);
    }
    shelf_free(shelf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_stays_for_the_longer_of_two_keeps),
        cmocka_unit_test(a_clock_that_leaps_and_comes_back_deletes_nothing),
        cmocka_unit_test(a_long_pause_is_believed_after_a_day),
        cmocka_unit_test(of_two_people_who_ask_at_once_one_is_refused),
        cmocka_unit_test(any_range_under_a_wrap_is_accounted_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
