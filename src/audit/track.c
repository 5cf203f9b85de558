#include "eoio/audit/track.h"

#include "eoio/base/text.h"
#include "eoio/core/record.h"

#include <stdlib.h>

static bool is_start(const struct order_rules *rules, struct number seq)
{
    if (rules->first_lowest || number_compare(seq, rules->first) == 0)
        return true;
    return number_compare(rules->first, number_of(1)) == 0 &&
           number_compare(seq, number_of(0)) == 0;
}

static bool misplaced(const struct position *found, const struct position *due, const char *how,
                      struct error *err)
{
    char *found_text = position_text(found);
    char *due_text = position_text(due);
    error_set(err, ERROR_INVALID, "number %s %s %s%s", found_text, how, due_text,
              found->cycle == due->cycle ? "" : " of another cycle");
    free(due_text);
    free(found_text);
    return false;
}

bool track_has_passed(const struct track *track, const struct position *position)
{
    return track->started && position_compare(position, &track->next) < 0;
}

struct position track_due(const struct track *track, const struct order_rules *rules,
                          const struct position *offered)
{
    if (rules->gaps == GAPS_IGNORE)
        return *offered;
    bool new_period =
        offered->cycle == track->next.cycle && !text_equal(offered->period, track->next.period);
    if (track->started && !new_period)
        return track->next;
    struct position start = *offered;
    if (rules->wrap && !rules->first_lowest)
        start.cycle = 1;
    if (start.cycle != offered->cycle || !is_start(rules, offered->seq))
        start.seq = rules->first;
    return start;
}

bool track_is_behind(const struct track *track, const struct order_rules *rules,
                     const struct position *position)
{
    struct order_rules counting = *rules;
    counting.gaps = GAPS_WAIT;
    struct position due = track_due(track, &counting, position);
    return track_has_passed(track, position) || position_compare(position, &due) < 0;
}

static bool check_turn(const struct track *track, const struct order_rules *rules,
                       const struct position *from, struct error *err)
{
    if (track_has_passed(track, from))
        return misplaced(from, &track->next, "comes again or too late: the lane was at", err);
    struct position due = track_due(track, rules, from);
    int order = position_compare(from, &due);
    return !order || misplaced(from, &due, order > 0 ? "overtakes" : "lies below the first,", err);
}

bool track_move(struct track *track, const struct order_rules *rules, const struct position *from,
                const struct position *through, struct error *err)
{
    if (position_compare(through, from) < 0)
        return misplaced(through, from, "ends a range that starts at", err);
    bool ok = check_turn(track, rules, from, err);
    if (!track_has_passed(track, through))
        *track = (struct track){true, position_next(rules, through), through->cycle};
    return ok;
}

bool track_reset(struct track *track, const struct position *next, struct error *err)
{
    bool later = !track->started || next->cycle > track->cycle;
    *track = (struct track){true, *next, next->cycle};
    return later || error_set(err, ERROR_INVALID, "the reset does not start a later cycle");
}

void track_restore(struct track *track, const json_t *line)
{
    track->started = record_get_position(line, &track->next) && json_get_flag(line, "started");
    track->cycle = json_get_number(line, "last_cycle");
}

static bool puts_lane(const json_t *record)
{
    const char *event = json_get_text(record, "event");
    return text_equal(event, "reset") || text_equal(event, "target_added") ||
           (text_equal(event, "restated") && !json_get_number(record, "entry"));
}

bool track_is_moved_by(const json_t *record)
{
    const char *event = json_get_text(record, "event");
    return (text_equal(event, "delivered") && !json_get_flag(record, "out_of_order")) ||
           text_equal(event, "passed") || text_equal(event, "skipped") || puts_lane(record);
}

void track_follow(struct track *track, const struct order_rules *rules, const json_t *record)
{
    struct position last;
    if (!record_get_through(record, &last) && !record_get_position(record, &last))
        return;
    if (puts_lane(record))
        *track = (struct track){true, last, last.cycle};
    else if (!track_has_passed(track, &last))
        *track = (struct track){true, position_next(rules, &last), last.cycle};
}
