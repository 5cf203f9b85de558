#include "sim/sim.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "sim/auditor.h"
#include "sim/board.h"
#include "sim/companion.h"
#include "sim/database.h"
#include "sim/launch.h"
#include "sim/promises.h"
#include "sim/receiver.h"
#include "sim/senders.h"
#include "sim/service.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    PATIENCE = 400000,
    LONGEST_WATCH = 6 * SECOND,
    LONGEST_CONTEST = 30 * SECOND,
};

static void watch_notices(void *context, const char *path, struct node *node)
{
    struct sim *sim = context;
    if (!node || path_is_hidden(path))
        return;
    if (node->cut_short)
        machine_fail(&sim->machine, "partial: %.30s shows an upload that broke off", path);
    if (path_is_in(path, ACK_FOLDER))
        texts_add(&sim->acks, node->bytes.data);
}

static bool is_open(void *context)
{
    return !disk_is_locked(((struct sim *)context)->disk);
}

static void let_stragglers_in(struct sim *sim, int odds)
{
    struct server *servers[] = {&sim->staging, &sim->target, &sim->companion, &sim->notices};
    for (size_t i = 0; i < COUNT_OF(servers); i++)
        while (servers[i]->late && dice_one_in(sim->dice, odds))
            sim->moment += server_catch_up(servers[i]);
    service_advance(sim->service, sim->machine.ticks);
    database_advance(sim->database, sim->machine.ticks);
}

static void meanwhile(void *context)
{
    struct sim *sim = context;
    receiver_watch_hours(sim);
    let_stragglers_in(sim, sim->lateness);
    if (sim->plan.eager)
        receiver_take_new(sim);
    if (!sim->calm && dice_one_in(sim->dice, sim->plan.greed))
        receiver_snatch(sim);
    if (dice_one_in(sim->dice, sim->bustle))
        sim->actor(sim);
    if (sim->machine.ticks >= sim->stop_at)
        sim->machine.stopping = true;
}

void sim_catch_up(struct sim *sim)
{
    let_stragglers_in(sim, 1);
    service_advance(sim->service, TIME_NEVER);
    database_advance(sim->database, TIME_NEVER);
}

/* No upload stalls for the hour that a claim stays. */
static void pass_time(struct sim *sim, int64_t duration)
{
    if (duration >= 10 * MINUTE && (sim->plan.ready == READY_SETTLE || sim->plan.careless))
        senders_finish_uploads(sim);
    /* Nor does a request take the hour for which a claim is looked for. */
    while (duration >= 10 * MINUTE && server_catch_up(&sim->staging))
        sim->moment++;
    sim->forgetful |= duration > sim->job.retention / 2;
}

void sim_wait(struct sim *sim, int64_t duration)
{
    pass_time(sim, duration);
    sim->machine.ticks += duration;
    let_stragglers_in(sim, duration > MINUTE ? 1 : sim->lateness);
    if (sim->plan.eager)
        receiver_take_new(sim);
    if (!sim->calm && sim->plan.greed && dice_one_in(sim->dice, 2))
        receiver_snatch(sim);
}

void sim_jump(struct sim *sim, int64_t duration)
{
    pass_time(sim, duration);
    senders_watch_clock(sim);
    receiver_watch_hours(sim);
    sim->jumped = true;
    sim->machine.epoch += duration;
    senders_watch_clock(sim);
    sim->moment++;
}

struct slot *sim_slot(struct sim *sim, int feed, const struct position *position)
{
    for (int ordinal = 0; ordinal < sim->plan.files; ordinal++) {
        struct position own = plan_position(&sim->plan, ordinal);
        if (position_compare(&own, position) == 0)
            return &sim->feeds[feed].slots[ordinal];
    }
    return NULL;
}

struct document *sim_document(struct sim *sim, const struct entry *entry)
{
    int feed = entry->lane[0] ? entry->lane[0] - 'a' : 0;
    return document_of_entry(sim, entry->sha256.hex, sim_slot(sim, feed, &entry->position));
}

struct store *sim_console(struct sim *sim)
{
    if (sim->console || sim->machine.halt)
        return sim->console;
    struct error err = {0};
    bool observing = sim->machine.observing;
    sim->machine.observing = true;
    sim->console = store_open(settings_location(&sim->job), sim->job.name, &err);
    sim->machine.observing = observing;
    if (!sim->console && err.kind != ERROR_NOT_FOUND)
        machine_fail(&sim->machine, "store: it cannot be opened: %s", err.text);
    error_clear(&err);
    return sim->console;
}

struct desk sim_desk(struct sim *sim)
{
    return (struct desk){&sim->job, sim_console(sim), &sim->machine.world, &sim->log,
                         .decider = {"operator", "because"}};
}

void sim_close_console(struct sim *sim)
{
    sim->machine.observing = true;
    store_close(sim->console);
    sim->machine.observing = false;
    sim->console = NULL;
}

void sim_copy_store(struct sim *sim)
{
    machine_note(&sim->machine, "== the state folder is copied");
    sim_close_console(sim);
    disk_copy(sim->disk);
}

void sim_roll_back(struct sim *sim)
{
    machine_note(&sim->machine, "== the copy is put back");
    sim_close_console(sim);
    disk_put_back(sim->disk);
    char *lock = file_join(sim->job.state, "run.lock");
    unlink(lock);
    free(lock);
    sim->rolled_back = sim->forgetful = true;
    for (int i = 0; i < FEED_LIMIT; i++)
        sim->feeds[i].held = false;
}

static void reboot(struct sim *sim)
{
    struct machine *machine = &sim->machine;
    if (machine->halt == HALT_POWER || dice_one_in(sim->dice, 2))
        sim_close_console(sim);
    if (machine->halt == HALT_POWER) {
        disk_lose_power(sim->disk);
        folder_lose_power(&sim->staging.folder, sim->dice);
        receiver_lose_power(sim);
        auditor_start_over(sim->auditor);
    }
    *(machine->halt == HALT_POWER ? &sim->power_cuts : &sim->kills) += 1;
    machine->halt = HALT_NONE;
}

/* Unless the console is open anyway, looking must not do the next run's recovery for it. */
static void inspect(struct sim *sim, const struct ending *ending)
{
    bool traceless = !sim->console && (!ending->finished || dice_one_in(sim->dice, 8));
    if (traceless)
        disk_remember(sim->disk);
    sim->machine.observing = true;
    promises_check(sim, ending);
    sim->machine.observing = false;
    if (traceless) {
        sim_close_console(sim);
        disk_revert(sim->disk);
    }
}

/* A `wait` below 0 is `watch`. */
static enum standing play(struct sim *sim, int64_t wait)
{
    struct machine *machine = &sim->machine;
    struct error err = {0};
    long mishaps = machine->mishaps;
    int64_t moment = sim->moment;
    bool troubled = sim->troubled || board_is_held(sim->board);
    machine->patience = PATIENCE;
    sim->stop_at = wait < 0 ? machine->ticks + dice_below(sim->dice, LONGEST_WATCH) : TIME_NEVER;
    sim->running = true;
    struct ending ending = {0};
    bool ok = launch_eoio(sim, 0, wait, &ending.standing, &err);
    sim->running = false;

    /* A watch that has only stood by tells nothing of the job. */
    ending.finished = ok && !machine->halt && !(sim->plan.hosts && wait < 0);
    ending.undisturbed = ending.finished && !machine->stopping && !troubled &&
                         machine->mishaps == mishaps && sim->moment == moment;
    if (!ok && !sim->rolled_back && !machine->halt && !troubled && machine->mishaps == mishaps &&
        sim->moment == moment)
        machine_fail(machine, "progress: a run fails without cause: %s", err.text);
    error_clear(&err);
    machine->stopping = false;
    if (machine->halt && !machine->failure)
        reboot(sim);
    if (!machine->failure && !sim->rolled_back)
        inspect(sim, &ending);
    return ending.finished ? ending.standing : STANDING_NEEDS_PERSON;
}

struct host {
    struct sim *sim;
    int number;
};

/* Starts eoio again and again, as a service or from cron. */
static void keep_host(void *argument)
{
    const struct host *host = argument;
    struct sim *sim = host->sim;
    struct machine *machine = &sim->machine;
    machine_enter_host(machine, host->number);
    bool watches = !dice_one_in(sim->dice, 4);
    while (!machine->failure && machine->ticks < sim->stop_at) {
        struct error err = {0};
        enum standing standing;
        launch_eoio(sim, host->number, watches ? -1 : SECOND, &standing, &err);
        if (err.kind == ERROR_REFUSED || err.kind == ERROR_USAGE)
            machine_fail(machine, "progress: a host gives up: %s", err.text);
        error_clear(&err);
        machine->world.sleep(&machine->world, dice_below(sim->dice, 8 * SECOND));
        sim->kills += machine->halt && !machine->failure;
        machine->halt = machine->failure ? HALT_KILL : HALT_NONE;
        machine->stopping = false;
    }
    machine_process(machine)->cut_until = 0;
}

void sim_contest(struct sim *sim)
{
    struct machine *machine = &sim->machine;
    const struct world *world = &machine->world;
    struct host hosts[HOST_LIMIT];
    void *threads[HOST_LIMIT];
    machine->patience = PATIENCE;
    machine->weather.halt = HALT_KILL;
    sim->stop_at =
        machine->ticks + LONGEST_CONTEST / 3 + dice_below(sim->dice, LONGEST_CONTEST * 2 / 3);
    sim->running = true;
    for (int i = 0; i < HOST_LIMIT; i++) {
        hosts[i] = (struct host){sim, i};
        threads[i] = world->spawn(world, keep_host, &hosts[i]);
    }
    for (int i = 0; i < HOST_LIMIT; i++)
        world->join(world, threads[i]);
    sim->running = false;
    if (!machine->failure)
        inspect(sim, &(struct ending){0});
}

bool sim_has_sleeper(const struct sim *sim)
{
    for (int i = 1; i <= HOST_LIMIT && sim->running; i++)
        if (machine_is_stale(&sim->machine, &sim->machine.processes[i]))
            return true;
    return false;
}

enum standing sim_run(struct sim *sim, int64_t wait)
{
    return play(sim, wait);
}

void sim_watch(struct sim *sim)
{
    play(sim, -1);
}

static void start_servers(struct sim *sim)
{
    server_start(&sim->staging, &sim->machine, SEAM_STAGING, sim->plan.staging);
    server_start(&sim->target, &sim->machine, SEAM_TARGET, sim->plan.target);
    server_start(
        &sim->notices, &sim->machine, SEAM_NOTICES,
        (struct traits){.links = sim->plan.target.links, .replaces = !sim->plan.target.links});
    sim->target.watch = receiver_watch;
    sim->notices.watch = watch_notices;
    sim->target.context = sim->notices.context = sim;
}

struct sim *sim_new(const struct fixtures *fixtures, const struct plan *plan, uint64_t seed,
                    FILE *trace)
{
    struct sim *sim = memory_new(1, sizeof *sim);
    machine_start(&sim->machine, seed, trace);
    sim->machine.is_open = is_open;
    sim->machine.meanwhile = meanwhile;
    sim->machine.context = sim;
    sim->dice = &sim->machine.dice;
    sim->plan = *plan;
    sim->job = plan_settings(plan, fixtures);
    sim->log = (struct log){.out = trace, .job = "          says", .verbose = true};
    sim->lateness = 2 << dice_below(sim->dice, 6);
    sim->disk = disk_new(&sim->machine);
    sim->service = service_new(sim);
    sim->database = database_new(sim);
    sim->board = board_new(&sim->machine, sim->job.name);
    sim->auditor = auditor_new(sim);
    start_servers(sim);
    companion_start(sim);
    for (int i = 0; i < plan->feeds; i++) {
        sim->feeds[i].lane[0] = (char)('a' + i);
        for (int ordinal = 0; ordinal < plan->files; ordinal++)
            sim->feeds[i].slots[ordinal] = (struct slot){&sim->feeds[i], .ordinal = ordinal};
    }
    char *text = trace ? plan_text(plan) : NULL;
    machine_note(&sim->machine, "%s", text);
    free(text);
    return sim;
}

char *sim_free(struct sim *sim)
{
    sim_close_console(sim);
    auditor_free(sim->auditor);
    service_free(sim->service);
    database_free(sim->database);
    board_free(sim->board);
    server_finish(&sim->staging);
    server_finish(&sim->target);
    server_finish(&sim->notices);
    companion_finish(sim);
    disk_free(sim->disk);
    for (int i = 0; i < sim->document_count; i++) {
        free(sim->documents[i]->name);
        buffer_free(&sim->documents[i]->bytes);
        buffer_free(&sim->documents[i]->staged);
        free(sim->documents[i]);
    }
    texts_free(&sim->alerts);
    texts_free(&sim->acks);
    char *failure = machine_finish(&sim->machine);
    free(sim);
    return failure;
}
