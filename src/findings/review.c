#include "eoio/findings/review.h"

#include "eoio/base/json.h"
#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/core/schedule.h"
#include "eoio/ledger/expectations.h"
#include "eoio/ledger/misses.h"
#include "eoio/ledger/notices.h"
#include "eoio/store/marks.h"
#include "eoio/store/outbox.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct alerts {
    struct ledger *ledger;
    struct table present; /* The keys of the conditions that hold. */
    struct table raised;  /* And of those that were alerted. */
    struct texts keys;    /* Of those that are new, ... */
    struct texts lines;   /* ... with their alerts. */
    bool writing;         /* Otherwise it only finds out whether there is anything to write. */
    struct review *review;
    struct table told;
};

static json_t *alert_new(const struct settings *job, const char *id, const char *kind,
                         const char *message, int64_t now)
{
    json_t *alert = memory_must(json_object());
    json_put_text(alert, "id", id);
    json_put_time(alert, "time", now);
    json_put_text(alert, "job", job->name);
    json_put_text(alert, "kind", kind);
    json_put_text(alert, "state", "raised");
    json_put_text(alert, "message", message);
    return alert;
}

static char *next_id(struct store *store)
{
    mark_raise(store, MARK_ALERTS);
    return text_format("%s-%" PRId64, store_id(store), mark_number(store, MARK_ALERTS));
}

static char *alert_of(struct ledger *ledger, const struct finding *finding, const char *kind)
{
    char *id = next_id(ledger->store);
    json_t *alert = alert_new(ledger->job, id, kind, finding->message, ledger->now);
    json_put_text(alert, "advice", finding->advice);
    json_put_text(alert, "cause", kind == finding->kind ? NULL : finding->kind);
    json_put_text(alert, "lane", finding->lane && *finding->lane ? finding->lane : NULL);
    json_put_text(alert, "target", finding->target);
    json_put_time(alert, "since", finding->since);
    if (finding->letter) {
        json_t *letter = notices_describe(finding->letter);
        json_put_number(alert, "entry", finding->letter->id);
        json_object_update_missing(alert, letter);
        json_decref(letter);
    }
    char *line = json_line(alert);
    json_decref(alert);
    free(id);
    return line;
}

static void note(struct alerts *alerts, const struct finding *finding, const char *kind, bool holds)
{
    char *key = text_format("%s/%s", kind, finding->key);
    /* Once raised, a condition stays so for as long as its finding lasts. */
    table_put(&alerts->present, key, alerts);
    if (holds && !table_get(&alerts->raised, key)) {
        char *alert = alerts->writing ? alert_of(alerts->ledger, finding, kind) : NULL;
        texts_add(&alerts->keys, key);
        texts_add(&alerts->lines, alert);
        free(alert);
    }
    free(key);
}

void review_tell(const struct log *log, const struct finding *finding)
{
    log_advise(log, finding->standing == STANDING_NEEDS_PERSON ? LOG_ERROR : LOG_WARNING,
               finding->message, finding->advice);
}

static void tell_if_new(struct alerts *alerts, const struct finding *finding)
{
    char *key = text_format("%d%s", finding->overdue, finding->key);
    if (!table_get(&alerts->review->told, key))
        review_tell(alerts->ledger->log, finding);
    table_put(&alerts->told, key, alerts);
    free(key);
}

static void consider(void *context, const struct finding *finding)
{
    struct alerts *alerts = context;
    note(alerts, finding, finding->kind, finding->alarming);
    note(alerts, finding, "waiting", finding->overdue);
    if (alerts->review->announce && (!finding->routine || finding->overdue))
        tell_if_new(alerts, finding);
}

/* A slow channel is not told that it is slow: that alert would be slow too, and so on for ever. */
static void post(struct ledger *ledger, const char *key, const char *alert)
{
    for (unsigned channel = 0; channel < CHANNEL_COUNT; channel++) {
        char *own = survey_slow_route(channel);
        if (channel_is_set(&ledger->job->alert, channel) && !text_ends(key, own))
            outbox_add(ledger->store, &(struct notice){.route = (enum route)channel,
                                                       .body = (char *)alert,
                                                       .created = ledger->now});
        free(own);
    }
}

static void clear(struct ledger *ledger, const char *key)
{
    char *raised = outbox_clear(ledger->store, key);
    json_t *alert = raised ? json_loads(raised, 0, NULL) : NULL;
    free(raised);
    if (!json_is_object(alert)) {
        json_decref(alert);
        return;
    }
    char *id = next_id(ledger->store);
    json_object_set(alert, "clears", json_object_get(alert, "id"));
    json_object_del(alert, "advice");
    json_put_text(alert, "id", id);
    json_put_text(alert, "state", "cleared");
    json_put_time(alert, "time", ledger->now);
    char *line = json_line(alert);
    post(ledger, key, line);
    free(line);
    free(id);
    json_decref(alert);
}

static bool has_channel(const struct settings *job)
{
    bool any = false;
    for (unsigned channel = 0; channel < CHANNEL_COUNT; channel++)
        any = any || channel_is_set(&job->alert, channel);
    return any;
}

/* Returns whether any alert is to be raised or cleared. Without a channel nothing counts as raised,
 * so one that is added later hears of all that holds. */
static bool go_through(struct review *review, int64_t now, bool writing)
{
    struct ledger *ledger = review->ledger;
    struct alerts alerts = {.ledger = ledger, .writing = writing, .review = review};
    struct texts raised = outbox_raised(ledger->store);
    for (size_t i = 0; i < raised.count; i++)
        table_put(&alerts.raised, raised.items[i], review);
    review->standing = survey_take(ledger->job, ledger->store, now, consider, &alerts);
    bool changes = alerts.keys.count > 0;
    for (size_t i = 0; i < raised.count; i++) {
        bool over = !table_get(&alerts.present, raised.items[i]);
        changes |= over;
        if (over && writing)
            clear(ledger, raised.items[i]);
    }
    for (size_t i = 0; writing && i < alerts.keys.count; i++) {
        outbox_raise(ledger->store, alerts.keys.items[i], alerts.lines.items[i]);
        post(ledger, alerts.keys.items[i], alerts.lines.items[i]);
    }
    table_free(&review->told, NULL);
    review->told = alerts.told;
    texts_free(&raised);
    texts_free(&alerts.keys);
    texts_free(&alerts.lines);
    table_free(&alerts.present, NULL);
    table_free(&alerts.raised, NULL);
    return changes && has_channel(ledger->job);
}

/* Tells `status` of them. NULL `steps` are none. */
static void write_slow_steps(struct ledger *ledger, const struct slow_steps *steps)
{
    static const struct slow_steps none = {0};
    struct store *store = ledger->store;
    const struct slow_steps *first = steps ? steps : &none;
    mark_set_number(store, MARK_SLOW_POLL_SINCE, first->poll_since);
    mark_set_number(store, MARK_SLOW_ROUTE, first->route);
    mark_set_number(store, MARK_SLOW_NOTICE_SINCE, first->notice_since);
    for (const struct settings *view = ledger->job; view; view = view->next) {
        const struct slow_steps *own = steps ? steps++ : &none;
        store_select_target(store, view->target.name);
        mark_set_number(store, MARK_SLOW_SEND, own->send);
        mark_set_number(store, MARK_SLOW_SEND_SINCE, own->send_since);
    }
    store_select_target(store, NULL);
}

/* A step that is merely under way is not worth a commit. */
static struct slow_steps older_than(struct slow_steps steps, int64_t limit)
{
    if (steps.poll_since > limit)
        steps.poll_since = 0;
    if (steps.send_since > limit || !steps.send_since)
        steps.send_since = steps.send = 0;
    if (steps.notice_since > limit || !steps.notice_since)
        steps.notice_since = steps.route = 0;
    return steps;
}

static bool note_slow_steps(struct review *review, const struct slow_steps *steps,
                            struct error *err)
{
    struct ledger *ledger = review->ledger;
    int64_t limit = ledger->world->now(ledger->world) - survey_slow_after(ledger->job);
    size_t count = settings_target_count(ledger->job);
    bool changed = false;
    if (!review->noted)
        review->noted = memory_new(count, sizeof *review->noted);
    for (size_t i = 0; i < count; i++) {
        struct slow_steps slow = older_than(steps[i], limit);
        changed |= memcmp(&slow, &review->noted[i], sizeof slow) != 0;
        review->noted[i] = slow;
    }
    if (!changed)
        return true;
    ledger_begin(ledger);
    write_slow_steps(ledger, review->noted);
    return ledger_end(ledger, err);
}

/* Whether the run has been at work in an opening that the store does not know to be attended. */
static bool attends_anew(const struct review *review, const struct settings *view, int64_t now)
{
    const struct schedule *hours = view->target.hours;
    int64_t attended = mark_number(review->ledger->store, MARK_ATTENDED);
    if (!attended || attended > now)
        return true;
    int64_t opened = schedule_reopens(hours, attended);
    return opened <= now &&
           schedule_opens(hours, opened > review->began ? opened : review->began) <= now;
}

/* Returns whether any target's mark is behind. */
static bool note_attendance(const struct review *review, int64_t now, bool writing)
{
    struct store *store = review->ledger->store;
    bool behind = false;
    for (const struct settings *view = review->ledger->job; view; view = view->next) {
        if (!view->target.hours)
            continue;
        store_select_target(store, view->target.name);
        bool anew = attends_anew(review, view, now);
        if (anew && writing)
            mark_set_number(store, MARK_ATTENDED, now);
        behind |= anew;
        store_select_target(store, NULL);
    }
    return behind;
}

void review_start(struct ledger *ledger)
{
    write_slow_steps(ledger, NULL);
    expectations_adopt(ledger);
    /* No review will end the misses of rules that are gone. */
    if (!ledger->job->expectation_count)
        misses_record(ledger);
}

/* Returns whether anything is to be written. */
static bool look_at_expectations(struct review *review, int64_t now)
{
    const struct ledger *ledger = review->ledger;
    if (!ledger->job->expectation_count)
        return false;
    struct misses_outlook outlook = misses_look(ledger->job, ledger->store, now);
    review->due = outlook.due == TIME_NEVER ? 0 : outlook.due;
    return outlook.unrecorded || expectations_lie_ahead(ledger->store, now);
}

/* It looks first, so that a long survey with nothing to say holds no other worker up. */
bool review_run(struct review *review, const struct slow_steps *steps, struct error *err)
{
    struct ledger *ledger = review->ledger;
    if (!note_slow_steps(review, steps, err))
        return false;
    store_view(ledger->store);
    int64_t now = ledger->world->now(ledger->world);
    if (note_attendance(review, now, false)) {
        if (!store_end(ledger->store, err))
            return false;
        ledger_begin(ledger);
        note_attendance(review, now, true);
        if (!ledger_end(ledger, err))
            return false;
        store_view(ledger->store);
    }
    bool misses = look_at_expectations(review, now);
    bool alerts = (review->announce || has_channel(ledger->job)) && go_through(review, now, false);
    if (misses || alerts) {
        if (!store_end(ledger->store, err))
            return false;
        ledger_begin(ledger);
    }
    if (misses) {
        expectations_set_back(ledger);
        misses_record(ledger);
    }
    if (alerts)
        go_through(review, ledger->now, true);
    review->resumes = mark_number(ledger->store, MARK_RESUMES);
    review->routes = outbox_routes(ledger->store);
    return misses || alerts ? ledger_end(ledger, err) : store_end(ledger->store, err);
}

void review_close(struct review *review)
{
    table_free(&review->told, NULL);
    free(review->noted);
    review->noted = NULL;
}

char *review_store_alert(const struct settings *job, const char *message, int64_t now)
{
    char *id = text_format("store-%" PRId64, now);
    json_t *alert = alert_new(job, id, "store", message, now);
    char *line = json_line(alert);
    json_decref(alert);
    free(id);
    return line;
}
