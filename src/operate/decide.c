#include "eoio/operate/decide.h"

#include "eoio/core/record.h"
#include "eoio/flow/sequencer.h"
#include "eoio/operate/lane_name.h"
#include "eoio/operate/sitting.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Loads the lane that a person means. Free its name either way. */
static bool find_lane(struct ledger *ledger, const char *typed, struct lane *lane,
                      struct error *err)
{
    bool has_lanes = pattern_has_lanes(ledger->job->pattern);
    char *name = lane_name_meant(ledger->store, typed ? typed : "");
    bool known = lanes_load(ledger->store, name, lane);
    free(name);
    if (has_lanes && !*lane->name)
        return error_set(err, ERROR_USAGE, "this job has lanes: name one with --lane");
    if (!has_lanes && *lane->name)
        return error_set(err, ERROR_USAGE, "this job's pattern has no {lane}");
    return known || !has_lanes ||
           error_set(err, ERROR_NOT_FOUND, "no file of a lane %s has been received", lane->name);
}

static bool check_fit(const struct order_rules *rules, struct number seq, struct error *err)
{
    return position_fits(rules, seq) ||
           error_set(err, ERROR_USAGE, "%s is outside the wrap", number_text(seq).digits);
}

/* Numbers are meant from the lane's place onwards; under a wrap, that may be in the next cycle. */
static struct position ahead_of(const struct order_rules *rules, const struct position *from,
                                struct number seq)
{
    struct position position = *from;
    position.seq = seq;
    if (rules->wrap && number_compare(seq, from->seq) < 0)
        position.cycle++;
    return position;
}

static bool has_missing(struct ledger *ledger, const char *lane, const struct skip *skip)
{
    for (struct position at = skip->from; position_compare(&at, &skip->through) <= 0;
         at = position_next(ledger->rules, &at)) {
        struct entries stored = queue_at(ledger->store, lane, &at);
        bool missing = !stored.count;
        entries_free(&stored);
        if (missing)
            return true;
    }
    return false;
}

static bool place_skip(struct ledger *ledger, const struct outlook *outlook, struct number from,
                       struct number through, struct skip *skip, struct error *err)
{
    const struct order_rules *rules = ledger->rules;
    const struct position *expected = &outlook->expected;
    if (rules->gaps == GAPS_IGNORE)
        return error_set(err, ERROR_FAILED, "under gaps = ignore no number is waited for");
    bool unplaced = rules->first_lowest || pattern_has_periods(ledger->job->pattern);
    if (!outlook->lane.started && !outlook->front.count && unplaced)
        return error_set(err, ERROR_FAILED, "no number is missing: the lane has not begun");
    if (!rules->wrap && number_compare(from, through) > 0)
        return error_set(err, ERROR_USAGE, "the range runs backwards");

    skip->from = *expected;
    skip->from.seq = from;
    if (rules->wrap)
        skip->from.cycle = position_cycle(rules, expected, from);
    skip->through = ahead_of(rules, &skip->from, through);
    if (position_compare(&skip->through, expected) < 0)
        return error_set(err, ERROR_FAILED, "the lane has passed that: its next number is %s",
                         number_text(expected->seq).digits);
    if (position_compare(&skip->from, expected) < 0)
        skip->from = *expected;
    return has_missing(ledger, outlook->lane.name, skip) ||
           error_set(err, ERROR_FAILED,
                     "that is stored, not missing. To drop a dead letter, use eoio dlq discard");
}

static void plan_skip(struct sitting *sitting, const struct outlook *outlook, struct skip *skip)
{
    struct ledger *ledger = &sitting->ledger;
    skip->user = (char *)sitting->decider->user;
    skip->reason = (char *)sitting->decider->reason;
    lanes_plan_skip(ledger->store, outlook->lane.name, skip);
    const struct entry *head = outlook->front.items;
    bool at_once = position_compare(&skip->from, &outlook->expected) == 0 &&
                   (!head || position_compare(&head->position, &skip->through) > 0);
    if (!at_once) {
        json_t *record = record_new("skip-planned");
        record_put_place(record, outlook->lane.name, &skip->from);
        record_put_through(record, &skip->through);
        ledger_record(ledger, record, sitting->decider);
    }
    lanes_save(ledger->store, &outlook->lane);
    sequencer_settle(ledger, outlook->lane.name);
}

bool decide_skip(const struct desk *desk, const char *lane, struct number from,
                 struct number through, struct error *err)
{
    struct sitting sitting;
    struct lane found;
    struct outlook outlook = {0};
    struct skip skip = {0};
    sitting_begin(&sitting, desk);
    bool ok = find_lane(&sitting.ledger, lane, &found, err) &&
              check_fit(&sitting.rules, from, err) && check_fit(&sitting.rules, through, err);
    if (ok)
        sequencer_advance(&sitting.ledger, found.name, 1, &outlook);
    ok = ok && place_skip(&sitting.ledger, &outlook, from, through, &skip, err);
    if (ok)
        plan_skip(&sitting, &outlook, &skip);
    outlook_free(&outlook);
    free(found.name);
    return sitting_end(&sitting, ok, err);
}

static bool is_orphan(const struct entry *letter, const struct lane *lane)
{
    return (letter->reason == DEAD_CONFLICT || letter->reason == DEAD_LATE) &&
           text_equal(letter->lane, lane->name) &&
           strcmp(letter->position.period, lane->next.period) == 0 &&
           number_compare(letter->position.seq, lane->next.seq) >= 0;
}

/* Of two letters with one number, the second stays where it is. */
static bool adopt_letter(struct sitting *sitting, struct lane *lane, struct entry *letter)
{
    struct ledger *ledger = &sitting->ledger;
    letter->position.cycle = lane->next.cycle;
    struct entries twins = queue_at(ledger->store, lane->name, &letter->position);
    bool alone = !twins.count;
    entries_free(&twins);
    if (alone) {
        entry_move(letter, ENTRY_QUEUED, ledger->now);
        text_replace(&letter->error, NULL);
        lane_note(lane, &letter->position);
        queue_save(ledger->store, letter);
        ledger_record(ledger, record_of_entry("adopted", letter), sitting->decider);
    }
    return alone;
}

static void adopt_letters(struct sitting *sitting, struct lane *lane, bool adopt)
{
    struct entries letters = queue_dead(sitting->ledger.store);
    int64_t left = 0;
    for (size_t i = 0; i < letters.count; i++)
        if (is_orphan(&letters.items[i], lane))
            left += !adopt || !adopt_letter(sitting, lane, &letters.items[i]);
    entries_free(&letters);
    if (left && !adopt)
        log_say(sitting->ledger.log, LOG_WARNING,
                "conflict or late letters with such numbers stay in the dead-letter queue (%" PRId64
                "). If they are the new cycle's first files, repeat this with --adopt",
                left);
}

static void begin_cycle(struct sitting *sitting, struct lane *lane, struct number next, bool adopt)
{
    struct ledger *ledger = &sitting->ledger;
    struct position last = lane_expected(ledger->rules, lane, NULL);
    if (lane->has_highest && position_compare(&lane->highest, &last) > 0)
        last = lane->highest;
    lane->started = true;
    lane->has_highest = false;
    lane->next = last;
    lane->next.cycle++;
    lane->next.seq = next;
    json_t *record = record_new("reset");
    record_put_place(record, lane->name, &lane->next);
    ledger_record(ledger, record, sitting->decider);
    /* What was planned in the old cycle has no meaning in the new one. */
    lanes_forget_skips(ledger->store, lane->name, &(struct position){.cycle = INT32_MAX});
    adopt_letters(sitting, lane, adopt);
    lanes_save(ledger->store, lane);
}

bool decide_reset(const struct desk *desk, const char *lane, struct number next, bool adopt,
                  struct error *err)
{
    struct sitting sitting;
    struct lane found;
    sitting_begin(&sitting, desk);
    bool ok = find_lane(&sitting.ledger, lane, &found, err) && check_fit(&sitting.rules, next, err);
    int64_t depth = queue_lane_depth(desk->store, found.name);
    if (ok && depth)
        ok = error_set(err, ERROR_FAILED,
                       "only an empty lane can begin again, and this one still holds %" PRId64
                       ". See eoio status",
                       depth);
    if (ok)
        begin_cycle(&sitting, &found, next, adopt);
    free(found.name);
    return sitting_end(&sitting, ok, err);
}

static void switch_job(struct ledger *ledger, bool held)
{
    if (!held || !mark_number(ledger->store, MARK_HELD))
        mark_set_number(ledger->store, MARK_HELD, held ? ledger->now : 0);
    struct texts lanes = lanes_active(ledger->store);
    for (size_t i = 0; i < lanes.count; i++)
        lanes_set_wake(ledger->store, lanes.items[i], WAKE_NOW);
    texts_free(&lanes);
}

bool decide_hold(const struct desk *desk, const char *lane, bool held, struct error *err)
{
    struct sitting sitting;
    struct lane found = {0};
    sitting_begin(&sitting, desk);
    bool ok = !lane || find_lane(&sitting.ledger, lane, &found, err);
    if (ok && lane) {
        if (!held || !found.held)
            found.held = held ? sitting.ledger.now : 0;
        lanes_save(desk->store, &found);
    } else if (ok) {
        switch_job(&sitting.ledger, held);
    }
    json_t *record = record_new(held ? "held" : "released");
    json_put_text(record, "lane", found.name && *found.name ? found.name : NULL);
    ledger_record(&sitting.ledger, record, &desk->decider);
    if (held)
        mark_raise(desk->store, MARK_GENERATION);
    free(found.name);
    return sitting_end(&sitting, ok, err);
}
