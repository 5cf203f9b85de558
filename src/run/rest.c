#include "eoio/run/rest.h"

#include "eoio/store/journal.h"

enum {
    REST_AFTER = 1000
};

static void foresee_time(struct forecast *forecast, int64_t time)
{
    if (time > forecast->polled && time < forecast->until)
        forecast->until = time;
}

/* A finding may change by time alone, and a gap is skipped only after a later poll. */
static void foresee_finding(void *context, const struct finding *finding)
{
    struct workers *workers = context;
    const struct settings *job = workers->ledger->job;
    foresee_time(&workers->reviewed, finding->wake);
    if (job->order.gaps == GAPS_SKIP)
        foresee_time(&workers->reviewed, finding->since + job->order.skip_after);
}

void rest_foresee(struct workers *workers, const struct ledger *ledger, struct error *err)
{
    struct forecast *forecast = &workers->reviewed;
    store_view(ledger->store);
    forecast->journal = journal_length(ledger->store);
    forecast->until = glance_good_until(ledger->job, ledger->store, forecast->polled);
    foresee_time(forecast, workers->review.due);
    survey_take(ledger->job, ledger->store, workers_now(workers), foresee_finding, workers);
    store_end(ledger->store, err);
}

bool rest_is_steady(const struct workers *workers)
{
    const struct poll_report *polled = &workers->polled;
    return workers->glance && !workers_busy(workers, ROLE_PICKUP) &&
           glance_is_steady(workers->glance) && !polled->pending && !polled->interrupted &&
           !polled->left && polled->settles_at == TIME_NEVER;
}

static bool may_glance(const struct workers *workers)
{
    const struct forecast *forecast = &workers->forecast;
    int64_t now = workers_now(workers);
    return rest_is_steady(workers) && forecast->polled == workers->at_poll.polled &&
           forecast->journal == workers->at_poll.journal && now >= forecast->polled &&
           now < forecast->until && workers_ticks(workers) < workers->at_poll.until &&
           !owner_is_due(&workers->owner);
}

bool rest_direct_glances(struct workers *workers, bool closing)
{
    struct glance *glance = workers->glance;
    if (!glance)
        return false;
    glance_collect(glance, &workers->pace.poll_at);
    pace_look(&workers->pace, workers->review.due, workers_now(workers), workers_ticks(workers));
    bool wanted = !closing && may_glance(workers);
    if (glance_is_running(glance) && !wanted) {
        glance_cancel(glance);
    } else if (!glance_is_running(glance) && wanted) {
        glance_start(glance, workers->pace.poll_at, &workers->bell);
        workers->pace.poll_at = TIME_NEVER;
    }
    return glance_is_running(glance);
}

bool rest_has_slow_glance(const struct workers *workers)
{
    int64_t since = workers->glance ? glance_since(workers->glance) : 0;
    return since && workers_now(workers) - since >= survey_slow_after(workers->ledger->job);
}

static bool is_anybody_busy(const struct workers *workers)
{
    bool any = false;
    for (enum role role = 0; role < workers->count; role++)
        any |= workers_busy(workers, role);
    return any;
}

static bool measure_journal(struct store *store, int64_t *length, struct error *err)
{
    store_view(store);
    *length = journal_length(store);
    return store_end(store, err);
}

/* Returns whether any is at it. Alone, a job keeps what a retry will need. */
static bool release_targets(struct workers *workers)
{
    bool any = false;
    for (size_t i = 0; i < workers->target_count; i++) {
        struct deliverer *deliverer = &workers->deliverers[i];
        if (deliverer->released || (!workers->gate && deliverer->retry_at != TIME_NEVER))
            continue;
        any = deliverer->releasing = true;
        worker_start(deliverer->worker);
    }
    return any;
}

/* Alone, a job stays ready for a moment, since files often come in a row. */
void rest_begin(struct workers *workers)
{
    if (workers->resting ||
        (!workers->gate && workers_ticks(workers) - workers->worked < REST_AFTER) ||
        is_anybody_busy(workers) || pace_hurry(&workers->pace, workers_ticks(workers)))
        return;
    if (release_targets(workers))
        return;
    /* The last to work, so its store is still open. */
    struct worker *findings = &workers->all[ROLE_FINDINGS];
    int64_t journal = 0;
    if (!measure_journal(findings->ledger.store, &journal, &findings->failure))
        return;
    for (struct worker *worker = workers->all; worker < workers->all + workers->count; worker++) {
        worker->journal = journal > worker->journal ? journal : worker->journal;
        store_rest(worker->ledger.store);
    }
    store_rest(workers->ledger->store);
    if (workers->sorter)
        sorter_rest(workers->sorter);
    workers->resting = true;
    gate_leave(workers->gate, *workers->ticket);
}

bool rest_reopen_store(struct worker *worker, struct error *err)
{
    int64_t journal = 0;
    if (worker->journal && !measure_journal(worker->ledger.store, &journal, err))
        return false;
    if (journal < worker->journal)
        return error_set(err, ERROR_STORE, "%s has been replaced by an older copy",
                         worker->ledger.job->state);
    worker->journal = 0;
    return true;
}

bool rest_is_over(void *context)
{
    const struct workers *workers = context;
    uint64_t news = workers->news;
    return workers_stopping(workers) || store_has_news(workers->ledger->store, &news) ||
           owner_is_due(&workers->owner) || rest_has_slow_glance(workers) != workers->waited ||
           pace_owes_look(&workers->pace, workers->review.due, workers_now(workers)) ||
           (workers->glance && glance_is_running(workers->glance) && !may_glance(workers));
}
