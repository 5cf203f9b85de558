#include "eoio/operate/lane_status.h"

#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/core/schedule.h"
#include "eoio/ledger/barrier.h"
#include "eoio/ledger/refusal.h"
#include "eoio/ledger/retired.h"
#include "eoio/operate/decision.h"
#include "eoio/operate/premise.h"
#include "eoio/store/queue.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    LANES_AT_ONCE = 512,
    MOST_RUNS = 7,
    MOST_ENTRIES = 200,
};

/* From the best to the worst. */
static const struct lane_state {
    const char *name;
    enum standing standing;
} states[] = {
    {"idle", STANDING_CLEAR},           {"sending", STANDING_CLEAR},
    {"ready", STANDING_CLEAR},          {"closed", STANDING_WAITS},
    {"hold", STANDING_WAITS},           {"upload", STANDING_WAITS},
    {"retry", STANDING_WAITS},          {"gap", STANDING_WAITS},
    {"refused", STANDING_NEEDS_PERSON}, {"dead", STANDING_NEEDS_PERSON},
};

struct reading {
    const struct settings *view;
    struct store *store;
    int64_t now;
    const json_t *troubles;
};

static const struct lane_state *state_of(const json_t *lane)
{
    const struct lane_state *state = states + COUNT_OF(states) - 1;
    while (state > states && !text_equal(state->name, json_get_text(lane, "state")))
        state--;
    return state;
}

static int weight_of(const json_t *lane)
{
    return (int)(status_standing(lane) * COUNT_OF(states)) + (int)(state_of(lane) - states);
}

void lane_status_sort(json_t *lanes)
{
    status_sort_by(lanes, weight_of);
}

/* No target's name has a slash. The caller frees it. */
static char *key_of(const char *target, const char *lane)
{
    char *name = text_utf8(lane);
    char *key = text_format("%s/%s", target ? target : "", name);
    free(name);
    return key;
}

void lane_status_note(json_t *troubles, const struct finding *finding)
{
    if (!finding->lane)
        return;
    char *key = key_of(finding->target, finding->lane);
    if (finding->standing > status_standing(json_object_get(troubles, key))) {
        json_t *trouble = memory_must(json_object());
        json_put_text(trouble, "standing", status_standing_name(finding->standing));
        status_put_trouble(trouble, finding);
        json_object_set_new(troubles, key, trouble);
    }
    free(key);
}

/* The worse of the target's own and that which all targets share, or NULL. */
static json_t *trouble_of(const struct reading *reading, const char *lane)
{
    char *own_key = key_of(selection_shown_name(reading->view), lane);
    char *shared_key = key_of(NULL, lane);
    json_t *own = json_object_get(reading->troubles, own_key);
    json_t *shared = json_object_get(reading->troubles, shared_key);
    free(shared_key);
    free(own_key);
    return status_standing(shared) > status_standing(own) ? shared : own;
}

static const char *state_name(const struct reading *reading, const struct outlook *outlook)
{
    enum lane_action action = outlook->step.action;
    bool needs_target = action == LANE_SEND || action == LANE_RESOLVE || action == LANE_WAIT_RETRY;
    if (needs_target && refusal_since(reading->store))
        return "refused";
    if (action == LANE_SEND &&
        schedule_opens(reading->view->target.hours, reading->now) > reading->now)
        return "closed";
    if (action == LANE_SEND && outlook->front.items->fault == FAULT_KEY)
        return "retry";
    switch (action) {
    case LANE_IDLE:
        return "idle";
    case LANE_RESOLVE:
        return "sending";
    case LANE_WAIT_GAP:
        return "gap";
    case LANE_WAIT_RETRY:
        return "retry";
    case LANE_WAIT_DEAD:
        return "dead";
    case LANE_WAIT_HOLD:
        return "hold";
    case LANE_WAIT_UPLOAD:
        return "upload";
    default:
        return "ready";
    }
}

static json_t *describe(const struct reading *reading, const struct outlook *outlook, int64_t depth)
{
    json_t *lane = memory_must(json_object());
    json_put_text(lane, "target", selection_shown_name(reading->view));
    json_put_text(lane, "lane", outlook->lane.name);
    json_put_text(lane, "next", number_text(outlook->expected.seq).digits);
    json_put_text(lane, "period", *outlook->expected.period ? outlook->expected.period : NULL);
    json_put_number(lane, "cycle", outlook->expected.cycle);
    json_put_number(lane, "entries", depth);
    json_put_flag(lane, "held", outlook->lane.held != 0);
    json_put_text(lane, "state", state_name(reading, outlook));
    enum standing standing = state_of(lane)->standing;
    if (standing != STANDING_CLEAR && depth)
        json_put_time(lane, "since", outlook->oldest);
    json_t *trouble = trouble_of(reading, outlook->lane.name);
    if (trouble)
        json_object_update(lane, trouble);
    json_put_text(lane, "standing", status_standing_name(MAX(standing, status_standing(trouble))));
    return lane;
}

static json_t *describe_all(const struct reading *reading, const struct texts *names)
{
    json_t *lanes = memory_must(json_array());
    for (size_t done = 0; done < names->count; done += LANES_AT_ONCE) {
        const char *const *some = (const char *const *)names->items + done;
        size_t count = MIN(names->count - done, LANES_AT_ONCE);
        struct outlook *outlooks = memory_new(count, sizeof *outlooks);
        int64_t depths[LANES_AT_ONCE];
        sequencer_look_at(&reading->view->order, reading->store, some, count, reading->now, 1,
                          outlooks);
        queue_lane_depths(reading->store, some, count, depths);
        for (size_t i = 0; i < count; i++) {
            json_array_append_new(lanes, describe(reading, &outlooks[i], depths[i]));
            outlook_free(&outlooks[i]);
        }
        free(outlooks);
    }
    return lanes;
}

struct strip {
    const struct order_rules *rules;
    json_t *runs;
    struct position next; /* What would continue the last run. */
};

static const char *kind_of(const struct entry *entry)
{
    if (entry->state == ENTRY_DEAD)
        return "dead";
    if (entry->resent)
        return "resend";
    return entry->state == ENTRY_PREPARED ? "sending" : "queued";
}

static json_t *start_run(struct strip *strip, const char *kind, const struct position *from)
{
    json_t *run = memory_must(json_object());
    json_put_text(run, "kind", kind);
    json_put_text(run, "from", number_text(from->seq).digits);
    json_array_append_new(strip->runs, run);
    return run;
}

static void add_gap_before(struct strip *strip, const struct position *position)
{
    struct position from = strip->next;
    if (!text_equal(from.period, position->period)) {
        from = *position;
        if (!strip->rules->first_lowest)
            from.seq = strip->rules->first;
    }
    if (strip->rules->gaps == GAPS_IGNORE || position_compare(&from, position) >= 0)
        return;
    json_put_text(start_run(strip, "missing", &from), "through",
                  number_text(position_previous(strip->rules, position).seq).digits);
}

static void add_entry(struct strip *strip, const struct entry *entry)
{
    add_gap_before(strip, &entry->position);
    json_t *run = json_array_get(strip->runs, json_array_size(strip->runs) - 1);
    if (!text_equal(json_get_text(run, "kind"), kind_of(entry)) ||
        !text_equal(strip->next.period, entry->position.period))
        run = start_run(strip, kind_of(entry), &entry->position);
    json_put_text(run, "through", number_text(entry->position.seq).digits);
    struct position after = position_next(strip->rules, &entry->position);
    if (position_compare(&after, &strip->next) > 0)
        strip->next = after;
}

static json_t *read_strip(const struct reading *reading, const struct outlook *outlook,
                          int64_t depth)
{
    struct strip strip = {&reading->view->order, memory_must(json_array()), outlook->expected};
    struct entries front = queue_front(reading->store, outlook->lane.name, MOST_ENTRIES);
    size_t drawn = 0;
    while (drawn < front.count && json_array_size(strip.runs) < MOST_RUNS)
        add_entry(&strip, &front.items[drawn++]);
    entries_free(&front);

    json_int_t more = depth - (int64_t)drawn;
    if (more > 0)
        json_array_append_new(strip.runs, json_pack("{sssI}", "kind", "more", "count", more));
    return strip.runs;
}

static json_t *describe_at_hand(const struct order_rules *rules, const struct outlook *outlook)
{
    struct position last;
    json_t *at_hand = memory_must(json_object());
    json_put_text(at_hand, "file", outlook->barrier.name);
    json_put_text(at_hand, "detail", outlook->barrier.detail);
    json_put_flag(at_hand, "letter", outlook->barrier_kind == BARRIER_LETTER);
    if (!outlook->barrier_unplaced)
        json_put_text(at_hand, "seq", number_text(outlook->barrier.position.seq).digits);
    if (barrier_cuts_gap(rules, outlook, &last))
        json_put_text(at_hand, "after", number_text(last.seq).digits);
    return at_hand;
}

/* What it takes to draw a lane, and to decide on it. */
static void add_details(const struct reading *reading, json_t *lane)
{
    struct outlook outlook = {0};
    char *name = lane_name_meant(reading->store, json_get_text(lane, "lane"));
    sequencer_look(&reading->view->order, reading->store, name, reading->now, 1, &outlook);
    json_object_set_new(lane, "strip",
                        read_strip(reading, &outlook, json_get_number(lane, "entries")));
    json_object_set_new(lane, "versions",
                        json_pack("{ssss}", "gap", premise_of_gap(&outlook).text, "hold",
                                  premise_of_hold(&outlook.lane).text));
    if (barrier_is_in_gap(&outlook))
        json_object_set_new(lane, "at_hand", describe_at_hand(&reading->view->order, &outlook));
    outlook_free(&outlook);
    free(name);
}

static bool is_sought(const struct status_cut *cut, const char *name)
{
    char *shown = text_utf8(name);
    char *part = cut->lane_part ? pattern_fold(cut->lane_part) : NULL;
    bool sought = !part || strstr(shown, part);
    free(part);
    free(shown);
    return sought;
}

/* Leaves in `names` those that may be among the worst, so that idle lanes cost no look. Returns how
 * many were sought. */
static size_t narrow(const struct reading *reading, const struct status_cut *cut,
                     struct texts *names)
{
    struct texts active = lanes_active(reading->store);
    struct table is_active = {0};
    struct texts kept = {0};
    size_t sought = 0;
    size_t idle = 0;
    for (size_t i = 0; i < active.count; i++)
        table_put(&is_active, active.items[i], &active);
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        if (!is_sought(cut, name))
            continue;
        sought++;
        if (cut->lanes &&
            (table_get(&is_active, name) || trouble_of(reading, name) || idle++ < cut->lanes))
            texts_add(&kept, name);
    }
    table_free(&is_active, NULL);
    texts_free(&active);
    texts_free(names);
    *names = kept;
    return sought;
}

int64_t lane_status_add(json_t *lanes, const struct settings *view, struct store *store,
                        int64_t now, const struct status_cut *cut, const json_t *troubles)
{
    struct reading reading = {view, store, now, troubles};
    struct texts names = retired_lanes_in_use(store);
    size_t count = cut ? narrow(&reading, cut, &names) : names.count;
    json_t *own = describe_all(&reading, &names);
    if (cut)
        lane_status_sort(own);
    for (size_t i = 0; i < json_array_size(own) && (!cut || i < cut->lanes); i++) {
        if (cut)
            add_details(&reading, json_array_get(own, i));
        json_array_append(lanes, json_array_get(own, i));
    }
    json_decref(own);
    texts_free(&names);
    return (int64_t)count;
}
