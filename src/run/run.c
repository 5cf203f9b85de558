#include "eoio/run/run.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/ledger/config.h"
#include "eoio/run/director.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"
#include "eoio/store/unsorted.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    NAP = 200,
    FINDINGS_TOLD = 25,
};

static bool open_store(struct ledger *ledger, struct error *err)
{
    const struct settings *job = ledger->job;
    bool created = false;
    ledger->store = store_create(settings_location(job), job->name, ledger->world, &created, err);
    if (created && ledger->store)
        log_say(ledger->log, LOG_INFO, "created a new store in %s", job->state);
    if (!ledger->store || !store_lock_run(ledger->store, err))
        return false;
    ledger_begin(ledger);
    if (!config_adopt(ledger, err))
        return ledger_abandon(ledger, err);
    review_start(ledger);
    /* A killed run's last commit may be visible but not yet on disk. Any write syncs it too. */
    mark_raise(ledger->store, MARK_GENERATION);
    return ledger_end(ledger, err) && payloads_sweep(ledger->store, err);
}

struct telling {
    const struct log *log;
    int64_t count;
};

static void tell(void *context, const struct finding *finding)
{
    struct telling *telling = context;
    if (finding->standing == STANDING_CLEAR && finding->routine)
        return;
    if (telling->count++ < FINDINGS_TOLD)
        review_tell(telling->log, finding);
}

static bool conclude(struct ledger *ledger, bool watching, struct run_result *result,
                     struct error *err)
{
    struct telling telling = {ledger->log, 0};
    store_view(ledger->store);
    result->standing = survey_take(ledger->job, ledger->store, ledger->world->now(ledger->world),
                                   watching ? NULL : tell, &telling);
    result->left = result->dead_letters = 0;
    size_t at = 0;
    for (const struct settings *view = ledger->job; view; view = view->next, at++) {
        store_select_target(ledger->store, view->target.name);
        struct queue_depth depth = queue_depth(ledger->store);
        result->left += depth.entries - depth.dead;
        result->dead_letters += depth.dead;
        if (result->targets) {
            result->targets[at].left = depth.entries - depth.dead;
            result->targets[at].dead_letters = depth.dead;
        }
    }
    store_select_target(ledger->store, NULL);
    struct unsorted_depth unsorted = unsorted_depth(ledger->store);
    result->left += unsorted.files;
    free(unsorted.trouble);
    if (telling.count > FINDINGS_TOLD)
        log_say(ledger->log, LOG_WARNING, "and %" PRId64 " more, which eoio status lists",
                telling.count - FINDINGS_TOLD);
    return store_end(ledger->store, err);
}

/* Sets *started once the store is open and ours. */
static bool run_once(const struct settings *job, const struct run_parts *parts, int64_t wait,
                     struct run_result *result, bool *started, struct error *err)
{
    struct ledger ledger = {job, &job->order, .world = parts->world, .log = parts->log};
    bool watching = wait == TIME_NEVER;
    uint64_t ticket = gate_enter(parts->gate);
    bool ok = open_store(&ledger, err);
    gate_stir(parts->gate, ticket);
    *started = false;
    if (ok) {
        struct workers workers;
        *started = workers_open(&workers, &ledger, parts, wait, &ticket, err);
        ok = *started && director_run(&workers, err) && conclude(&ledger, watching, result, err);
        if (ok && watching && workers.owner.ownership == OWNERSHIP_LOST)
            ok = error_set(err, ERROR_REFUSED, "this store has to take over before it can go on");
        workers_close(&workers, result);
    }
    if (!ok)
        result->standing = err->kind == ERROR_BUSY ? STANDING_WAITS : STANDING_NEEDS_PERSON;
    store_close(ledger.store);
    gate_leave(parts->gate, ticket);
    return ok;
}

struct store_alert {
    const struct settings *job;
    const struct run_parts *parts;
    enum channel channel;
    const char *text;
    void *thread;
};

static void send_store_alert(void *argument)
{
    const struct store_alert *alert = argument;
    struct error error = {0};
    if (!alert->parts->courier.send(&alert->job->alert, alert->channel, alert->text, &error))
        log_say(alert->parts->log, LOG_ERROR, "cannot alert by %s: %s",
                channel_name(alert->channel), error.text);
    error_clear(&error);
}

/* By all channels at once, so that a slow one keeps no other waiting. */
static void alert_store(const struct settings *job, const struct run_parts *parts,
                        const struct error *failure)
{
    const struct world *world = parts->world;
    char *text = review_store_alert(job, failure->text, world->now(world));
    struct store_alert alerts[CHANNEL_COUNT];
    size_t count = 0;
    uint64_t ticket = gate_enter(parts->gate);
    for (unsigned channel = 0; channel < CHANNEL_COUNT; channel++) {
        if (!channel_is_set(&job->alert, channel))
            continue;
        struct store_alert *alert = &alerts[count++];
        *alert = (struct store_alert){job, parts, channel, text, NULL};
        alert->thread = world->spawn(world, send_store_alert, alert);
    }
    for (size_t i = 0; i < count; i++)
        world->join(world, alerts[i].thread);
    gate_leave(parts->gate, ticket);
    free(text);
}

static struct run_result result_new(const struct settings *job)
{
    struct run_result result = {0};
    if (job->next)
        result.targets = memory_new(settings_target_count(job), sizeof *result.targets);
    return result;
}

bool run_batch(const struct settings *job, const struct run_parts *parts, int64_t wait,
               struct run_result *result, struct error *err)
{
    bool started = false;
    *result = result_new(job);
    if (run_once(job, parts, wait, result, &started, err))
        return true;
    if (err->kind == ERROR_STORE)
        alert_store(job, parts, err);
    return false;
}

bool run_watch(const struct settings *job, const struct run_parts *parts, struct run_result *result,
               struct error *err)
{
    const struct world *world = parts->world;
    struct error told = {0};
    bool ever_started = false;
    bool started = false;
    bool ok = false;
    *result = result_new(job);
    while (!(ok = run_once(job, parts, TIME_NEVER, result, &started, err))) {
        ever_started |= started;
        bool news = !text_equal(err->text, told.text);
        if (news && err->kind == ERROR_STORE)
            alert_store(job, parts, err);
        if (err->kind != ERROR_BUSY && !(err->kind == ERROR_STORE && ever_started))
            break;
        if (news)
            log_say(parts->log, LOG_ERROR, "%s; trying again", err->text);
        error_copy(&told, err);
        for (int64_t slept = 0; slept < job->staging.interval && !stop_requested(); slept += NAP)
            world->sleep(world, NAP);
        if (stop_requested())
            break;
        error_clear(err);
    }
    error_clear(&told);
    return ok;
}

struct run_parts run_parts_new(const struct settings *job, const struct log *log)
{
    size_t count = settings_target_count(job);
    struct target **targets = memory_new(count + 1, sizeof(struct target *));
    const struct settings *view = job;
    for (size_t i = 0; i < count; i++, view = view->next)
        targets[i] = target_new(&view->target, job->state);
    return (struct run_parts){
        .world = &world_real,
        .log = log,
        .staging = fs_new(&job->staging.folder),
        .targets = targets,
        .courier = {.ack = job->ack.url ? fs_new(&job->ack) : NULL,
                    .dead_copy = job->dead_copy.url ? fs_new(&job->dead_copy) : NULL,
                    .send = channel_send},
    };
}

void run_parts_free(struct run_parts *parts)
{
    fs_free(parts->staging);
    for (struct target **target = parts->targets; *target; target++)
        target_free(*target);
    free(parts->targets);
    fs_free(parts->courier.ack);
    fs_free(parts->courier.dead_copy);
}
