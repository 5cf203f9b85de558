#include "eoio/operate/holder_status.h"

#include "eoio/base/memory.h"
#include "eoio/ledger/handover.h"
#include "eoio/pickup/glance.h"
#include "eoio/store/journal.h"
#include "eoio/store/lease_tables.h"
#include "eoio/store/marks.h"

static json_t *describe(const struct holder *process, bool differs)
{
    json_t *object = memory_must(json_object());
    json_put_text(object, "command", process->command);
    json_put_text(object, "host", process->host);
    json_put_number(object, "pid", process->pid);
    json_put_flag(object, "differs", differs);
    return object;
}

/* The store hears of a new holder a moment after the board. */
static json_t *describe_holder(const struct job_holders *holders, const struct settings *job,
                               struct store *store)
{
    json_t *holder =
        describe(&holders->holder,
                 holders->fingerprint && !text_equal(holders->fingerprint, job->fingerprint.hex));
    json_t *last = handover_last_holder(store);
    if (text_equal(json_get_text(last, "host"), holders->holder.host) &&
        json_get_number(last, "pid") == holders->holder.pid) {
        json_put_text(holder, "since", json_get_text(last, "since"));
        json_put_number(holder, "epoch", json_get_number(last, "epoch"));
    }
    json_decref(last);
    return holder;
}

/* Returns when the holder last glanced at staging. */
static int64_t put_processes(json_t *status, const struct settings *job, struct store *store)
{
    struct job_holders holders = lease_tables_holders(store);
    json_t *standby = memory_must(json_array());
    json_t *handover = handover_last(store);
    for (const struct standby *at = holders.standbys; at < holders.standbys + holders.standby_count;
         at++)
        json_array_append_new(standby, describe(&at->process, holders.holder.id && at->differs));
    json_put_flag(status, "running", holders.holder.id != NULL);
    json_object_del(status, "holder");
    if (holders.holder.id)
        json_object_set_new(status, "holder", describe_holder(&holders, job, store));
    json_object_set_new(status, "standby", standby);
    if (handover)
        json_object_set_new(status, "handover", handover);
    json_put_number(status, "handovers_total", journal_total(store, "handover"));
    int64_t glanced = holders.polled;
    job_holders_free(&holders);
    return glanced;
}

void holder_status_put(json_t *status, const struct settings *job, struct store *store)
{
    bool shared = store_is_shared(store);
    int64_t polled = mark_number(store, MARK_DRAINED_AT);
    int64_t glanced = shared ? put_processes(status, job, store) : glance_latest(job);
    if (!shared)
        json_put_flag(status, "running", store_is_running(store));
    if (polled)
        json_put_time(status, "last_poll", glanced > polled ? glanced : polled);
}
