#include "eoio/ledger/expectations.h"

#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/core/moment.h"
#include "eoio/core/schedule.h"
#include "eoio/ledger/retired.h"
#include "eoio/store/arrivals.h"
#include "eoio/store/marks.h"
#include "eoio/store/unsorted.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    SECOND = 1000,
    PICKUP_TIME = 60 * SECOND, /* What a finished file may need to get its turn. */
};

json_t *expectations_read_mark(struct store *store, enum mark mark)
{
    char *text = mark_text(store, mark);
    json_t *object = text ? json_loads(text, 0, NULL) : NULL;
    free(text);
    return object;
}

void expectations_write_mark(struct store *store, enum mark mark, json_t *object)
{
    char *text = json_object_size(object) ? json_line(object) : NULL;
    mark_set_text(store, mark, text);
    free(text);
    json_decref(object);
}

/* MARK_EXPECTED maps each of these to the time from which it binds. So a lane that joins a rule, or
 * a changed schedule, starts afresh, and the rest goes on. `lane` is "/" for `all`. */
static char *term_of(const struct expectation *rule, bool silence, const char *lane)
{
    char *raw = text_format("%s|%s|%s", rule->name ? rule->name : "", lane ? lane : "",
                            silence ? "" : schedule_text(rule->by));
    char *term = text_utf8(raw);
    free(raw);
    return term;
}

static int64_t start_of(const json_t *starts, const char *term, int64_t now)
{
    int64_t start = json_get_number(starts, term);
    return start && start < now ? start : now;
}

static void bind_lane(const json_t *old, json_t *starts, const struct expectation *rule,
                      const char *lane, int64_t now)
{
    for (int silence = !rule->by; silence <= (rule->silence > 0); silence++) {
        char *term = term_of(rule, silence, lane);
        json_put_number(starts, term, start_of(old, term, now));
        free(term);
    }
}

static void bind_rules(struct ledger *ledger)
{
    const struct settings *job = ledger->job;
    json_t *old = expectations_read_mark(ledger->store, MARK_EXPECTED);
    json_t *starts = memory_must(json_object());
    for (size_t i = 0; i < job->expectation_count; i++) {
        const struct expectation *rule = &job->expectations[i];
        if (rule->all_lanes || !rule->lanes.count)
            bind_lane(old, starts, rule, rule->all_lanes ? "/" : NULL, ledger->now);
        for (size_t k = 0; k < rule->lanes.count; k++) {
            char *lane = pattern_fold(rule->lanes.items[k]);
            bind_lane(old, starts, rule, lane, ledger->now);
            free(lane);
        }
    }
    expectations_write_mark(ledger->store, MARK_EXPECTED, starts);
    json_decref(old);
}

/* A file from before a rule's first run may be the one for its first deadline. */
static int64_t first_that_matters(const struct settings *job, int64_t now)
{
    int64_t first = now - MOMENT_DAY;
    for (size_t i = 0; i < job->expectation_count; i++) {
        int64_t before =
            job->expectations[i].by ? schedule_previous(job->expectations[i].by, now) : now;
        first = MIN(first, before);
    }
    return first;
}

void expectations_adopt(struct ledger *ledger)
{
    struct store *store = ledger->store;
    char *former = mark_text(store, MARK_EXPECTED);
    if (!former && ledger->job->expectation_count)
        arrivals_recall(store, first_that_matters(ledger->job, ledger->now));
    if (former || ledger->job->expectation_count)
        bind_rules(ledger);
    if (former && !ledger->job->expectation_count) {
        arrivals_forget(store);
        mark_set_number(store, MARK_EMPTIED_AT, 0);
        mark_set_number(store, MARK_EMPTIED_NEXT, 0);
    }
    free(former);
}

/* Where files never stop coming no poll empties staging, and yet none lies there for long. */
void expectations_note_poll(struct ledger *ledger, int64_t began, bool emptied)
{
    if (!ledger->job->expectation_count)
        return;
    int64_t next = mark_number(ledger->store, MARK_EMPTIED_NEXT);
    bool aged = next && llabs(began - next) > 2 * ledger->job->staging.settle + PICKUP_TIME;
    if (emptied || aged)
        mark_set_number(ledger->store, MARK_EMPTIED_AT, emptied ? began : MIN(next, began));
    if (emptied || aged || !next)
        mark_set_number(ledger->store, MARK_EMPTIED_NEXT, emptied ? 0 : began);
}

/* Senders may keep a file's old time, and a server's clock may be wrong. So the time is believed
 * only if the polls allow it. SFTP cuts it to whole seconds. */
int64_t expectations_came(struct ledger *ledger, int64_t modified)
{
    int64_t emptied =
        ledger->job->expectation_count ? mark_number(ledger->store, MARK_EMPTIED_AT) : 0;
    int64_t came = modified % SECOND ? modified : modified + SECOND - 1;
    return emptied && came >= emptied && came < ledger->now ? came : ledger->now;
}

void expectations_note_file(struct ledger *ledger, const char *lane, int64_t came)
{
    if (ledger->job->expectation_count)
        arrivals_note(ledger->store, lane, came ? came : ledger->now);
}

bool expectations_lie_ahead(struct store *store, int64_t now)
{
    json_t *starts = expectations_read_mark(store, MARK_EXPECTED);
    bool ahead = arrivals_latest(store) > now;
    for (void *at = json_object_iter(starts); at; at = json_object_iter_next(starts, at))
        ahead |= json_integer_value(json_object_iter_value(at)) > now;
    json_decref(starts);
    return ahead;
}

void expectations_set_back(struct ledger *ledger)
{
    arrivals_limit(ledger->store, ledger->now);
    bind_rules(ledger);
}

/* What the store says, read once for all rules. */
struct comings {
    const struct settings *job;
    struct store *store;
    int64_t now;
    json_t *starts;
    struct table last; /* By lane: an int64_t. */
    int64_t latest;

    bool looked; /* The rest is read only when something is due. */
    bool polling;
    struct table staged; /* The lanes of files that are about to be taken, ... */
    bool any_staged;
    bool unplaced; /* ... and whether one's lane is not known. */
    struct unsorted_depth unsorted;

    expected_visitor *visit;
    void *context;
};

static void see_arrival(void *context, const char *lane, int64_t time)
{
    struct comings *comings = context;
    int64_t *last = memory_new(1, sizeof *last);
    *last = MIN(time, comings->now);
    comings->latest = MAX(comings->latest, *last);
    table_put(&comings->last, lane, last);
}

/* An upload that waits for its marker or its final name is not over, and may never be. */
static void see_note(void *context, struct staging_note *note)
{
    struct comings *comings = context;
    if (note->kind != STAGED_CLAIMING && note->kind != STAGED_NO_ROOM &&
        (note->kind != STAGED_UNFINISHED || comings->job->staging.ready != READY_SETTLE))
        return;
    comings->any_staged = true;
    if (note->lane && *note->lane)
        table_put(&comings->staged, note->lane, comings);
    else
        comings->unplaced = true;
}

static bool may_be_coming(const struct comings *comings, const char *lane, int64_t due)
{
    if (comings->unsorted.came && comings->unsorted.came <= due)
        return true;
    if (!lane)
        return comings->any_staged || comings->unsorted.files;
    return table_get(&comings->staged, lane) ||
           (comings->unplaced && mark_number(comings->store, MARK_EMPTIED_AT) < due);
}

static void judge(struct comings *comings, struct expected *expected)
{
    struct store *store = comings->store;
    if (!comings->looked) {
        comings->looked = true;
        comings->polling = store_is_running(store) || mark_number(store, MARK_STAGING_SINCE);
        comings->unsorted = unsorted_depth(store);
        staging_each(store, see_note, comings);
    }
    bool polled = mark_number(store, MARK_DRAINED_AT) >= expected->due;
    if (may_be_coming(comings, expected->lane, expected->due))
        expected->state = EXPECTED_COMING;
    else
        expected->state = polled || !comings->polling ? EXPECTED_MISSED : EXPECTED_UNPOLLED;
    expected->missed = expected->state == EXPECTED_MISSED;
    expected->unwatched = expected->missed && !polled;
}

/* A file serves the first deadline that it is in time for. */
static int64_t first_unmet(const struct expectation *rule, int64_t start, int64_t last)
{
    int64_t first = schedule_next(rule->by, start);
    if (!last)
        return first;
    int64_t unmet = schedule_next(rule->by, last - 1);
    if (!rule->within || unmet - last <= rule->within)
        unmet = schedule_next(rule->by, unmet);
    return MAX(first, unmet);
}

/* `set` is the lane as its term names it. */
static void visit_lane(struct comings *comings, const struct expectation *rule, const char *lane,
                       const char *set)
{
    const int64_t *last = lane ? table_get(&comings->last, lane) : &comings->latest;
    struct expected expected = {rule, rule->name, lane, .last = last ? *last : 0,
                                .due = TIME_NEVER};
    for (int silence = !rule->by; silence <= (rule->silence > 0); silence++) {
        char *term = term_of(rule, silence, set);
        int64_t start = start_of(comings->starts, term, comings->now);
        int64_t due = silence ? MAX(start, expected.last) + rule->silence
                              : first_unmet(rule, start, expected.last);
        if (due < expected.due) {
            expected.due = due;
            expected.silence = silence;
        }
        free(term);
    }
    if (expected.due <= comings->now)
        judge(comings, &expected);
    comings->visit(comings->context, &expected);
}

/* Until it knows a lane with a name, `all` is the job as a whole. */
static void visit_rule(struct comings *comings, const struct expectation *rule)
{
    struct texts known = rule->all_lanes ? retired_lanes_in_use(comings->store) : (struct texts){0};
    struct table visited = {0};
    bool any = false;
    for (size_t i = 0; i < rule->lanes.count + known.count; i++) {
        bool named = i < rule->lanes.count;
        char *lane = named ? pattern_fold(rule->lanes.items[i])
                           : text_copy(known.items[i - rule->lanes.count]);
        if (*lane && !table_get(&visited, lane)) {
            table_put(&visited, lane, comings);
            visit_lane(comings, rule, lane, named ? lane : "/");
            any = true;
        }
        free(lane);
    }
    if (!any)
        visit_lane(comings, rule, NULL, rule->all_lanes ? "/" : NULL);
    table_free(&visited, NULL);
    texts_free(&known);
}

void expectations_each(const struct settings *job, struct store *store, int64_t now,
                       expected_visitor *visit, void *context)
{
    if (!job->expectation_count)
        return;
    struct comings comings = {job,
                              store,
                              now,
                              expectations_read_mark(store, MARK_EXPECTED),
                              .visit = visit,
                              .context = context};
    arrivals_each(store, see_arrival, &comings);
    for (size_t i = 0; i < job->expectation_count; i++)
        visit_rule(&comings, &job->expectations[i]);
    free(comings.unsorted.trouble);
    table_free(&comings.staged, NULL);
    table_free(&comings.last, free);
    json_decref(comings.starts);
}

char *expectations_key(const struct expected *expected)
{
    char *raw = text_format("missing:%s:%s:%" PRId64, expected->name ? expected->name : "",
                            expected->lane ? expected->lane : "", expected->due);
    char *key = text_utf8(raw);
    free(raw);
    return key;
}
