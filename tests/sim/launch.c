#include "sim/launch.h"

#include "eoio/base/memory.h"
#include "sim/board.h"
#include "sim/companion.h"
#include "sim/database.h"
#include "sim/service.h"

#include <stdlib.h>
#include <sys/param.h>

/* The alert sender has no context, but its settings lie inside the simulation. */
static struct sim *sim_of_alerts(const struct alert_settings *settings)
{
    return (struct sim *)((char *)settings - offsetof(struct sim, job.alert));
}

static bool send_alert(const struct alert_settings *settings, enum channel channel,
                       const char *alert, struct error *err)
{
    (void)channel;
    struct sim *sim = sim_of_alerts(settings);
    machine_pause(&sim->machine);
    enum mishap mishap =
        sim->notices.down ? MISHAP_REFUSED : machine_call(&sim->machine, SEAM_NOTICES);
    if (mishap == MISHAP_NONE || mishap == MISHAP_UNANSWERED) {
        machine_note(&sim->machine, "  alert %s", alert);
        texts_add(&sim->alerts, alert);
    }
    return !mishap || error_set(err, ERROR_UNREACHABLE, "the alert command failed");
}

static struct target *watched_target(struct sim *sim)
{
    if (plan_has_folder(&sim->plan))
        return folder_target_new(&sim->view->target, server_connect(&sim->target),
                                 &sim->machine.world);
    return sim->plan.receiver == RECEIVER_DATABASE ? database_connect(sim->database)
                                                   : service_connect(sim->service);
}

static void renew_targets(const struct settings *job, const struct run_parts *parts)
{
    struct sim *sim = sim_of_alerts(&job->alert);
    bool second = sim->view != &sim->job;
    target_free(parts->targets[0]);
    target_free(parts->targets[1]);
    if (sim->plan.companion)
        parts->targets[!second] = companion_target(sim);
    parts->targets[second] = watched_target(sim);
}

static struct run_parts parts_of(struct sim *sim)
{
    struct run_parts parts = {
        .world = &sim->machine.world,
        .log = &sim->log,
        .staging = server_connect(&sim->staging),
        .targets = memory_new(3, sizeof(struct target *)),
        .courier = {.ack = sim->plan.acks ? server_connect(&sim->notices) : NULL,
                    .dead_copy = sim->plan.copies ? server_connect(&sim->notices) : NULL,
                    .send = send_alert},
        .renew_targets = renew_targets,
    };
    renew_targets(&sim->job, &parts);
    return parts;
}

static struct keeper *keeper_of(struct sim *sim, int host, const char *command)
{
    struct process *process = machine_process(&sim->machine);
    struct holder self = {.host = text_format("%c", 'A' + host),
                          .pid = sim->runs,
                          .machine = text_copy(""),
                          .command = text_copy(command)};
    process->well_since = MAX(process->well_since, sim->machine.ticks);
    return keeper_new(board_connect(sim->board), self, &sim->machine.world, &sim->log);
}

bool launch_eoio(struct sim *sim, int host, int64_t wait, enum standing *standing,
                 struct error *err)
{
    const char *command = wait < 0 ? "watch" : "run";
    machine_note(&sim->machine, "== %s %ld", command, ++sim->runs);
    struct run_parts parts = parts_of(sim);
    struct keeper *keeper = sim->plan.hosts ? keeper_of(sim, host, command) : NULL;
    if (keeper)
        parts.lease =
            keeper_offer(keeper, (struct lease_offer){sim->job.name, "0", .log = &sim->log});
    struct run_result result = {0};
    bool ok = wait < 0 ? run_watch(&sim->job, &parts, &result, err)
                       : run_batch(&sim->job, &parts, wait, &result, err);
    machine_note(&sim->machine, "== %s, standing %d", ok ? "done" : err->text, result.standing);
    *standing = result.standing;
    free(result.targets);
    run_parts_free(&parts);
    keeper_free(keeper);
    return ok;
}
