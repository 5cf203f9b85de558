/* Retiring a lane whose sender has gone. */

#include "eoio/ledger/retired.h"
#include "eoio/operate/decision.h"
#include "eoio/store/queue.h"

#include <inttypes.h>
#include <stdlib.h>

static bool count_entry(void *count, const struct entry *entry)
{
    (void)entry;
    ++*(int64_t *)count;
    return true;
}

static bool is_idle(struct store *store, const struct lane *lane, struct error *err)
{
    int64_t stored = 0;
    queue_each(store, lane->name, count_entry, &stored);
    if (stored)
        return error_set(err, ERROR_FAILED,
                         "only an empty lane can be forgotten, and %s still has %" PRId64
                         " in its queue or among the dead letters. See eoio status",
                         lane->name, stored);
    return !lane->held ||
           error_set(err, ERROR_FAILED, "the lane %s is held. Release it first", lane->name);
}

static void warn_if_expected(const struct desk *desk, const char *lane)
{
    bool named = false;
    for (size_t i = 0; i < desk->job->expectation_count; i++) {
        const struct texts *lanes = &desk->job->expectations[i].lanes;
        for (size_t k = 0; k < lanes->count; k++)
            named |= text_equal(lanes->items[k], lane);
    }
    if (named)
        log_say(desk->log, LOG_WARNING,
                "%s still names %s under [expect] lanes. Take it out there, or it will be missed",
                desk->job->path, lane);
}

bool decide_forget_lane(const struct desk *desk, const char *lane, bool *changed, struct error *err)
{
    struct decision decision;
    struct lane found = {0};
    bool ok = decision_begin(&decision, desk);
    *changed = false;
    while (ok && decision_next_target(&decision)) {
        free(found.name);
        ok = decision_find_lane(&decision, lane, &found, err);
        if (ok && !is_idle(desk->store, &found, err)) {
            decision_blame_target(&decision, err);
            ok = false;
        }
        *changed |= ok && retired_add(&decision.ledger, &found, decision.decider);
    }
    ok = decision_end(&decision, ok, err);
    if (ok)
        warn_if_expected(desk, found.name);
    free(found.name);
    return ok;
}
