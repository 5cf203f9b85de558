#include "eoio/ledger/sequencer.h"

#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/ledger/barrier.h"
#include "eoio/store/archive.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"

#include <stdlib.h>

/* Asks the lane's own logic again for each entry, as if those before it had been delivered. */
static size_t count_sendable(const struct order_rules *rules, struct lane_view view,
                             const struct entries *front)
{
    struct lane lane = *view.lane;
    view.lane = &lane;
    view.planned = NULL;
    size_t count = 0;
    for (; count < front->count; count++) {
        view.head = &front->items[count];
        if (lane_next(rules, &view).action != LANE_SEND)
            break;
        if (view.head->out_of_order && !view.head->resent)
            return count ? count : 1;
        lane_pass(rules, &lane, &view.head->position);
    }
    return count;
}

static void judge(const struct order_rules *rules, struct store *store, int64_t now,
                  struct outlook *outlook)
{
    const struct entry *head = outlook->front.count ? outlook->front.items : NULL;
    struct lane_view view = {
        .lane = &outlook->lane,
        .head = head,
        .now = now,
        .job_held = mark_number(store, MARK_HELD) != 0,
        .oldest = outlook->oldest,
        .drained_id = mark_number(store, MARK_DRAINED_ID),
        .drained_at = mark_number(store, MARK_DRAINED_AT),
        .barrier = outlook->barrier.name ? &outlook->barrier.position : NULL,
        .planned = outlook->skip.reason ? &outlook->skip.through : NULL,
    };
    barrier_clear(store, outlook, &view);
    outlook->step = lane_next(rules, &view);
    outlook->sendable = count_sendable(rules, view, &outlook->front);
}

void sequencer_look_at(const struct order_rules *rules, struct store *store,
                       const char *const *lanes, size_t count, int64_t now, size_t limit,
                       struct outlook *outlooks)
{
    if (!count)
        return;
    struct lane_facts *facts = memory_new(count, sizeof *facts);
    struct entries *fronts = memory_new(count, sizeof *fronts);
    lanes_look(store, lanes, count, limit, facts, fronts);
    for (size_t i = 0; i < count; i++) {
        struct outlook *outlook = &outlooks[i];
        *outlook = (struct outlook){facts[i].lane, fronts[i], .oldest = facts[i].oldest,
                                    .barrier = facts[i].barrier};
        const struct entry *head = outlook->front.items;
        if (facts[i].has_prepared && !(head && head->state == ENTRY_PREPARED)) {
            entries_free(&outlook->front);
            outlook->front = queue_prepared(store, lanes[i], 1);
            head = outlook->front.items;
        }
        if (head && head->out_of_order && head->state != ENTRY_PREPARED) {
            archive_yield_to_trigger(store, &outlook->front);
            head = outlook->front.items;
        }
        outlook->expected = lane_expected(rules, &outlook->lane, head ? &head->position : NULL);
        if (facts[i].has_skips)
            lanes_find_skip(store, lanes[i], &outlook->expected, &outlook->skip);
        barrier_find(rules, store, outlook);
        judge(rules, store, now, outlook);
    }
    free(fronts);
    free(facts);
}

void sequencer_look(const struct order_rules *rules, struct store *store, const char *lane,
                    int64_t now, size_t limit, struct outlook *outlook)
{
    sequencer_look_at(rules, store, &lane, 1, now, limit, outlook);
}

static void skip(struct ledger *ledger, const struct outlook *outlook)
{
    char *wait = text_duration(ledger->rules->skip_after);
    char *timed = text_format("missing for more than %s", wait);
    struct decider decider = {outlook->skip.user,
                              outlook->skip.reason ? outlook->skip.reason : timed};
    ledger_skip(ledger, outlook->lane.name, &outlook->step.from, &outlook->step.through, &decider);
    free(timed);
    free(wait);
}

/* Returns whether there was any to do. */
static bool keep_books(struct ledger *ledger, struct outlook *outlook)
{
    struct entry *head = outlook->front.items;
    switch (outlook->step.action) {
    case LANE_RECORD:
        ledger_record_arrival(ledger, head);
        return true;
    case LANE_PASS:
        ledger_pass(ledger, head);
        return true;
    case LANE_PARK:
        head->parked = true;
        queue_save(ledger->store, head);
        return true;
    case LANE_LATE:
        ledger_kill(ledger, head, DEAD_LATE, "its lane has passed this number");
        return true;
    case LANE_SKIP:
        skip(ledger, outlook);
        return true;
    default:
        return false;
    }
}

void sequencer_advance(struct ledger *ledger, struct outlook *outlook)
{
    while (!store_failed(ledger->store) && keep_books(ledger, outlook)) {
        struct outlook before = *outlook;
        sequencer_look(ledger->rules, ledger->store, before.lane.name, ledger->now, 1, outlook);
        outlook_free(&before);
    }
}

void sequencer_settle(struct ledger *ledger, const char *lane)
{
    struct outlook outlook;
    sequencer_look(ledger->rules, ledger->store, lane, ledger->now, 1, &outlook);
    sequencer_advance(ledger, &outlook);
    outlook_free(&outlook);
}

void sequencer_begin_cycle(struct ledger *ledger, struct lane *lane, struct position next,
                           const char *event, const struct decider *decider)
{
    next.cycle = lane_expected(ledger->rules, lane, NULL).cycle;
    if (lane->has_highest && lane->highest.cycle > next.cycle)
        next.cycle = lane->highest.cycle;
    next.cycle++;
    lane->started = true;
    lane->has_highest = false;
    lane->next = next;
    lanes_save(ledger->store, lane);
    json_t *record = record_new(event);
    record_put_place(record, lane->name, &next);
    ledger_record(ledger, record, decider);
    /* What was planned in the old cycle has no meaning in the new one. */
    lanes_forget_skips(ledger->store, lane->name, &(struct position){.cycle = INT32_MAX});
}

void outlook_free(struct outlook *outlook)
{
    free(outlook->lane.name);
    entries_free(&outlook->front);
    staging_note_free(&outlook->barrier);
    free(outlook->skip.user);
    free(outlook->skip.reason);
    *outlook = (struct outlook){0};
}
