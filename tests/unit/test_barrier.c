/* What unsorted files mean to a lane that goes by guess, on a real store and a clock moved by hand.
 */

#include "support/testing.h"

#include "eoio/ledger/barrier.h"
#include "eoio/ledger/intake.h"
#include "eoio/ledger/unsorted_letters.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"

struct rig {
    struct world world; /* First, so that it leads back here. */
    int64_t now;
    int64_t last_id;
    struct settings job;
    struct log log;
    struct ledger ledger;
};

static int64_t tell_time(const struct world *world)
{
    return ((const struct rig *)world)->now;
}

/* All of a test is one transaction. */
static void open_rig(struct rig *rig, struct order_rules order, bool from_content)
{
    struct error err = {0};
    bool created = false;
    *rig = (struct rig){world_real, .now = 1000000, .job = {.name = "JOB", .order = order}};
    rig->world.now = tell_time;
    rig->job.pattern = pattern_new_with(NULL, NULL, from_content ? PATTERN_SEQ_FROM : 0, &err);
    rig->job.content.seq_from = from_content ? "/a" : NULL;
    rig->job.packing.unpack.count = 1;
    rig->ledger = (struct ledger){&rig->job, &rig->job.order,
                                  store_create(location_of(format("%s/state", scratch())), "JOB",
                                               &world_real, &created, &err),
                                  &rig->world, .log = &rig->log};
    assert_ok(rig->ledger.store, &err);
    ledger_begin(&rig->ledger);
}

static void close_rig(struct rig *rig)
{
    struct error err = {0};
    assert_false(store_failed(rig->ledger.store));
    ledger_abandon(&rig->ledger, &err);
    store_close(rig->ledger.store);
    pattern_free(rig->job.pattern);
}

static struct newcomer file_of(struct rig *rig, const char *lane, uint64_t number)
{
    return (struct newcomer){.entry = {.id = ++rig->last_id,
                                       .file = "file",
                                       .lane = (char *)lane,
                                       .position = {.seq = number_of(number)},
                                       .sha256 = digest_of(&number, sizeof number)}};
}

static void enter(struct rig *rig, const char *lane, uint64_t number)
{
    struct newcomer file = file_of(rig, lane, number);
    intake_enter(&rig->ledger, &file, 1);
}

static int64_t pick_up(struct rig *rig, const char *lane, uint64_t number)
{
    struct newcomer file = file_of(rig, lane, number);
    intake_take(&rig->ledger, &file, 1);
    return file.entry.id;
}

static void poll_after(struct rig *rig, int64_t time)
{
    rig->ledger.now = rig->now += time;
    mark_set_number(rig->ledger.store, MARK_DRAINED_ID, rig->last_id);
    mark_set_number(rig->ledger.store, MARK_DRAINED_AT, rig->now);
}

static void start_lane(struct rig *rig, const char *name, uint64_t next)
{
    lanes_save(rig->ledger.store,
               &(struct lane){(char *)name, true, .next = {.cycle = 1, .seq = number_of(next)}});
}

static enum lane_action action_of(struct rig *rig, const char *lane)
{
    struct outlook outlook;
    sequencer_look(rig->ledger.rules, rig->ledger.store, lane, rig->now, 1, &outlook);
    enum lane_action action = outlook.step.action;
    outlook_free(&outlook);
    return action;
}

static void a_guess_waits_for_just_those_between_its_lane_and_its_head(void **state)
{
    (void)state;
    struct rig rig;
    uint64_t seed = 11;
    open_rig(&rig,
             (struct order_rules){number_of(1), .gaps = GAPS_IGNORE, .wrap = 40, .wrap_to = 1},
             false);
    for (int round = 0; round < 200; round++) {
        const char *lane = format("%d", round);
        uint64_t next = random_below(&seed, 40);
        uint64_t ahead = random_below(&seed, 10);
        bool between = false;
        start_lane(&rig, lane, 1 + next);
        enter(&rig, lane, 1 + (next + ahead) % 40);
        for (uint64_t left = random_below(&seed, 4); left; left--) {
            uint64_t steps = random_below(&seed, 40);
            pick_up(&rig, lane, 1 + (next + steps) % 40);
            between |= steps < ahead;
        }
        poll_after(&rig, 1);
        assert_int_equal(action_of(&rig, lane), between ? LANE_WAIT_UPLOAD : LANE_SEND);
    }
    close_rig(&rig);
}

static void a_letter_holds_a_guess_as_on_dead_says(void **state)
{
    (void)state;
    struct rig rig;
    open_rig(&rig, (struct order_rules){number_of(1), .gaps = GAPS_IGNORE}, false);
    const enum dead_reason reasons[] = {DEAD_INVALID, DEAD_INCOMPLETE};
    for (size_t i = 0; i < 2; i++) {
        const char *lane = dead_reason_name(reasons[i]);
        struct unsorted file;
        assert_true(unsorted_find(rig.ledger.store, pick_up(&rig, lane, 2), &file));
        unsorted_letter_make(&rig.ledger, &file, reasons[i], "bad");
        unsorted_free(&file);
        enter(&rig, lane, 3);
    }
    poll_after(&rig, 1);
    assert_int_equal(action_of(&rig, "invalid"), LANE_WAIT_UPLOAD);
    rig.job.order.pass_dead = true;
    assert_int_equal(action_of(&rig, "invalid"), LANE_SEND);
    assert_int_equal(action_of(&rig, "incomplete"), LANE_WAIT_UPLOAD);
    close_rig(&rig);
}

/* Another file comes before the last one is sorted. Returns the new one. */
static int64_t keep_busy(struct rig *rig, int64_t last)
{
    poll_after(rig, 1000);
    int64_t next = pick_up(rig, "", 0);
    unsorted_remove(rig->ledger.store, last);
    barrier_count_round(&rig->ledger);
    return next;
}

static void a_stream_of_unplaced_files_starves_no_guess_but_a_stuck_one_holds_it(void **state)
{
    (void)state;
    struct rig rig;
    open_rig(&rig, (struct order_rules){number_of(1), .gaps = GAPS_IGNORE}, true);
    enter(&rig, "", 5);
    int64_t stuck = pick_up(&rig, "", 0);
    int64_t last = pick_up(&rig, "", 0);
    for (int i = 0; i < 20; i++) {
        last = keep_busy(&rig, last);
        assert_int_equal(action_of(&rig, ""), LANE_WAIT_UPLOAD);
    }
    unsorted_remove(rig.ledger.store, stuck);
    for (int i = 0; i < 3; i++)
        last = keep_busy(&rig, last);
    assert_int_equal(action_of(&rig, ""), LANE_SEND);
    close_rig(&rig);
}

static void no_gap_is_skipped_until_all_that_came_in_time_is_sorted(void **state)
{
    (void)state;
    struct rig rig;
    open_rig(&rig, (struct order_rules){number_of(1), .gaps = GAPS_SKIP, .skip_after = 20000},
             true);
    enter(&rig, "", 5);
    int64_t last = pick_up(&rig, "", 0);
    for (int i = 0; i < 22; i++) {
        last = keep_busy(&rig, last);
        assert_int_equal(action_of(&rig, ""), LANE_WAIT_GAP);
    }
    for (int i = 0; i < 4; i++)
        last = keep_busy(&rig, last);
    assert_int_equal(action_of(&rig, ""), LANE_SKIP);
    close_rig(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_guess_waits_for_just_those_between_its_lane_and_its_head),
        cmocka_unit_test(a_letter_holds_a_guess_as_on_dead_says),
        cmocka_unit_test(a_stream_of_unplaced_files_starves_no_guess_but_a_stuck_one_holds_it),
        cmocka_unit_test(no_gap_is_skipped_until_all_that_came_in_time_is_sorted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
