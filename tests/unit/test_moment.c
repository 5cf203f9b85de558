#include "support/testing.h"

#include "eoio/base/memory.h"
#include "eoio/base/nearest.h"
#include "eoio/base/text.h"
#include "eoio/core/moment.h"

static const int64_t now = 1798708320000; /* 2026-12-31T09:12:00Z */

static const char *understood(const char *typed)
{
    struct error err = {0};
    int64_t time = 0;
    bool ok = moment_parse(typed, now, &time, &err);
    assert_true(ok || err.kind == ERROR_USAGE);
    error_clear(&err);
    return ok ? keep(text_time(time)) : "refused";
}

static void every_spelling_of_a_time_is_understood(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"2026-12-31", "2026-12-31T00:00:00.000Z"},
        {"2024-02-29 23:59", "2024-02-29T23:59:00.000Z"},
        {"2026-12-31t09:12:05z", "2026-12-31T09:12:05.000Z"},
        {"2026-12-31T09:12:05.5+01:30", "2026-12-31T07:42:05.500Z"},
        {"2026-12-31T23:00:00.123456789-02:00", "2027-01-01T01:00:00.123Z"},
        {"90m", "2026-12-31T07:42:00.000Z"},
        {"2 D", "2026-12-29T09:12:00.000Z"},
        {"0", "2026-12-31T09:12:00.000Z"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(understood(cases[i][0]), cases[i][1]);
}

static void what_is_no_time_is_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",
        "2026",
        "2026-02-30",
        "2026-13-01",
        "31.12.2026",
        "-5m",
        "1969-12-31",
        "2026-12-31T24:00",
        "2026-12-31T09:12:00.",
        "2026-12-31T",
        "yesterday",
        "36000d",
        "2026-12-31T09:12+1",
        "99999999999999999999999s",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(understood(cases[i]), "refused");
}

static void any_time_that_is_printed_can_be_typed(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        int64_t time = (int64_t)(random_below(&seed, 4000000000) * 1000 + random_below(&seed, 999));
        const char *printed = keep(text_time(time + 1));
        assert_string_equal(understood(printed), printed);
    }
}

static void the_nearest_word_is_fewest_slips_away(void **state)
{
    (void)state;
    struct nearest nearest = {.typed = "STAUTS"};
    nearest_offer(&nearest, "trust");
    nearest_offer(&nearest, "status");
    nearest_offer(&nearest, "starts");
    assert_string_equal(nearest.word, "status");
    assert_int_equal(nearest.slips, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_time_is_understood),
        cmocka_unit_test(what_is_no_time_is_refused),
        cmocka_unit_test(any_time_that_is_printed_can_be_typed),
        cmocka_unit_test(the_nearest_word_is_fewest_slips_away),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
