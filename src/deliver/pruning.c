#include "eoio/deliver/pruning.h"

#include "eoio/base/stop.h"
#include "eoio/ledger/refusal.h"
#include "eoio/store/journal.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    PRUNING_INTERVAL = 60 * 60 * 1000
};

static bool lower_to_doubt(void *context, const struct entry *entry)
{
    int64_t *time = context;
    if (entry->state == ENTRY_PREPARED || (entry->maybe_sent && entry->state != ENTRY_DROPPED))
        *time = MIN(*time, entry->received);
    return true;
}

/* A job that has delivered nothing since its last horizon leaves the target alone. */
static bool is_due(const struct ledger *ledger, int64_t horizon)
{
    int64_t last = mark_number(ledger->store, MARK_PRUNED);
    return horizon > 0 && llabs(horizon - last) >= MIN(ledger->job->retention, PRUNING_INTERVAL) &&
           journal_latest(ledger->store, "delivered") >= MAX(MIN(last, horizon), 1);
}

bool pruning_run(struct delivery *delivery, struct error *err)
{
    struct ledger *ledger = delivery->ledger;
    struct target *target = delivery->target;
    if (!target->calls->prune || delivery->refused || delivery->held || delivery->outage.tries ||
        stop_requested() || !target_is_open(target, NULL))
        return true;
    int64_t oldest = ledger->world->now(ledger->world);
    int64_t horizon = oldest - ledger->job->retention;
    store_view(ledger->store);
    bool due = is_due(ledger, horizon);
    if (due)
        queue_each(ledger->store, NULL, lower_to_doubt, &oldest);
    if (!store_end(ledger->store, err))
        return false;
    if (!due)
        return true;
    struct error trouble = {0};
    int64_t before = oldest - ledger->job->retention;
    if (before > 0 && !target->calls->prune(target, before, &trouble) &&
        trouble.kind != ERROR_STOPPED)
        log_say(ledger->log, LOG_WARNING,
                "cannot remove old keys from the database; eoio will try again: %s", trouble.text);
    ledger_begin(ledger);
    mark_set_number(ledger->store, MARK_PRUNED, horizon);
    if (trouble.kind == ERROR_REFUSED)
        refusal_begin(ledger, trouble.text);
    error_clear(&trouble);
    return ledger_end(ledger, err);
}
