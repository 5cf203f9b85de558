#include "eoio/ledger/barrier.h"

#include "eoio/store/marks.h"
#include "eoio/store/unsorted.h"

#include <sys/param.h>

enum {
    ROUNDS = 3
};

/* Then no barrier matters. */
static bool goes_by_counting(const struct order_rules *rules, const struct outlook *outlook)
{
    struct lane lane = outlook->lane;
    for (size_t i = 0; i < outlook->front.count; i++) {
        const struct position *position = &outlook->front.items[i].position;
        if (!lane.started || position_compare(position, &lane.next) > 0)
            return false;
        lane_pass(rules, &lane, position);
    }
    return true;
}

/* Frees `file`. */
static void offer(struct outlook *outlook, struct unsorted *file)
{
    struct staging_note *barrier = &outlook->barrier;
    if (!barrier->name || position_compare(&file->position, &barrier->position) < 0) {
        staging_note_free(barrier);
        *barrier = (struct staging_note){
            .name = text_copy(file->file),
            .detail = text_copy(file->letter ? "it is a dead letter" : "it is not sorted yet"),
            .position = file->position};
        outlook->barrier_kind = file->letter ? BARRIER_LETTER : BARRIER_UNSORTED;
    }
    unsorted_free(file);
}

static bool find_unplaced(struct store *store, struct outlook *outlook)
{
    struct unsorted file;
    if (!unsorted_find_unplaced(store, outlook->lane.name, &file))
        return false;
    staging_note_free(&outlook->barrier);
    file.position = (struct position){0};
    offer(outlook, &file);
    return true;
}

/* Under a wrap, the nearest one ahead may have a lower number. */
static void find_waiting(const struct order_rules *rules, struct store *store,
                         struct outlook *outlook, struct position from)
{
    const struct lane *lane = &outlook->lane;
    struct unsorted file;
    if (!unsorted_first_waiting(store, lane->name, from, &file) &&
        !(rules->wrap && unsorted_first_waiting(store, lane->name, (struct position){0}, &file)))
        return;
    /* A circle that has not begun has no lowest number. */
    if (lane->started || !rules->wrap)
        lane_place(rules, lane, &file.position);
    if (position_compare(&file.position, &from) >= 0)
        offer(outlook, &file);
    unsorted_free(&file);
}

void barrier_find(const struct order_rules *rules, struct store *store, struct outlook *outlook)
{
    outlook->barrier_unplaced = outlook->barrier.unplaced;
    if (outlook->barrier_unplaced || !mark_number(store, MARK_UNSORTED) ||
        goes_by_counting(rules, outlook))
        return;
    outlook->barrier_unplaced = find_unplaced(store, outlook);
    if (outlook->barrier_unplaced)
        return;
    struct position from = outlook->lane.started ? outlook->lane.next : (struct position){0};
    struct unsorted letter;
    find_waiting(rules, store, outlook, from);
    if (unsorted_first_letter(store, outlook->lane.name, &from, !rules->pass_dead, &letter))
        offer(outlook, &letter);
}

void barrier_clear(struct store *store, const struct outlook *outlook, struct lane_view *view)
{
    if (!outlook->barrier_unplaced || outlook->barrier.kind == STAGED_UNLISTED)
        return;
    view->cleared_id = mark_number(store, MARK_CLEARED_ID);
    view->drained_at = mark_number(store, MARK_CLEARED_AT);
    if (outlook->barrier_kind == BARRIER_STAGED && outlook->barrier.kind == STAGED_NO_ROOM)
        view->cleared_id = MAX(view->cleared_id, mark_number(store, MARK_ALL_READ_ID));
}

static void end_rounds(struct store *store, int64_t all_read)
{
    mark_set_number(store, MARK_ROUND_AT, 0);
    mark_set_number(store, MARK_CLEARED_ID, 0);
    mark_set_number(store, MARK_ALL_READ_ID, all_read);
}

void barrier_note_poll(struct ledger *ledger)
{
    struct store *store = ledger->store;
    if (!pattern_gives_place(ledger->job->pattern) && unsorted_unplaced_since(store) == TIME_NEVER)
        end_rounds(store, mark_number(store, MARK_DRAINED_ID));
}

void barrier_start_anew(struct store *store)
{
    end_rounds(store, 0);
    mark_set_number(store, MARK_CLEARED_AT, 0);
}

void barrier_count_round(struct ledger *ledger)
{
    struct store *store = ledger->store;
    int64_t oldest =
        pattern_gives_place(ledger->job->pattern) ? TIME_NEVER : unsorted_unplaced_since(store);
    int64_t began = mark_number(store, MARK_ROUND_AT);
    if (oldest == TIME_NEVER) {
        end_rounds(store, mark_number(store, MARK_DRAINED_ID));
        return;
    }
    /* A clock that was set back must not stretch a round. */
    bool going = began && began <= ledger->now;
    if (going && oldest <= began)
        return;
    int64_t rounds = going ? (mark_number(store, MARK_ROUNDS) + 1) % ROUNDS : 0;
    if (going && !rounds) {
        mark_set_number(store, MARK_CLEARED_ID, mark_number(store, MARK_ROUND_ID));
        mark_set_number(store, MARK_CLEARED_AT, mark_number(store, MARK_ROUND_POLLED));
    }
    if (!rounds) {
        mark_set_number(store, MARK_ROUND_ID, mark_number(store, MARK_DRAINED_ID));
        mark_set_number(store, MARK_ROUND_POLLED, mark_number(store, MARK_DRAINED_AT));
    }
    mark_set_number(store, MARK_ROUNDS, rounds);
    mark_set_number(store, MARK_ROUND_AT, ledger->now);
}

bool barrier_is_in_gap(const struct outlook *outlook)
{
    return outlook->step.action == LANE_WAIT_GAP && outlook->barrier.name &&
           (outlook->barrier_unplaced ||
            position_compare(&outlook->barrier.position, &outlook->step.through) <= 0);
}

bool barrier_cuts_gap(const struct order_rules *rules, const struct outlook *outlook,
                      struct position *last)
{
    bool cuts = barrier_is_in_gap(outlook) && !outlook->barrier_unplaced &&
                outlook->barrier_kind != BARRIER_LETTER &&
                position_compare(&outlook->barrier.position, &outlook->step.from) > 0;
    *last = cuts ? position_previous(rules, &outlook->barrier.position) : outlook->step.through;
    return cuts;
}
