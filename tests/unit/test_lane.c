/* The ordering logic against a model that knows files only by their index in the sender's order. */

#include "support/testing.h"

#include "eoio/base/memory.h"
#include "eoio/base/world.h"
#include "eoio/core/lane.h"

#include <stdio.h>
#include <string.h>

enum {
    FILES = 60,
    SEEDS = 300,
    PER_DAY = 7,
};

/* A lane, fed and served by hand. */
struct rig {
    struct order_rules rules;
    bool periods;
    struct lane lane;
    struct entry entries[FILES]; /* By index; an id of 0 is not stored. */
    int64_t last_id;
    int sent[FILES];
    size_t sent_count;
    bool late[FILES];
    int64_t now;
};

static struct position name_of(const struct rig *rig, int index)
{
    struct position position = {.seq = rig->rules.first};
    for (int i = 0; i < (rig->periods ? index % PER_DAY : index); i++)
        position = position_next(&rig->rules, &position);
    if (rig->periods)
        snprintf(position.period, sizeof position.period, "%d", 8 + index / PER_DAY);
    return position;
}

static void receive(struct rig *rig, int index)
{
    struct entry *entry = &rig->entries[index];
    *entry = (struct entry){.id = ++rig->last_id,
                            .position = name_of(rig, index),
                            .state = ENTRY_QUEUED,
                            .received = rig->now};
    lane_place(&rig->rules, &rig->lane, &entry->position);
    lane_note(&rig->lane, &entry->position);
}

static struct lane_view view_of(struct rig *rig)
{
    struct lane_view view = {.lane = &rig->lane,
                             .now = rig->now,
                             .oldest = TIME_NEVER,
                             .drained_id = rig->last_id,
                             .drained_at = rig->now};
    for (const struct entry *entry = rig->entries; entry < rig->entries + FILES; entry++) {
        if (entry->id &&
            (!view.head || position_compare(&entry->position, &view.head->position) < 0))
            view.head = entry;
        if (entry->id && entry->received < view.oldest)
            view.oldest = entry->received;
    }
    return view;
}

static void serve(struct rig *rig)
{
    for (;;) {
        struct lane_view view = view_of(rig);
        struct lane_step step = lane_next(&rig->rules, &view);
        if (step.action == LANE_SKIP) {
            lane_pass(&rig->rules, &rig->lane, &step.through);
            continue;
        }
        if (step.action != LANE_SEND && step.action != LANE_LATE)
            return;
        int index = (int)(view.head - rig->entries);
        rig->late[index] = step.action == LANE_LATE;
        if (step.action == LANE_SEND) {
            rig->sent[rig->sent_count++] = index;
            lane_pass(&rig->rules, &rig->lane, &view.head->position);
        }
        rig->entries[index].id = 0;
    }
}

/* The indexes in order, but shuffled within each block. */
static void shuffle(int *order, int block, uint64_t *seed)
{
    for (int i = 0; i < FILES; i++) {
        int other = i - (int)random_below(seed, (uint64_t)(i % block) + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

/* The model: all up to the first file that has not come is sent, and nothing else. */
static void assert_sends_the_unbroken_start(struct rig *rig, int block, uint64_t *seed)
{
    int order[FILES];
    bool come[FILES + 1] = {0};
    size_t unbroken = 0;
    shuffle(order, block, seed);
    for (size_t i = 0; i < FILES; i++) {
        receive(rig, order[i]);
        serve(rig);
        for (come[order[i]] = true; come[unbroken]; unbroken++)
            assert_int_equal(rig->sent[unbroken], unbroken);
        assert_int_equal(rig->sent_count, unbroken);
    }
}

static void waiting_sends_the_unbroken_start(void **state)
{
    (void)state;
    static const char *const firsts[] = {"1", "0", "500", "999999999999999990",
                                         "123456789012345678999999999999"};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct rig rig = {0};
        const char *first = firsts[seed % COUNT_OF(firsts)];
        assert_true(number_parse(first, strlen(first), &rig.rules.first));
        assert_sends_the_unbroken_start(&rig, FILES, &(uint64_t){seed});
    }
}

static void a_wrap_is_followed_while_disorder_stays_within_half_a_cycle(void **state)
{
    (void)state;
    for (uint64_t n = 0; n < SEEDS; n++) {
        uint64_t seed = n;
        struct rig rig = {.rules = {.wrap = 7 + random_below(&seed, 20), .wrap_to = n % 2}};
        rig.rules.first = number_of(2 + random_below(&seed, rig.rules.wrap - 1));
        assert_sends_the_unbroken_start(&rig, (int)rig.rules.wrap / 2 - 1, &seed);
    }
}

static void each_period_starts_again(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct rig rig = {.rules.first = number_of(1), .periods = true};
        assert_sends_the_unbroken_start(&rig, PER_DAY, &(uint64_t){seed});
    }
}

/* The model: after each poll, what is above the last one sent goes in order; the rest is late. */
static void ignoring_gaps_sends_what_is_there_in_order(void **state)
{
    (void)state;
    for (uint64_t n = 0; n < SEEDS; n++) {
        uint64_t seed = n;
        struct rig rig = {.rules = {.first = number_of(1), .gaps = GAPS_IGNORE}};
        int order[FILES];
        shuffle(order, 10, &seed);
        int last = -1;
        size_t sent = 0;
        for (int at = 0; at < FILES; at += 4) {
            for (int i = at; i < at + 4; i++)
                receive(&rig, order[i]);
            bool there[FILES];
            for (int index = 0; index < FILES; index++)
                there[index] = rig.entries[index].id != 0;
            serve(&rig);
            for (int index = 0; index < FILES; index++) {
                if (there[index])
                    assert_int_equal(rig.late[index], index < last);
                if (there[index] && index > last)
                    assert_int_equal(rig.sent[sent++], last = index);
            }
            assert_int_equal(rig.sent_count, sent);
        }
    }
}

/* The model: a file waits for a lower one until some waiting file has done so for the whole time.
 */
static void a_gap_is_skipped_when_its_time_is_up_and_no_sooner(void **state)
{
    (void)state;
    for (uint64_t n = 0; n < SEEDS; n++) {
        uint64_t seed = n;
        struct rig rig = {.rules = {.first = number_of(1), .gaps = GAPS_SKIP, .skip_after = 5}};
        int order[FILES];
        int64_t came[FILES] = {0};
        int next = 0;
        size_t sent = 0;
        shuffle(order, 12, &seed);
        for (rig.now = 1; rig.now <= FILES; rig.now++) {
            int index = order[rig.now - 1];
            came[index] = rig.now;
            receive(&rig, index);
            serve(&rig);
            assert_int_equal(rig.late[index], index < next);
            int given_up = 0;
            for (int i = next; i < FILES; i++)
                if (came[i] && rig.now - came[i] >= 5)
                    given_up = i;
            for (; next < FILES && (came[next] || next < given_up); next++)
                if (came[next])
                    assert_int_equal(rig.sent[sent++], next);
            assert_int_equal(rig.sent_count, sent);
        }
    }
}

static void a_guess_waits_for_the_next_poll_and_for_a_lower_upload(void **state)
{
    (void)state;
    struct rig rig = {.rules = {.first_lowest = true}};
    receive(&rig, 9);
    struct lane_view view = view_of(&rig);
    struct position upload = {.cycle = 1, .seq = number_of(4)};
    view.drained_id = 0;
    assert_int_equal(lane_next(&rig.rules, &view).action, LANE_WAIT_POLL);
    view.drained_id = 1;
    view.barrier = &upload;
    assert_int_equal(lane_next(&rig.rules, &view).action, LANE_WAIT_UPLOAD);
    upload.seq = number_of(12);
    assert_int_equal(lane_next(&rig.rules, &view).action, LANE_SEND);
}

static void only_doubt_and_conflict_hold_a_lane_that_passes_its_dead(void **state)
{
    (void)state;
    struct rig rig = {.rules = {.first = number_of(1), .pass_dead = true}};
    receive(&rig, 0);
    rig.entries[0].state = ENTRY_DEAD;
    struct lane_view view = view_of(&rig);
    for (enum dead_reason reason = DEAD_REJECTED; reason <= DEAD_CONFLICT; reason++) {
        rig.entries[0].reason = reason;
        assert_int_equal(lane_next(&rig.rules, &view).action,
                         reason >= DEAD_IN_DOUBT ? LANE_WAIT_DEAD : LANE_PASS);
    }
}

static struct position random_position(uint64_t *seed)
{
    static const char *const periods[] = {"", "9", "10", "a", "20261231", "\xff"};
    struct position position = {
        .cycle = (int64_t)random_below(seed, 12),
        .seq = {random_below(seed, 2) * random_below(seed, 1000), random_below(seed, 120)}};
    snprintf(position.period, sizeof position.period, "%s",
             periods[random_below(seed, COUNT_OF(periods))]);
    return position;
}

static int sign(int order)
{
    return (order > 0) - (order < 0);
}

static void keys_sort_as_their_positions_do_and_read_back(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        struct position a = random_position(&seed);
        struct position b = random_position(&seed);
        struct position back;
        assert_int_equal(sign(strcmp(position_key(&a).text, position_key(&b).text)),
                         sign(position_compare(&a, &b)));
        assert_true(position_from_key(position_key(&a).text, &back));
        assert_int_equal(position_compare(&a, &back), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waiting_sends_the_unbroken_start),
        cmocka_unit_test(a_wrap_is_followed_while_disorder_stays_within_half_a_cycle),
        cmocka_unit_test(each_period_starts_again),
        cmocka_unit_test(ignoring_gaps_sends_what_is_there_in_order),
        cmocka_unit_test(a_gap_is_skipped_when_its_time_is_up_and_no_sooner),
        cmocka_unit_test(a_guess_waits_for_the_next_poll_and_for_a_lower_upload),
        cmocka_unit_test(only_doubt_and_conflict_hold_a_lane_that_passes_its_dead),
        cmocka_unit_test(keys_sort_as_their_positions_do_and_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
