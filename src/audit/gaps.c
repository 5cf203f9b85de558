#include "eoio/audit/gaps.h"

#include "eoio/audit/track.h"
#include "eoio/audit/trail.h"
#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/base/text.h"
#include "eoio/core/record.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>

struct arrival {
    struct position position;
    int64_t entry;
    int64_t time;
};

struct open_gap {
    LIST_ENTRY(open_gap) link;
    struct gap gap;       /* `until` is when a part of it last came or was skipped. */
    struct table arrived; /* Its positions that have. */
    bool skipped;
    struct buffer missing; /* At the log's end, in words. */
};

struct lane_gaps {
    char *name;
    struct track track;
    struct arrival *heap; /* The files that it has yet to pass, the lowest on top. */
    size_t count;
    size_t made; /* So many it has had room for. */
    LIST_HEAD(, open_gap) open;
    int64_t time; /* Of its last record. It is judged once all records of that time are in. */
};

struct gaps {
    gap_visitor *visit;
    void *context;
    struct order_rules rules;
    struct table lanes;
    struct table moved; /* By entry, where it is now. Cycle 0 is nowhere: it has become late. */
    int64_t time;
};

struct gaps *gaps_new(gap_visitor *visit, void *context)
{
    struct gaps *gaps = memory_new(1, sizeof *gaps);
    *gaps = (struct gaps){.visit = visit, .context = context};
    return gaps;
}

static bool is_below(const struct position *a, const struct position *b)
{
    return position_compare(a, b) < 0;
}

static void push(struct lane_gaps *lane, struct arrival arrival)
{
    if (lane->count == lane->made)
        lane->heap = memory_grow(lane->heap, lane->made++, sizeof *lane->heap);
    size_t at = lane->count++;
    for (; at && is_below(&arrival.position, &lane->heap[(at - 1) / 2].position); at = (at - 1) / 2)
        lane->heap[at] = lane->heap[(at - 1) / 2];
    lane->heap[at] = arrival;
}

static void pop(struct lane_gaps *lane)
{
    struct arrival *heap = lane->heap;
    struct arrival last = heap[--lane->count];
    size_t at = 0;
    for (size_t child = 1; child < lane->count; at = child, child = 2 * child + 1) {
        child +=
            child + 1 < lane->count && is_below(&heap[child + 1].position, &heap[child].position);
        if (!is_below(&heap[child].position, &last.position))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
}

/* NULL if nothing waits. */
static const struct arrival *lowest(const struct gaps *gaps, struct lane_gaps *lane)
{
    for (; lane->count; pop(lane)) {
        const struct arrival *top = lane->heap;
        const struct position *now =
            table_get(&gaps->moved, number_text(number_of((uint64_t)top->entry)).digits);
        if (!track_has_passed(&lane->track, &top->position) &&
            (!now || position_compare(now, &top->position) == 0))
            return top;
    }
    return NULL;
}

/* The numbers between where the lane stands and the next file. */
static bool find_hole(const struct gaps *gaps, const struct lane_gaps *lane,
                      const struct arrival *next, struct gap *hole)
{
    *hole =
        (struct gap){lane->name, .from = track_due(&lane->track, &gaps->rules, &next->position)};
    if (!is_below(&hole->from, &next->position))
        return false;
    hole->through = position_previous(&gaps->rules, &next->position);
    return true;
}

static struct open_gap *gap_at(const struct lane_gaps *lane, const struct position *position)
{
    struct open_gap *open = LIST_FIRST(&lane->open);
    while (open && (is_below(position, &open->gap.from) || is_below(&open->gap.through, position)))
        open = LIST_NEXT(open, link);
    return open;
}

static void judge(const struct gaps *gaps, struct lane_gaps *lane)
{
    const struct arrival *next = lowest(gaps, lane);
    struct gap hole;
    if (!next || !find_hole(gaps, lane, next, &hole) || gap_at(lane, &hole.from))
        return;
    struct open_gap *open = memory_new(1, sizeof *open);
    open->gap = hole;
    open->gap.since = lane->time;
    LIST_INSERT_HEAD(&lane->open, open, link);
}

/* A NULL `outcome` is what became of its numbers. */
static void end_gap(const struct gaps *gaps, struct open_gap *open, const char *outcome,
                    int64_t until)
{
    if (!outcome && open->gap.until) {
        until = open->gap.until;
        outcome = !open->skipped       ? "arrived"
                  : open->arrived.root ? "partly arrived, the rest skipped"
                                       : "skipped";
    }
    open->gap.outcome = outcome ? outcome : "no longer awaited";
    open->gap.until = until;
    gaps->visit(gaps->context, &open->gap);
    LIST_REMOVE(open, link);
    table_free(&open->arrived, NULL);
    buffer_free(&open->missing);
    free(open);
}

static void end_all(const struct gaps *gaps, struct lane_gaps *lane, const char *outcome)
{
    for (struct open_gap *open = LIST_FIRST(&lane->open), *next = NULL; open; open = next) {
        next = LIST_NEXT(open, link);
        end_gap(gaps, open, outcome, gaps->time);
    }
}

static void receive(const struct gaps *gaps, struct lane_gaps *lane, const json_t *record,
                    const struct position *position)
{
    if (track_has_passed(&lane->track, position))
        return;
    push(lane, (struct arrival){*position, json_get_number(record, "entry"), gaps->time});
    struct open_gap *open = gap_at(lane, position);
    struct position_key key = open ? position_key(position) : (struct position_key){0};
    if (open && !table_get(&open->arrived, key.text)) {
        table_put(&open->arrived, key.text, open);
        open->gap.until = gaps->time;
    }
}

static void note_move(struct gaps *gaps, const json_t *record, struct position to)
{
    struct position *now = table_get(&gaps->moved, trail_id_key(record, "entry").digits);
    now = now ? now : memory_new(1, sizeof *now);
    *now = to;
    table_put(&gaps->moved, trail_id_key(record, "entry").digits, now);
}

static void advance(const struct gaps *gaps, struct lane_gaps *lane, const json_t *record,
                    const struct position *from)
{
    struct position through;
    bool skips = record_get_through(record, &through);
    track_follow(&lane->track, &gaps->rules, record);
    for (struct open_gap *open = LIST_FIRST(&lane->open), *next = NULL; open; open = next) {
        next = LIST_NEXT(open, link);
        if (skips && !is_below(&through, &open->gap.from) && !is_below(&open->gap.through, from)) {
            open->skipped = true;
            open->gap.until = gaps->time;
        }
        if (track_has_passed(&lane->track, &open->gap.through))
            end_gap(gaps, open, NULL, gaps->time);
    }
}

static struct lane_gaps *lane_of(struct gaps *gaps, const json_t *record)
{
    const char *name = json_get_text(record, "lane");
    struct lane_gaps *lane = table_get(&gaps->lanes, name ? name : "");
    if (!lane) {
        lane = memory_new(1, sizeof *lane);
        lane->name = text_copy(name ? name : "");
        table_put(&gaps->lanes, lane->name, lane);
    }
    if (lane->time != gaps->time)
        judge(gaps, lane);
    lane->time = gaps->time;
    return lane;
}

static void take_placed(struct gaps *gaps, const json_t *record, const struct position *position)
{
    const char *event = json_get_text(record, "event");
    struct lane_gaps *lane = lane_of(gaps, record);
    if (record_is_checkpoint(record, "lane")) {
        track_restore(&lane->track, record);
    } else if (text_equal(event, "received") || record_is_checkpoint(record, "entry")) {
        receive(gaps, lane, record, position);
    } else if (track_is_moved_by(record)) {
        if (text_equal(event, "reset") || text_equal(event, "restated"))
            end_all(gaps, lane, "ended by a new cycle");
        advance(gaps, lane, record, position);
    } else if (text_equal(event, "adopted") || text_equal(event, "restated")) {
        note_move(gaps, record, *position);
        receive(gaps, lane, record, position);
    } else if (text_equal(event, "dead") && text_equal(json_get_text(record, "reason"), "late") &&
               !track_has_passed(&lane->track, position)) {
        note_move(gaps, record, (struct position){0});
    }
}

static void judge_before_change(void *context, void *value)
{
    const struct gaps *gaps = context;
    struct lane_gaps *lane = value;
    judge(gaps, lane);
    lane->time = gaps->time;
}

static void stop_awaiting(void *gaps, void *lane)
{
    end_all(gaps, lane, "no longer awaited");
}

static void empty(void *gaps, void *lane)
{
    stop_awaiting(gaps, lane);
    ((struct lane_gaps *)lane)->count = 0;
}

void gaps_take(struct gaps *gaps, const json_t *record, int64_t time)
{
    const char *event = json_get_text(record, "event");
    struct position position;
    gaps->time = time;
    if (text_equal(event, "config") || record_is_checkpoint(record, "target")) {
        table_each(&gaps->lanes, judge_before_change, gaps);
        record_get_rules(record, &gaps->rules);
        if (gaps->rules.gaps == GAPS_IGNORE)
            table_each(&gaps->lanes, stop_awaiting, gaps);
    } else if (text_equal(event, "target_removed")) {
        table_each(&gaps->lanes, judge_before_change, gaps);
        table_each(&gaps->lanes, empty, gaps);
    } else if (record_get_position(record, &position) && !json_get_flag(record, "unsorted") &&
               !json_get_flag(record, "resend") && !json_get_flag(record, "kept")) {
        take_placed(gaps, record, &position);
    }
}

/* Walks the lane over its waiting files, as if their turns had come. A hole that it has yet to
 * reach has been there since the first file beyond it came. */
static struct gap *find_holes(const struct gaps *gaps, struct lane_gaps *lane, size_t *count)
{
    struct gap *holes = NULL;
    for (const struct arrival *next; (next = lowest(gaps, lane));) {
        struct gap hole;
        if (find_hole(gaps, lane, next, &hole)) {
            hole.since = next->time;
            holes = memory_grow(holes, *count, sizeof *holes);
            holes[(*count)++] = hole;
        }
        if (*count)
            holes[*count - 1].since = MIN(holes[*count - 1].since, next->time);
        lane->track = (struct track){true, .next = position_next(&gaps->rules, &next->position)};
    }
    for (size_t i = *count; i-- > 1;)
        holes[i - 1].since = MIN(holes[i - 1].since, holes[i].since);
    return holes;
}

static void note_missing(struct open_gap *open, const struct gap *hole)
{
    char *numbers = position_range_text(&hole->from, &hole->through);
    bool whole = position_compare(&hole->from, &open->gap.from) == 0 &&
                 position_compare(&hole->through, &open->gap.through) == 0;
    buffer_text(&open->missing, open->missing.size ? ", " : "still open");
    if (!whole)
        buffer_format(&open->missing, "%s%s", text_ends(open->missing.data, "open") ? ": " : "",
                      numbers);
    free(numbers);
}

static void finish_lane(void *context, void *value)
{
    const struct gaps *gaps = context;
    struct lane_gaps *lane = value;
    size_t count = 0;
    judge(gaps, lane);
    struct gap *holes = find_holes(gaps, lane, &count);
    for (size_t i = 0; i < count; i++) {
        struct open_gap *open = gap_at(lane, &holes[i].from);
        if (open)
            note_missing(open, &holes[i]);
        else
            holes[i].outcome = "still open";
    }
    for (struct open_gap *open = LIST_FIRST(&lane->open), *next = NULL; open; open = next) {
        next = LIST_NEXT(open, link);
        end_gap(gaps, open, open->missing.data, open->missing.size ? 0 : lane->time);
    }
    for (size_t i = 0; i < count; i++)
        if (holes[i].outcome)
            gaps->visit(gaps->context, &holes[i]);
    free(holes);
    free(lane->heap);
    free(lane->name);
}

void gaps_finish(struct gaps *gaps)
{
    table_each(&gaps->lanes, finish_lane, gaps);
    table_free(&gaps->lanes, free);
    table_free(&gaps->moved, free);
    free(gaps);
}
