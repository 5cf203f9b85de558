#include "support/testing.h"

#include "eoio/core/record.h"
#include "eoio/store/journal.h"
#include "eoio/store/queue.h"
#include "eoio/store/receipts.h"

#include <sqlite3.h>
#include <stdio.h>

enum {
    FEW = 100,
    MANY = 20000,
};

/* SQLite's instructions are counted, since time says little on a busy machine. */
static long steps;

static int count_step(void *context)
{
    (void)context;
    steps++;
    return 0;
}

static int watch_connection(sqlite3 *connection)
{
    sqlite3_progress_handler(connection, 1, count_step, NULL);
    return SQLITE_OK;
}

static void remember(struct store *store, int from, int to)
{
    struct error err = {0};
    store_begin(store);
    int64_t scheme = receipts_scheme(store, "the only scheme");
    for (int id = from; id <= to; id++) {
        char key[32];
        snprintf(key, sizeof key, "order %d", id);
        struct entry entry = {
            .id = id, .file = key, .lane = "", .business_key = key, .scheme = scheme};
        entry.position = (struct position){.cycle = 1, .seq = number_of((uint64_t)id)};
        receipts_add(store, &entry, FATE_DELIVERED, NULL, id);
        journal_append(store, record_of_entry("delivered", &entry), id);
        if (id % 10 == 0) {
            entry.business_key = (char *)format("file %d", id);
            receipts_note_orders(store, &entry, &(struct texts){(char *[]){key}, 1}, id);
        }
    }
    assert_ok(store_end(store, &err), &err);
}

/* What a run asks about keys: which schemes there are, a known key, and a new one. */
static long steps_to_look_up(struct store *store)
{
    struct error err = {0};
    struct receipt receipt = {0};
    int64_t scheme = 0;
    steps = 0;
    store_view(store);
    assert_non_null(keep(receipts_next_scheme(store, &scheme)));
    assert_true(
        receipts_find_key(store, &(struct key_search){scheme, .key = "order 50"}, &receipt));
    assert_int_equal(receipt.entry, 50);
    receipt_free(&receipt);
    assert_false(
        receipts_find_key(store, &(struct key_search){scheme, .key = "order 50a"}, &receipt));
    struct entry many = {.lane = "", .business_key = "file 50", .scheme = scheme};
    assert_int_equal(queue_twin(store, &many, true), TWIN_NONE);
    assert_ok(store_end(store, &err), &err);
    return steps;
}

static long steps_to_recall(struct store *store, uint64_t number)
{
    struct error err = {0};
    struct receipt receipt = {0};
    struct entry again = {.file = "renamed", .lane = ""};
    again.position = (struct position){.cycle = 1, .seq = number_of(number)};
    steps = 0;
    store_view(store);
    assert_true(receipts_recall(store, &again, &receipt));
    assert_int_equal(receipt.entry, number);
    receipt_free(&receipt);
    assert_ok(store_end(store, &err), &err);
    return steps;
}

static void looking_up_a_key_takes_no_more_steps_in_a_long_history(void **state)
{
    (void)state;
    struct error err = {0};
    bool created = false;
    sqlite3_auto_extension((void (*)(void))watch_connection);
    struct store *store =
        store_create(location_of(format("%s/state", scratch())), "J", &world_real, &created, &err);
    assert_ok(store, &err);
    remember(store, 1, FEW);
    long at_first = steps_to_look_up(store);
    remember(store, FEW + 1, MANY);
    assert_in_range(steps_to_look_up(store), 1, at_first);
    static const uint64_t numbers[] = {1, 2, 777, MANY / 2, MANY};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        assert_in_range(steps_to_recall(store, numbers[i]), 1, MANY / 10);
    store_close(store);
    sqlite3_reset_auto_extension();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(looking_up_a_key_takes_no_more_steps_in_a_long_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
