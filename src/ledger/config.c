#include "eoio/ledger/config.h"

#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/ledger/addresses.h"
#include "eoio/ledger/restate.h"
#include "eoio/ledger/targets.h"
#include "eoio/store/journal.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"
#include "eoio/target/database.h"

#include <stdlib.h>

static void describe_target(json_t *record, const struct settings *job)
{
    static const char *const keys[] = {"target", "temp_dir", "publish", "table", "hours"};
    const struct target_settings *target = &job->target;
    const char *values[] = {target->label, target->temp_dir, target->direct ? "direct" : NULL,
                            target->database ? target->database->table : NULL,
                            target->hours ? schedule_text(target->hours) : NULL};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_object_del(record, keys[i]);
        json_put_text(record, keys[i], values[i]);
    }
}

static json_t *describe(const struct settings *job)
{
    char *scheme = content_key_scheme(&job->content);
    json_t *record = record_new("config");
    json_put_text(record, "job", job->name);
    json_put_text(record, "fingerprint", job->fingerprint.hex);
    json_put_text(record, "pattern", pattern_text(job->pattern));
    json_put_text(record, "lane_from", job->content.lane_from);
    record_put_rules(record, &job->order);
    describe_target(record, job);
    json_put_text(record, "key_scheme", scheme);
    json_put_text(record, "version", EOIO_VERSION);
    free(scheme);
    return record;
}

json_t *config_in_force(struct store *store)
{
    char *text = mark_text(store, MARK_CONFIG);
    json_t *record = text ? json_loads(text, 0, NULL) : NULL;
    free(text);
    return record;
}

static void put_in_force(struct ledger *ledger, const json_t *old, const json_t *new)
{
    char *text = json_line(new);
    mark_set_text(ledger->store, MARK_CONFIG, text);
    journal_append(ledger->store, memory_must(json_deep_copy(new)), ledger->now);
    free(text);
    if (!text_equal(json_get_text(old, "target"), json_get_text(new, "target"))) {
        mark_set_text(ledger->store, MARK_SAMPLE_KEY, NULL);
        mark_set_number(ledger->store, MARK_SAMPLE_AT, 0);
    }
}

void config_begin_target(struct ledger *ledger, json_t *main)
{
    describe_target(main, ledger->job);
    put_in_force(ledger, NULL, main);
}

static const char *first_change(const json_t *old, const json_t *new, const char *const *keys)
{
    while (*keys && text_equal(json_get_text(old, *keys), json_get_text(new, *keys)))
        keys++;
    return *keys;
}

static bool refuse(const struct ledger *ledger, const json_t *old, const char *key, const char *why,
                   struct error *err)
{
    const char *was = json_get_text(old, key);
    return error_set(
        err, ERROR_USAGE,
        "%s: %s cannot change while %s. It was %s: put that back first, and deliver or "
        "discard what eoio status shows",
        ledger->job->path, key, why, was ? was : "not set");
}

static bool follow_pattern(struct ledger *ledger, const json_t *old, const json_t *new,
                           struct error *err)
{
    static const char *const laning[] = {"pattern", "lane_from", NULL};
    if (first_change(old, new, laning))
        mark_set_number(ledger->store, MARK_RELANED, journal_length(ledger->store));
    struct error why = {0};
    bool ok = text_equal(json_get_text(old, "pattern"), json_get_text(new, "pattern")) ||
              restate_all(ledger, &why) || refuse(ledger, old, "pattern", why.text, err);
    error_clear(&why);
    return ok;
}

static bool may_change(const struct ledger *ledger, const json_t *old, const json_t *new,
                       struct error *err)
{
    static const char *const numbering[] = {"wrap", "wrap_to", NULL};
    static const char *const place[] = {"target", "temp_dir", "publish", "table", NULL};
    const char *key = first_change(old, new, numbering);
    if (key && queue_stored(ledger->store).entries)
        return refuse(ledger, old, key, "entries or dead letters are stored", err);
    key = first_change(old, new, place);
    if (key && queue_has_prepared(ledger->store))
        return refuse(ledger, old, key, "a file may be on its way there", err);
    return true;
}

static bool adopt(struct ledger *ledger, struct error *err)
{
    json_t *old = config_in_force(ledger->store);
    json_t *new = describe(ledger->job);
    bool ok = !old || may_change(ledger, old, new, err);
    if (ok && !json_equal(old, new)) {
        put_in_force(ledger, old, new);
        if (old && !ledger->job->main &&
            !text_equal(json_get_text(old, "key_scheme"), json_get_text(new, "key_scheme")))
            log_say(
                ledger->log, LOG_WARNING,
                "the business key has changed. While one is set, a file that repeats a delivery "
                "only under a former key becomes a dead letter");
    }
    ok = ok && (!old || follow_pattern(ledger, old, new, err));
    json_decref(new);
    json_decref(old);
    return ok;
}

/* A new target joins under the former settings, and then follows the change like the others. */
bool config_adopt(struct ledger *ledger, struct error *err)
{
    const struct settings *job = ledger->job;
    char *file = mark_text(ledger->store, MARK_JOB_FILE);
    mark_set_text(ledger->store, MARK_JOB_FILE, file ? file : job->file);
    free(file);
    bool ok = targets_add_new(ledger, err) && targets_remove_gone(ledger, err);
    for (const struct settings *view = job; ok && view; view = view->next) {
        ledger_select(ledger, view);
        ok = addresses_may_take(ledger, view, err);
    }
    for (const struct settings *view = job; ok && view; view = view->next) {
        ledger_select(ledger, view);
        ok = adopt(ledger, err);
        addresses_note(ledger);
    }
    ledger_select(ledger, job);
    return ok;
}

bool config_rules(struct store *store, struct order_rules *rules)
{
    json_t *record = config_in_force(store);
    bool found = record && record_get_rules(record, rules);
    json_decref(record);
    return found;
}

char *config_fingerprint(struct store *store)
{
    json_t *record = config_in_force(store);
    char *fingerprint = text_copy(json_get_text(record, "fingerprint"));
    json_decref(record);
    return fingerprint;
}
