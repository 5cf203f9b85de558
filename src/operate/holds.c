/* Pausing delivery, and letting it go on: after a hold, a refusal or a back-off. */

#include "eoio/core/record.h"
#include "eoio/ledger/outage.h"
#include "eoio/ledger/refusal.h"
#include "eoio/ledger/sequencer.h"
#include "eoio/ledger/targets.h"
#include "eoio/operate/decision.h"
#include "eoio/sftp/backoff.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"
#include "eoio/store/unsorted.h"

#include <stdlib.h>

static void switch_target(struct ledger *ledger, bool held)
{
    /* It is to outlast the takeover that ends the hold of a restore. */
    if (held && targets_is_held_by_restore(ledger->store) &&
        !mark_number(ledger->store, MARK_FORMER_HOLD))
        mark_set_number(ledger->store, MARK_FORMER_HOLD, ledger->now);
    if (!held || !mark_number(ledger->store, MARK_HELD))
        mark_set_number(ledger->store, MARK_HELD, held ? ledger->now : 0);
    struct texts lanes = lanes_active(ledger->store);
    for (size_t i = 0; i < lanes.count; i++)
        lanes_touch(ledger->store, lanes.items[i]);
    texts_free(&lanes);
}

static bool hold_here(struct decision *decision, const char *lane, bool held, struct error *err)
{
    struct ledger *ledger = &decision->ledger;
    struct lane found = {0};
    bool ok = !lane || decision_find_lane(decision, lane, &found, err);
    if (ok && lane) {
        if (!held || !found.held)
            found.held = held ? ledger->now : 0;
        lanes_save(ledger->store, &found);
    } else if (ok) {
        switch_target(ledger, held);
    }
    json_t *record = record_new(held ? "held" : "released");
    json_put_text(record, "lane", found.name && *found.name ? found.name : NULL);
    ledger_record(ledger, record, decision->decider);
    if (held)
        mark_raise(ledger->store, MARK_GENERATION);
    free(found.name);
    return ok;
}

bool decide_hold(const struct desk *desk, const char *lane, bool held, struct error *err)
{
    struct decision decision;
    bool ok = decision_begin(&decision, desk);
    while (ok && decision_next_target(&decision))
        ok = hold_here(&decision, lane, held, err);
    return decision_end(&decision, ok, err);
}

static bool end_backoff(struct ledger *ledger, const char *lane)
{
    struct outlook outlook;
    sequencer_look(ledger->rules, ledger->store, lane, ledger->now, 1, &outlook);
    struct entry *head = outlook.front.items;
    bool waits = head && entry_backs_off(head);
    if (waits) {
        head->due = 0;
        queue_save(ledger->store, head);
    }
    outlook_free(&outlook);
    return waits;
}

static int64_t end_backoffs(struct ledger *ledger)
{
    struct texts lanes = lanes_active(ledger->store);
    int64_t count = 0;
    for (size_t i = 0; i < lanes.count; i++)
        count += end_backoff(ledger, lanes.items[i]);
    texts_free(&lanes);
    return count;
}

static void resume_here(struct decision *decision, const char *lane, struct resumed *resumed)
{
    struct ledger *ledger = &decision->ledger;
    bool stopped = refusal_end(ledger->store);
    stopped |= refusal_end_pause(ledger);
    bool outage = outage_end_wait(ledger->store);
    int64_t lanes = lane ? end_backoff(ledger, lane) : end_backoffs(ledger);
    lanes += outage && !lanes;
    if (stopped || lanes) {
        json_t *record = record_new("released");
        json_put_text(record, "lane", stopped ? NULL : lane);
        json_put_text(record, "cause", stopped ? "refused" : "retry");
        ledger_record(ledger, record, decision->decider);
    }
    resumed->stopped |= stopped;
    resumed->lanes += lanes;
}

static bool resume_sorting(struct ledger *ledger)
{
    bool waits = unsorted_next_due(ledger->store, ledger->now) != TIME_NEVER;
    if (waits)
        unsorted_hurry(ledger->store, ledger->now);
    return waits;
}

/* Each host keeps its own back-offs, and hears through the store that they are over. */
static bool resume_logins(struct ledger *ledger)
{
    if (!store_is_shared(ledger->store))
        return backoff_end_all(ledger->job->state);
    mark_raise(ledger->store, MARK_RESUMES);
    return mark_number(ledger->store, MARK_STAGING_SINCE);
}

bool resume_delivery(const struct desk *desk, const char *lane, struct resumed *resumed,
                     struct error *err)
{
    struct decision decision;
    struct lane found = {0};
    bool ok = decision_begin(&decision, desk) &&
              (!lane || decision_find_lane(&decision, lane, &found, err));
    *resumed = (struct resumed){.login = ok && resume_logins(&decision.ledger)};
    resumed->sorting = ok && !desk->only && resume_sorting(&decision.ledger);
    while (ok && decision_next_target(&decision))
        resume_here(&decision, found.name, resumed);
    free(found.name);
    return decision_end(&decision, ok, err);
}
