#include "eoio/flow/alarm.h"

#include "eoio/base/json.h"
#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/notify/notices.h"
#include "eoio/store/marks.h"
#include "eoio/store/outbox.h"

#include <inttypes.h>
#include <stdlib.h>

struct review {
    struct ledger *ledger;
    struct table present; /* The keys of the conditions that hold. */
    struct texts keys;    /* Of those that are new, ... */
    struct texts alerts;  /* ... with their alerts. */
    finding_visitor *visit;
    void *context;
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

static void note(struct review *review, const struct finding *finding, const char *kind, bool holds)
{
    char *key = text_format("%s/%s", kind, finding->key);
    /* Once raised, a condition stays so for as long as its finding lasts. */
    table_put(&review->present, key, review);
    if (holds && !outbox_is_raised(review->ledger->store, key)) {
        char *alert = alert_of(review->ledger, finding, kind);
        texts_add(&review->keys, key);
        texts_add(&review->alerts, alert);
        free(alert);
    }
    free(key);
}

static void consider(void *context, const struct finding *finding)
{
    struct review *review = context;
    note(review, finding, finding->kind, finding->alarming);
    note(review, finding, "waiting", finding->overdue);
    if (review->visit)
        review->visit(review->context, finding);
}

static void post(struct ledger *ledger, const char *alert)
{
    for (unsigned channel = 0; channel < CHANNEL_COUNT; channel++)
        if (channel_is_set(&ledger->job->alert, channel))
            outbox_add(ledger->store, &(struct notice){.route = (enum route)channel,
                                                       .body = (char *)alert,
                                                       .created = ledger->now});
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
    post(ledger, line);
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

/* Without a channel nothing counts as raised, so one that is added later hears of all that holds.
 */
bool alarm_review(struct ledger *ledger, finding_visitor *visit, void *context, struct error *err)
{
    if (!has_channel(ledger->job)) {
        store_view(ledger->store);
        if (visit)
            survey_take(ledger->job, ledger->store, ledger->world->now(ledger->world), visit,
                        context);
        return store_end(ledger->store, err);
    }
    struct review review = {.ledger = ledger, .visit = visit, .context = context};
    ledger_begin(ledger);
    survey_take(ledger->job, ledger->store, ledger->now, consider, &review);
    struct texts raised = outbox_raised(ledger->store);
    for (size_t i = 0; i < raised.count; i++)
        if (!table_get(&review.present, raised.items[i]))
            clear(ledger, raised.items[i]);
    for (size_t i = 0; i < review.keys.count; i++) {
        outbox_raise(ledger->store, review.keys.items[i], review.alerts.items[i]);
        post(ledger, review.alerts.items[i]);
    }
    texts_free(&raised);
    texts_free(&review.keys);
    texts_free(&review.alerts);
    table_free(&review.present, NULL);
    return ledger_end(ledger, err);
}

char *alarm_of_store(const struct settings *job, const char *message, int64_t now)
{
    char *id = text_format("store-%" PRId64, now);
    json_t *alert = alert_new(job, id, "store", message, now);
    char *line = json_line(alert);
    json_decref(alert);
    free(id);
    return line;
}
