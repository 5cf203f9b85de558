#include "eoio/operate/decide.h"

#include "eoio/base/buffer.h"
#include "eoio/core/period.h"
#include "eoio/core/record.h"
#include "eoio/ledger/barrier.h"
#include "eoio/ledger/restate.h"
#include "eoio/ledger/sequencer.h"
#include "eoio/ledger/targets.h"
#include "eoio/operate/decision.h"
#include "eoio/store/queue.h"

#include <stdlib.h>
#include <string.h>

/* As decision_find_lane(), for a decision that names a position. */
static bool find_placed_lane(struct decision *decision, const char *typed, struct lane *lane,
                             struct error *err)
{
    const struct settings *job = decision->ledger.job;
    return decision_find_lane(decision, typed, lane, err) &&
           (!restate_is_due(job->pattern, lane) ||
            error_set(err, ERROR_USAGE,
                      "%s: the layout of {period} is not in force yet. Run the job once, or "
                      "restart eoio watch, and then repeat this",
                      job->path));
}

static bool check_fit(const struct order_rules *rules, struct number seq, struct error *err)
{
    return position_fits(rules, seq) ||
           error_set(err, ERROR_USAGE, "%s is outside the wrap", number_text(seq).digits);
}

struct period_search {
    const struct pattern *pattern;
    const char *period;
    bool found;
};

static bool compare_entry(void *context, const struct entry *entry)
{
    struct period_search *search = context;
    search->found |= text_equal(entry->position.period, search->period);
    return !search->found;
}

static void compare_note(void *context, struct staging_note *note)
{
    struct period_search *search = context;
    struct error misfit = {0};
    struct position position;
    char *lane = NULL;
    search->found |= pattern_match(search->pattern, note->name, &lane, &position, &misfit) &&
                     text_equal(position.period, search->period);
    error_clear(&misfit);
    free(lane);
}

/* A period that would be held back in a name is believed only if a waiting file has it. */
static bool is_credible(const struct ledger *ledger, const struct lane *lane, const char *period)
{
    struct period_search search = {.pattern = ledger->job->pattern, .period = period};
    if (text_equal(period, lane->next.period) ||
        !period_judge(pattern_layout(search.pattern), period, lane->next.period, ledger->now,
                      ledger->now)
             .fault)
        return true;
    queue_each(ledger->store, lane->name, compare_entry, &search);
    staging_each(ledger->store, compare_note, &search);
    return search.found;
}

/* It may be typed as names have it, or as eoio shows it. NULL leaves the position's own. */
static bool read_period(const struct ledger *ledger, const struct lane *lane, const char *typed,
                        struct position *position, struct error *err)
{
    const struct pattern *pattern = ledger->job->pattern;
    if (!typed)
        return true;
    char *text = pattern_fold(typed);
    bool ok = *text && period_read_either(pattern_layout(pattern), text, position->period) &&
              is_credible(ledger, lane, position->period);
    free(text);
    return ok || error_set(err, ERROR_USAGE,
                           "'%s' is not a period up to today as this lane's names have them%s%s",
                           typed, *lane->next.period ? "; it stands in " : "", lane->next.period);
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

static bool place_skip(struct ledger *ledger, const struct outlook *outlook, const char *period,
                       struct number from, struct number through, struct skip *skip,
                       struct error *err)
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
    if (!read_period(ledger, &outlook->lane, period, &skip->from, err))
        return false;
    if (rules->wrap)
        skip->from.cycle = position_cycle(rules, expected, from);
    skip->through = ahead_of(rules, &skip->from, through);
    if (position_compare(&skip->through, expected) < 0) {
        char *next = position_text(expected);
        error_set(err, ERROR_FAILED, "the lane has passed that: its next number is %s", next);
        free(next);
        return false;
    }
    if (position_compare(&skip->from, expected) < 0)
        skip->from = *expected;
    return has_missing(ledger, outlook->lane.name, skip) ||
           error_set(err, ERROR_FAILED,
                     "that is stored, not missing. To drop a dead letter, use eoio dlq discard");
}

static void plan_skip(struct decision *decision, const struct outlook *outlook, struct skip *skip)
{
    struct ledger *ledger = &decision->ledger;
    skip->user = (char *)decision->decider->user;
    skip->reason = (char *)decision->decider->reason;
    if (barrier_is_in_gap(outlook) && outlook->barrier_kind != BARRIER_LETTER &&
        position_compare(&outlook->barrier.position, &skip->through) <= 0)
        log_say(ledger->log, LOG_WARNING, "%s may be what is skipped, and would then be late: %s",
                outlook->barrier.name, outlook->barrier.detail);
    lanes_plan_skip(ledger->store, outlook->lane.name, skip);
    const struct entry *head = outlook->front.items;
    bool at_once = position_compare(&skip->from, &outlook->expected) == 0 &&
                   (!head || position_compare(&head->position, &skip->through) > 0);
    if (!at_once) {
        json_t *record = record_new("skip-planned");
        record_put_place(record, outlook->lane.name, &skip->from);
        record_put_through(record, &skip->through);
        ledger_record(ledger, record, decision->decider);
    }
    lanes_save(ledger->store, &outlook->lane);
    sequencer_settle(ledger, outlook->lane.name);
}

bool decide_skip(const struct desk *desk, const char *lane, struct number from,
                 struct number through, struct error *err)
{
    return decide_skip_in(desk, lane, NULL, from, through, err);
}

static bool look_at_lane(struct decision *decision, const char *typed, struct outlook *outlook,
                         struct error *err)
{
    struct lane found;
    bool ok = find_placed_lane(decision, typed, &found, err);
    if (ok) {
        sequencer_look(&decision->rules, decision->ledger.store, found.name, decision->ledger.now,
                       1, outlook);
        sequencer_advance(&decision->ledger, outlook);
    }
    free(found.name);
    return ok;
}

/* Otherwise one number would name a different file for each. */
static bool check_one_period(struct decision *decision, const char *lane, struct error *err)
{
    char *period = NULL;
    bool ok = true;
    while (ok && decision_next_target(decision)) {
        struct outlook outlook = {0};
        ok = look_at_lane(decision, lane, &outlook, err);
        const char *own = outlook.expected.period;
        if (ok && *own && period && !text_equal(own, period))
            ok = error_set(err, ERROR_USAGE,
                           "the targets stand in different periods, %s and %s: add --period or "
                           "--target",
                           period, own);
        if (*own)
            text_replace(&period, own);
        outlook_free(&outlook);
    }
    free(period);
    return ok;
}

static bool skip_here(struct decision *decision, const char *lane, const char *period,
                      struct number from, struct number through, struct error *err)
{
    struct outlook outlook = {0};
    struct skip skip = {0};
    bool ok = look_at_lane(decision, lane, &outlook, err) &&
              check_fit(&decision->rules, from, err) && check_fit(&decision->rules, through, err) &&
              place_skip(&decision->ledger, &outlook, period, from, through, &skip, err);
    if (ok)
        plan_skip(decision, &outlook, &skip);
    outlook_free(&outlook);
    return ok;
}

static bool refuse_skip(const struct texts *causes, struct error *err)
{
    struct buffer all = {0};
    for (size_t i = 0; i < causes->count; i++)
        buffer_format(&all, "%s%s", i ? "; " : "", causes->items[i]);
    error_set(err, ERROR_FAILED, "%s", causes->count ? all.data : "no target takes part");
    buffer_free(&all);
    return false;
}

bool decide_skip_in(const struct desk *desk, const char *lane, const char *period,
                    struct number from, struct number through, struct error *err)
{
    struct decision decision;
    struct texts causes = {0};
    bool skipped = false;
    bool ok = decision_begin(&decision, desk) &&
              (period || !desk->job->next || check_one_period(&decision, lane, err));
    while (ok && decision_next_target(&decision)) {
        bool here = skip_here(&decision, lane, period, from, through, err);
        skipped |= here;
        ok = here || err->kind == ERROR_FAILED;
        if (ok && !here) {
            decision_blame_target(&decision, err);
            texts_add(&causes, err->text);
            error_clear(err);
        }
    }
    ok = decision_end(&decision, ok && (skipped || refuse_skip(&causes, err)), err);
    for (size_t i = 0; ok && i < causes.count; i++)
        log_say(desk->log, LOG_INFO, "nothing is skipped for %s", causes.items[i]);
    texts_free(&causes);
    return ok;
}

static bool reset_here(struct decision *decision, const struct reset *request,
                       struct position *next, struct error *err)
{
    struct lane found;
    bool ok = find_placed_lane(decision, request->lane, &found, err) &&
              check_fit(&decision->rules, request->next, err);
    bool further = found.has_highest && position_compare(&found.highest, &found.next) > 0;
    struct position own = further ? found.highest : found.next;
    own.seq = request->next;
    ok = ok && read_period(&decision->ledger, &found, request->period, &own, err) &&
         (reset_lane(decision, &found, own, request, err) || decision_blame_target(decision, err));
    if (decision->turn == decision->selection.job || decision->selection.only)
        *next = own;
    free(found.name);
    return ok;
}

bool decide_reset(const struct desk *desk, const struct reset *request, struct position *next,
                  struct error *err)
{
    struct decision decision;
    bool ok = true;
    decision_begin(&decision, desk);
    while (ok && decision_next_target(&decision))
        ok = reset_here(&decision, request, next, err);
    return decision_end(&decision, ok, err);
}

bool decide_forget_target(const struct desk *desk, const char *name, int64_t *discarded,
                          struct error *err)
{
    struct decision decision;
    decision_begin(&decision, desk);
    bool ok = targets_forget(&decision.ledger, name, &desk->decider, discarded, err);
    return decision_end(&decision, ok, err);
}
