#include "eoio/pickup/screening.h"

#include "eoio/base/memory.h"
#include "eoio/core/period.h"
#include "eoio/pickup/own_delivery.h"
#include "eoio/pickup/poll.h"
#include "eoio/pickup/shapes.h"
#include "eoio/store/journal.h"
#include "eoio/store/lanes.h"

#include <stdlib.h>
#include <string.h>

/* What the names of one lane are held against. */
struct bearing {
    struct lane lane;
    bool has_stamp;
    struct number stamp;          /* Where its numbers are timestamps: one that is believed. */
    char model[PERIOD_LIMIT + 1]; /* Its furthest period, or else one written as most staged are. */
    size_t majority;
    char sound[PERIOD_LIMIT + 1]; /* The period last found sound, which most files share. */
};

struct screening {
    const struct settings *job;
    struct store *store;
    int64_t now;
    struct shapes *shapes; /* NULL with a pattern. */
    struct table bearings; /* By lane. */
};

struct objection {
    char *cause;
    bool bars; /* Later files of its lane must not pass it. */
};

static bool may_have_stamps(const struct settings *job)
{
    return job->order.gaps == GAPS_IGNORE && !job->order.wrap &&
           !pattern_has_periods(job->pattern) && pattern_gives_seq(job->pattern);
}

bool screening_has_shapes(const struct settings *job)
{
    return !pattern_is_stated(job->pattern) && pattern_gives_place(job->pattern);
}

struct screening *screening_new(const struct settings *job, struct store *store, int64_t now)
{
    struct screening *screening = memory_new(1, sizeof *screening);
    *screening = (struct screening){.job = job, .store = store, .now = now};
    if (screening_has_shapes(job))
        screening->shapes = shapes_load(job, store);
    return screening;
}

static void free_bearing(void *value)
{
    struct bearing *bearing = value;
    free(bearing->lane.name);
    free(bearing);
}

void screening_free(struct screening *screening)
{
    shapes_free(screening->shapes);
    table_free(&screening->bearings, free_bearing);
    free(screening);
}

static const struct position *furthest(const struct lane *lane)
{
    return lane->has_highest ? &lane->highest : &lane->next;
}

static struct bearing *bearing_of(struct screening *screening, const char *lane)
{
    struct bearing *bearing = table_get(&screening->bearings, lane);
    if (bearing)
        return bearing;
    bearing = memory_new(1, sizeof *bearing);
    table_put(&screening->bearings, lane, bearing);
    if (screening->store)
        lanes_load(screening->store, lane, &bearing->lane);
    memcpy(bearing->model, furthest(&bearing->lane)->period, sizeof bearing->model);
    bearing->stamp = furthest(&bearing->lane)->seq;
    bearing->has_stamp = period_is_stamp(bearing->stamp, screening->now);
    return bearing;
}

/* A majority vote in one pass. In a tie the shorter form stays, since it makes no file late. */
static void vote_on_model(const struct screening *screening, struct bearing *bearing,
                          const char *period)
{
    if (!text_equal(period, bearing->model) &&
        period_judge(pattern_layout(screening->job->pattern), period, "", screening->now,
                     screening->now)
            .fault)
        return;
    if (!bearing->majority || period_is_alike(period, bearing->model))
        bearing->majority++;
    else if (--bearing->majority || strlen(period) >= strlen(bearing->model))
        return;
    memcpy(bearing->model, period, strlen(period) + 1);
}

void screening_see(struct screening *screening, const char *name, const char *lane,
                   const struct position *position)
{
    struct bearing *bearing = bearing_of(screening, lane);
    if (screening->shapes)
        shapes_vote(screening->shapes, name, position->seq);
    if (*position->period && !*furthest(&bearing->lane)->period)
        vote_on_model(screening, bearing, position->period);
    /* A slip of one digit too few is no timestamp, and one too many is not the lowest. */
    if (may_have_stamps(screening->job) && !bearing->has_stamp &&
        (!period_is_stamp(bearing->stamp, screening->now) ||
         number_compare(position->seq, bearing->stamp) < 0) &&
        period_is_stamp(position->seq, screening->now))
        bearing->stamp = position->seq;
}

static char *period_cause(const struct period_verdict *verdict, const char *period,
                          const char *before)
{
    char *day = text_time(verdict->start);
    day[strcspn(day, "T")] = '\0';
    const char *other = verdict->others[0];
    const char *rival = verdict->others[1];
    char *hint = *other ? text_format("State its order in the pattern, such as {period:%s}%s%s%s",
                                      other, *rival ? " or {period:" : "", rival, *rival ? "}" : "")
                        : text_copy("If it is no slip, state its form in the pattern, such as "
                                    "{period:DDMMYYYY} or, for a count, {period:number}");
    char *cause = NULL;
    if (verdict->fault == PERIOD_NO_DATE)
        cause = text_format("its period %s is no date with the largest unit first and every zero "
                            "written, so it would not sort. %s",
                            period, hint);
    else if (verdict->fault == PERIOD_UNLIKE)
        cause = text_format("its period %s is not written like its lane's %s, so it would not sort."
                            " If the sender has changed, move the lane with eoio reset --period",
                            period, before);
    else if (verdict->fault == PERIOD_AMBIGUOUS)
        cause = text_format("its period %s would be %s, years ago, and may mean another date. %s",
                            period, day, hint);
    else
        cause = text_format("its period %s lies in the future (%s), and every file dated before it "
                            "would then be late%s%s",
                            period, day, *other ? ". " : "", *other ? hint : "");
    free(hint);
    free(day);
    return cause;
}

static struct objection judge_period(struct screening *screening, struct bearing *bearing,
                                     const char *period, int64_t seen)
{
    bool fresh = seen == screening->now;
    /* A period that the lane has entered is finished, whatever it is. */
    if (text_equal(period, bearing->lane.next.period) ||
        text_equal(period, furthest(&bearing->lane)->period) ||
        (fresh && text_equal(period, bearing->sound)))
        return (struct objection){0};
    const char *before = bearing->model;
    struct period_verdict verdict =
        period_judge(pattern_layout(screening->job->pattern), period, before, seen, screening->now);
    if (verdict.fault)
        return (struct objection){period_cause(&verdict, period, before),
                                  verdict.fault == PERIOD_AMBIGUOUS};
    memcpy(bearing->sound, period, strlen(period) + 1);
    return (struct objection){0};
}

static char *shape_cause(struct shapes *shapes)
{
    const char *own = shapes_example(shapes);
    if (!own)
        return text_copy("nothing shows yet that names like it are this feed's own. Say which are "
                         "with [sequence] pattern");
    return text_format("its name is unlike this feed's own, such as %s. If such names belong to "
                       "the feed, set [sequence] pattern",
                       own);
}

static bool find_acceptance(void *context, int64_t n, const char *line)
{
    (void)n;
    bool *accepted = context;
    json_t *record = json_loads(line, 0, NULL);
    const char *event = json_get_text(record, "event");
    *accepted = text_equal(event, "accepted");
    bool used = text_equal(event, "received") || text_equal(event, "duplicate") ||
                text_equal(event, "stored");
    json_decref(record);
    return !*accepted && !used;
}

bool screening_is_accepted(struct store *store, const char *name)
{
    bool accepted = false;
    if (store && journal_total(store, "accepted"))
        journal_each(store, &(struct journal_filter){.file = name, .newest_first = true},
                     find_acceptance, &accepted);
    return accepted;
}

char *screening_advice(const struct settings *job, const char *name, const char *cause)
{
    static const char reason[] = "--reason \"...\"";
    char *path = text_shell_word(job->path);
    char *file = text_shell_word(name);
    char *words =
        *name == '-' ? text_format("%s -- %s", reason, file) : text_format("%s %s", file, reason);
    char *advice =
        text_format("%s. To take this file as it is: eoio accept %s %s", cause, path, words);
    free(words);
    free(file);
    free(path);
    return advice;
}

static struct objection judge(struct screening *screening, const char *name, const char *lane,
                              const struct position *position, int64_t seen)
{
    struct bearing *bearing = bearing_of(screening, lane);
    struct objection objection = judge_period(screening, bearing, position->period, seen);
    if (screening->shapes && !shapes_allow(screening->shapes, name))
        objection.cause = shape_cause(screening->shapes);
    else if (may_have_stamps(screening->job) &&
             period_stamp_is_ahead(position->seq, bearing->stamp, seen, screening->now))
        objection.cause = text_copy("its number is a timestamp that lies in the future, and every "
                                    "file stamped before it would then be late");
    char *cause = objection.cause;
    if (cause)
        objection.cause = screening_is_accepted(screening->store, name)
                              ? NULL
                              : screening_advice(screening->job, name, cause);
    free(cause);
    return objection;
}

char *screening_objection(struct screening *screening, const char *name, const char *lane,
                          const struct position *position)
{
    return judge(screening, name, lane, position, screening->now).cause;
}

static bool hold_back(struct screening *screening, struct poll *poll, struct staged *file)
{
    if (file->original)
        return false;
    const struct staging_note *before = poll_recall(poll, file->name);
    struct position position = staged_position(file);
    bool held = before && before->kind == STAGED_STRAY;
    struct objection objection = judge(screening, file->name, file->lane, &position,
                                       held ? before->first_seen : screening->now);
    if (!objection.cause)
        return false;
    if (!objection.bars)
        file->lane = NULL;
    poll_leave(poll, file, STAGED_STRAY, objection.cause);
    free(objection.cause);
    return true;
}

static bool is_own_delivery(struct poll *poll, struct staged *file)
{
    struct ledger *ledger = poll->ledger;
    char *cause = file->original ? NULL : own_delivery_cause(ledger, file);
    bool own = cause && !screening_is_accepted(ledger->store, file->name);
    if (own) {
        char *advice = screening_advice(ledger->job, file->name, cause);
        /* It keeps its place, since it may be a new file after all. */
        poll_leave(poll, file, STAGED_STRAY, advice);
        free(advice);
    }
    free(cause);
    return own;
}

static bool remember(struct screening *screening, struct ledger *ledger, struct error *err)
{
    if (!screening->shapes || !shapes_are_new(screening->shapes))
        return true;
    ledger_begin(ledger);
    shapes_save(screening->shapes, ledger);
    return ledger_end(ledger, err);
}

bool screening_sift(struct poll *poll, struct error *err)
{
    struct ledger *ledger = poll->ledger;
    const struct settings *job = ledger->job;
    struct stageds *ready = &poll->ready;
    if (!ready->count)
        return true;
    store_view(ledger->store);
    bool by_name =
        screening_has_shapes(job) || pattern_has_periods(job->pattern) || may_have_stamps(job);
    bool by_origin =
        own_delivery_is_possible(ledger->store, job) && journal_total(ledger->store, "received");
    struct screening *screening = screening_new(job, ledger->store, poll->now);
    for (struct staged *file = ready->items; by_name && file < ready->items + ready->count;
         file++) {
        struct position position = staged_position(file);
        screening_see(screening, file->original ? file->original : file->name, file->lane,
                      &position);
    }
    size_t kept = 0;
    for (size_t i = 0; i < ready->count; i++) {
        if ((by_origin && is_own_delivery(poll, &ready->items[i])) ||
            (by_name && hold_back(screening, poll, &ready->items[i])))
            staged_free(&ready->items[i]);
        else
            ready->items[kept++] = ready->items[i];
    }
    ready->count = kept;
    bool ok = store_end(ledger->store, err) && remember(screening, ledger, err);
    screening_free(screening);
    return ok;
}
