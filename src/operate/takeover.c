#include "eoio/operate/decide.h"

#include "eoio/core/record.h"
#include "eoio/operate/decision.h"
#include "eoio/pickup/owner.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"

#include "eoio/base/memory.h"
#include "eoio/core/trigger.h"
#include "eoio/findings/survey.h"
#include "eoio/ledger/targets.h"
#include "eoio/store/unsorted.h"

#include <stdlib.h>

struct ids {
    int64_t *items;
    size_t count;
};

/* A conflict or late letter is sent only on a person's word, and has to keep its reason for that.
 */
static bool gather_unsent(void *context, const struct entry *entry)
{
    struct ids *ids = context;
    bool asks_anyway = entry->reason == DEAD_IN_DOUBT || entry->reason == DEAD_CONFLICT ||
                       entry->reason == DEAD_LATE;
    if (entry->state != ENTRY_ARRIVED && entry->state != ENTRY_DROPPED && !entry->unsorted &&
        (!asks_anyway || entry->step == TRIGGER_UNSENT)) {
        ids->items = memory_grow(ids->items, ids->count, sizeof *ids->items);
        ids->items[ids->count++] = entry->id;
    }
    return true;
}

static void doubt(struct ledger *ledger, int64_t id)
{
    static const char why[] = "it was unsent at the takeover, and the former owner may have "
                              "delivered it";
    struct entry entry;
    if (queue_find(ledger->store, id, &entry)) {
        char *error = entry.state == ENTRY_DEAD
                          ? text_format("%s; before that: %s", why, entry.error)
                          : text_copy(why);
        entry.maybe_sent = true;
        trigger_doubt(&entry);
        entry.out_of_order |= entry.parked;
        /* The answer "it did not arrive" must not send a cut file. */
        ledger_kill(ledger, &entry,
                    entry.reason == DEAD_INCOMPLETE ? DEAD_INCOMPLETE : DEAD_IN_DOUBT, error);
        free(error);
    }
    entry_free(&entry);
}

/* A database that still has its key settles the doubt when the file's turn comes. */
static bool leave_to_target(struct ledger *ledger, int64_t id)
{
    struct entry entry;
    if (!settings_keys_settle_takeover(ledger->job))
        return false;
    bool left = queue_find(ledger->store, id, &entry) &&
                ledger->now - entry.received < ledger->job->retention;
    if (left) {
        entry.maybe_sent = true;
        queue_save(ledger->store, &entry);
    }
    entry_free(&entry);
    return left;
}

static bool is_needed(const struct settings *job, struct store *store,
                      const struct owner_view *view)
{
    char *lost = mark_text(store, MARK_OWNER_LOST);
    char *weakness = survey_owner_weakness(job, store);
    bool needed = lost || weakness || view->objection || !view->current || store_has_moved(store);
    free(weakness);
    free(lost);
    return needed;
}

static void take_over_target(struct decision *decision, const struct owner_view *view,
                             struct takeover *result)
{
    struct ledger *ledger = &decision->ledger;
    struct ids unsent = {0};
    queue_each(ledger->store, NULL, gather_unsent, &unsent);
    size_t all = unsent.count;
    unsent.count = 0;
    for (size_t i = 0; i < all; i++)
        if (!leave_to_target(ledger, unsent.items[i]))
            unsent.items[unsent.count++] = unsent.items[i];
    result->doubts += (int64_t)unsent.count;
    json_t *record = record_new("takeover");
    json_put_text(record, "former", view->marks.count ? view->marks.items[0] : NULL);
    json_put_number(record, "doubts", (int64_t)unsent.count);
    ledger_record(ledger, record, decision->decider);
    for (size_t i = 0; i < unsent.count; i++)
        doubt(ledger, unsent.items[i]);
    free(unsent.items);
    if (!targets_is_held_by_restore(ledger->store))
        return;
    int64_t former = mark_number(ledger->store, MARK_FORMER_HOLD);
    mark_set_number(ledger->store, MARK_HELD, former);
    if (!former)
        ledger_record(ledger, record_new("released"), decision->decider);
}

static void take_over(struct decision *decision, const struct owner_view *view,
                      struct takeover *result)
{
    const struct settings *job = decision->ledger.job;
    for (const struct settings *target = job; target; target = target->next) {
        ledger_select(&decision->ledger, target);
        take_over_target(decision, view, result);
    }
    ledger_select(&decision->ledger, job);
    result->doubts += unsorted_doubt_all(decision->ledger.store);
    owner_seize(decision->ledger.store, view);
}

static bool move_mark(const struct desk *desk, struct fs *staging, struct error *err)
{
    struct ledger ledger = {desk->job, &desk->job->order, desk->store, desk->world,
                            .log = desk->log};
    struct owner owner;
    bool ok = owner_open(&owner, &ledger, staging, err) && owner_check(&owner, NULL, err);
    if (!ok && owner.ownership == OWNERSHIP_LOST)
        error_set(err, ERROR_FAILED, "the other copy is still at work. Stop it, and repeat this");
    owner_close(&owner);
    return ok;
}

bool takeover_staging(const struct desk *desk, struct fs *staging, struct takeover *result,
                      struct error *err)
{
    struct owner_view view = {0};
    *result = (struct takeover){0};
    bool ok = store_lock_run(desk->store, err) &&
              (!desk->job->staging.owner_mark ||
               (staging->calls->connect(staging, err) &&
                owner_look(desk->job, desk->store, staging, &view, err)));
    if (ok) {
        struct decision decision;
        decision_begin(&decision, desk);
        result->needed = is_needed(desk->job, desk->store, &view);
        /* The former owner may have known a target that this store does not. And one that is put
         * back later must not find its files free of doubt. */
        ok = targets_add_new(&decision.ledger, err) &&
             (!result->needed || targets_remove_gone(&decision.ledger, err));
        if (ok && result->needed)
            take_over(&decision, &view, result);
        ok = decision_end(&decision, ok, err) && (!result->needed || move_mark(desk, staging, err));
    }
    owner_view_free(&view);
    return ok;
}
