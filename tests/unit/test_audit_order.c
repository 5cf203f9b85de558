/* Histories with a perfect chain, which only the order check can tell apart. */

#include "eoio/audit/verify.h"
#include "eoio/base/buffer.h"
#include "support/chronicle.h"

#include <string.h>

/* The summary of a sound log, or else its faults, one a line. */
static const char *judge(const json_t *records)
{
    struct verifier *verifier = verifier_new(NULL);
    for (const char *line = chronicle_text(records); *line; line = strchr(line, '\n') + 1)
        assert_true(verifier_line(verifier, line, strcspn(line, "\n")));
    const struct verdict *verdict = verifier_verdict(verifier);
    struct buffer out = {0};
    for (size_t i = 0; i < verdict->faults.count; i++)
        buffer_format(&out, "fault: %s\n", verdict->faults.items[i]);
    if (!verdict->fault_count)
        buffer_format(&out, "sound: %s", (const char *)keep(verdict_summary(verdict)));
    verifier_free(verifier);
    return keep(buffer_take(&out));
}

#define assert_sound(steps) assert_contains(judge(chronicle(steps)), "sound: ")
#define assert_verdict(steps, words) assert_contains(judge(chronicle(steps)), words)
#define SENT(place) "received " place "; delivered " place ";"

static void shuffled_arrivals_delivered_in_order_are_sound(void **state)
{
    (void)state;
    assert_verdict("received 3; received 1; received 2; received 5;"
                   "delivered 1; delivered 2; delivered 3",
                   "sound: 8 records, 4 received, 3 delivered once each and in order, "
                   "1 still waiting");
}

static void a_retry_in_doubt_counts_though_its_file_is_never_delivered(void **state)
{
    (void)state;
#define DOUBTED "dead 2 reason=in-doubt; requeued 2 user=ann;"
    assert_verdict(SENT("1") "received 2;" DOUBTED DOUBTED "dead 2 reason=in-doubt",
                   "1 delivered, 1 retried in doubt, 1 still waiting");
    assert_verdict(SENT("1") "received 2;" DOUBTED "discarded 2 user=ann; passed 2",
                   "1 delivered, 1 retried in doubt");
}

static void overtaking_is_caught(void **state)
{
    (void)state;
    assert_verdict(SENT("1") SENT("3"), "record 5: delivered 3.xml: number 3 overtakes 2");
    assert_verdict(SENT("a:1") SENT("b:2"), "in lane b: number 2 overtakes 1");
    assert_sound(SENT("a:1") SENT("b:1") SENT("a:2"));
}

static void one_fault_brings_no_others_and_hides_none(void **state)
{
    (void)state;
    assert_string_equal(judge(chronicle(SENT("2") SENT("3") SENT("4") SENT("6"))),
                        "fault: record 3: delivered 2.xml: number 2 overtakes 1\n"
                        "fault: record 9: delivered 6.xml: number 6 overtakes 5\n");
}

static void a_second_delivery_is_caught(void **state)
{
    (void)state;
    assert_verdict(SENT("1") "delivered 1", "delivered or settled already");
    assert_verdict(SENT("1") "delivered 1 out_of_order", "delivered or settled already");
    assert_verdict(SENT("1") SENT("1b"), "number 1 comes again or too late");
    assert_verdict(SENT("1") SENT("1"), "number 1 comes again or too late");
    assert_verdict("received 1; received 1", "its entry id is in use");
}

static void a_delivery_must_be_what_was_received(void **state)
{
    (void)state;
    assert_verdict("delivered 1", "it was never received");
    assert_verdict("received 1; delivered 1 sha256=00", "other bytes");
    assert_verdict("received 1; delivered 1 file=other.xml", "another name");
    assert_verdict("received 2; delivered 2 seq=1", "another lane or number");
    assert_verdict("received a:1; delivered a:1 lane=b", "another lane or number");
    assert_verdict("received 1; delivered 1 seq=one", "no valid position");
}

static void a_lane_starts_at_first(void **state)
{
    (void)state;
    assert_sound(SENT("0") SENT("1"));
    assert_verdict(SENT("1") SENT("0"), "number 0 comes again or too late");
    assert_sound("config first=100;" SENT("100"));
    assert_verdict("config first=100;" SENT("101"), "number 101 overtakes 100");
    assert_verdict("config first=100;" SENT("0"), "lies below the first");
    assert_verdict("config first=2; config first=5;" SENT("2"), "lies below the first");
    assert_sound("received 1; config first=5; delivered 1");
    assert_sound("config first=5; received 1; confirmed 1 user=ann; delivered 1 user=ann");
    assert_verdict("received 6; config first=5; delivered 6", "overtakes 5");
    assert_sound("config first=lowest;" SENT("57") SENT("58"));
    assert_verdict("config first=lowest;" SENT("57") SENT("59"), "overtakes 58");
}

static void each_period_starts_anew(void **state)
{
    (void)state;
    assert_sound(SENT("0101.1") SENT("0101.2") SENT("0103.1"));
    assert_verdict(SENT("0101.1") SENT("0102.2"), "number 2 of 0102 overtakes 1 of 0102");
    assert_verdict(SENT("0102.1") SENT("0101.1"), "too late");
    assert_sound(SENT("0101.1") "skipped 0102.1 user=ann;" SENT("0102.2"));
}

static void a_wrap_goes_on_in_the_next_cycle(void **state)
{
    (void)state;
    assert_sound("config first=9 wrap=9;" SENT("9") SENT("2/1"));
    assert_sound("config first=9 wrap=9 wrap_to=0;" SENT("9") SENT("2/0"));
    assert_verdict("config first=9 wrap=9 wrap_to=0;" SENT("9") SENT("2/1"), "overtakes 0");
    assert_verdict("config wrap=9;" SENT("2/1"), "overtakes 1 of another cycle");
    assert_verdict("config first=8 wrap=9;" SENT("8") SENT("2/1"), "overtakes 9 of another cycle");
}

static void ignored_gaps_only_have_to_ascend(void **state)
{
    (void)state;
    assert_sound("config gaps=ignore;" SENT("20261231093000000001") SENT("20261231093000000900"));
    assert_verdict("config gaps=ignore;" SENT("70") SENT("60"), "too late");
}

static void the_rules_in_force_decide(void **state)
{
    (void)state;
    assert_sound(SENT("1") "config gaps=ignore;" SENT("5") "config;" SENT("6"));
    assert_verdict("config gaps=ignore;" SENT("5") "config;" SENT("7"), "overtakes 6");
    json_t *records = chronicle(SENT("1"));
    json_array_remove(records, 0);
    assert_contains(judge(records), "no config record");
}

static void a_skip_takes_up_exactly_its_range(void **state)
{
    (void)state;
    assert_verdict(SENT("1") "skipped 2-4 user=ann;" SENT("5"), "in order, 1 skip");
    assert_verdict(SENT("1") "skipped 2-3 user=ann;" SENT("5"), "overtakes 4");
    assert_verdict(SENT("1") "skipped 3-4 user=ann", "overtakes 2");
    assert_verdict(SENT("1") "skipped 2-1 user=ann", "ends a range");
    assert_verdict(SENT("1") "skip-planned 2 user=ann;" SENT("3"), "overtakes 2");
    assert_verdict("skipped 1", "neither a person nor gaps = skip");
    assert_sound("config gaps=skip; skipped 1;" SENT("2"));
}

static void a_number_is_used_up_only_for_a_cause(void **state)
{
    (void)state;
    assert_sound("received 1; duplicate 1 kind=business; passed 1 reason=duplicate;" SENT("2"));
    assert_sound("received 1; discarded 1 user=ann; passed 1 reason=discarded;" SENT("2"));
    assert_verdict("received 1; passed 1 reason=discarded", "nobody had discarded it");
    assert_verdict("received 1; passed 1 reason=dead", "under on_dead = block");
    assert_verdict("received 1; discarded 1 user=ann; delivered 1", "it had been discarded");
    assert_verdict("received 1; discarded 1", "names no user");
}

static void out_of_order_needs_a_mark_and_a_decision(void **state)
{
    (void)state;
#define LATE "skipped 1 user=ann;" SENT("2") "received 1; dead 1 reason=late;"
    assert_verdict(LATE "requeued 1 user=ann; delivered 1 out_of_order",
                   "2 delivered once each, 1 out of order by decision");
    assert_verdict(LATE "requeued 1 user=ann; delivered 1", "too late");
    assert_lacks(judge(chronicle(LATE "requeued 1 user=ann; duplicate 1 kind=business")),
                 "waiting");
    assert_verdict(LATE "delivered 1 out_of_order", "without anybody's decision");
    assert_verdict("received 2; requeued 2 user=ann; delivered 2 out_of_order",
                   "its lane had not passed it");
}

static void a_passed_dead_letter_may_follow_once_it_is_decided_or_corrected(void **state)
{
    (void)state;
#define PASSED "config on_dead=continue; received 1; dead 1; passed 1 reason=dead;" SENT("2")
    assert_sound(PASSED "confirmed 1 user=ann; delivered 1 out_of_order");
    assert_sound(PASSED "replaced 1 by=1b; received 1b; delivered 1b out_of_order");
    assert_sound(PASSED "received 1b; replaced 1 by=1b user=ann; delivered 1b out_of_order");
    assert_verdict(PASSED "delivered 1 out_of_order", "without anybody's decision");
    assert_verdict(PASSED "received 1b; replaced 1 by=1b; delivered 1 out_of_order",
                   "settled already");
}

static void a_reset_starts_a_later_cycle(void **state)
{
    (void)state;
    assert_sound(SENT("1") "reset 2/5 user=ann;" SENT("2/5"));
    assert_sound(SENT("1") "received 1b; reset 2/1 user=ann; adopted 1b cycle=2 user=ann;"
                           "delivered 1b cycle=2");
    assert_verdict(SENT("1") "reset 1 user=ann", "does not start a later cycle");
    assert_verdict(SENT("1") "reset 2/1", "names no user");
    assert_verdict(SENT("1") SENT("2/1"), "of another cycle");
}

static void a_restated_lane_keeps_its_number(void **state)
{
    (void)state;
    assert_sound(SENT("311225.1") "restated 2/20251231.2;" SENT("2/20251231.2"));
    assert_verdict(SENT("311225.1") "restated 2/20251231.1", "was at another number");
    assert_verdict(SENT("311225.1") "restated 20251231.2", "does not start a later cycle");
}

enum {
    LANES = 3,
    FILES = 12,
};

/* Shuffled arrivals over several lanes, each delivered as soon as it can be. */
static json_t *random_history(uint64_t *seed)
{
    bool came[LANES][FILES + 2] = {0};
    int next[LANES] = {1, 1, 1};
    struct buffer steps = {0};
    for (int left = LANES * FILES; left > 0;) {
        int lane = (int)random_below(seed, LANES);
        int seq = 1 + (int)random_below(seed, FILES);
        if (came[lane][seq])
            continue;
        came[lane][seq] = true;
        left--;
        buffer_format(&steps, "received l%d:%d;", lane, seq);
        while (came[lane][next[lane]])
            buffer_format(&steps, "delivered l%d:%d;", lane, next[lane]++);
    }
    return chronicle(keep(buffer_take(&steps)));
}

static size_t find_delivery(const json_t *records, int lane, int seq)
{
    size_t i = 0;
    while (!text_equal(json_get_text(json_array_get(records, i), "event"), "delivered") ||
           !text_equal(json_get_text(json_array_get(records, i), "file"),
                       format("l%d:%d.xml", lane, seq)))
        assert_true(++i < json_array_size(records));
    return i;
}

static void any_lost_repeated_or_delayed_delivery_is_caught(void **state)
{
    (void)state;
    for (uint64_t round = 1; round <= 60; round++) {
        uint64_t seed = round;
        json_t *records = random_history(&seed);
        assert_contains(judge(records), "sound: 73 records, 36 received, 36 delivered");

        size_t victim = find_delivery(records, (int)random_below(&seed, LANES),
                                      1 + (int)random_below(&seed, FILES - 1));
        if (round % 3 != 0)
            json_array_append(records, json_array_get(records, victim));
        if (round % 3 != 1)
            json_array_remove(records, victim);
        assert_contains(judge(records), "fault: ");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shuffled_arrivals_delivered_in_order_are_sound),
        cmocka_unit_test(a_retry_in_doubt_counts_though_its_file_is_never_delivered),
        cmocka_unit_test(overtaking_is_caught),
        cmocka_unit_test(one_fault_brings_no_others_and_hides_none),
        cmocka_unit_test(a_second_delivery_is_caught),
        cmocka_unit_test(a_delivery_must_be_what_was_received),
        cmocka_unit_test(a_lane_starts_at_first),
        cmocka_unit_test(each_period_starts_anew),
        cmocka_unit_test(a_wrap_goes_on_in_the_next_cycle),
        cmocka_unit_test(ignored_gaps_only_have_to_ascend),
        cmocka_unit_test(the_rules_in_force_decide),
        cmocka_unit_test(a_skip_takes_up_exactly_its_range),
        cmocka_unit_test(a_number_is_used_up_only_for_a_cause),
        cmocka_unit_test(out_of_order_needs_a_mark_and_a_decision),
        cmocka_unit_test(a_passed_dead_letter_may_follow_once_it_is_decided_or_corrected),
        cmocka_unit_test(a_reset_starts_a_later_cycle),
        cmocka_unit_test(a_restated_lane_keeps_its_number),
        cmocka_unit_test(any_lost_repeated_or_delayed_delivery_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
