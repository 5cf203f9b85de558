#include "sim/story.h"

#include "eoio/base/memory.h"
#include "eoio/core/schedule.h"
#include "eoio/store/queue.h"
#include "sim/auditor.h"
#include "sim/board.h"
#include "sim/operator.h"
#include "sim/promises.h"
#include "sim/receiver.h"
#include "sim/senders.h"

#include <stdlib.h>
#include <string.h>

enum {
    CALM_ROUNDS = 20
};

static int one_of(struct dice *dice, int rare, int common)
{
    return dice_one_in(dice, 3) ? 0 : dice_one_in(dice, 2) ? rare : common;
}

/* Most kinds of trouble are absent from any one run, so that the others get far. */
static struct weather roll_weather(struct dice *dice)
{
    struct weather weather = {.halt = dice_one_in(dice, 3) ? HALT_KILL : HALT_POWER};
    weather.mishap_odds[SEAM_STAGING] = one_of(dice, 40, 10);
    weather.mishap_odds[SEAM_TARGET] = one_of(dice, 15, 4);
    weather.mishap_odds[SEAM_NOTICES] = one_of(dice, 20, 4);
    if (dice_one_in(dice, 6)) {
        weather.mishap_odds[SEAM_DISK_READ] = one_of(dice, 400, 100);
        weather.mishap_odds[SEAM_DISK_WRITE] = one_of(dice, 600, 150);
        weather.mishap_odds[SEAM_DISK_SYNC] = one_of(dice, 40, 10);
    }
    if (!dice_one_in(dice, 3)) {
        weather.halt_odds[SEAM_DISK_WRITE] = one_of(dice, 600, 150);
        weather.halt_odds[SEAM_DISK_SYNC] = one_of(dice, 40, 10);
        weather.halt_odds[SEAM_STAGING] = one_of(dice, 60, 20);
        weather.halt_odds[SEAM_TARGET] = one_of(dice, 20, 5);
        weather.halt_odds[SEAM_NOTICES] = one_of(dice, 20, 5);
    }
    weather.stop_odds = dice_one_in(dice, 8) ? 25 : 0;
    return weather;
}

/* A contest is long, and its hosts are to meet each other more than anything else. */
static void roll_contest(struct weather *weather, struct dice *dice)
{
    for (int seam = 0; seam < SEAM_COUNT; seam++) {
        weather->mishap_odds[seam] *= 4;
        weather->halt_odds[seam] *= 8;
    }
    weather->stop_odds *= 4;
    weather->freeze_odds = dice_one_in(dice, 4) ? 0 : 4 << dice_below(dice, 4);
    weather->thaw_odds = one_of(dice, 40, 8);
    weather->cut_odds = one_of(dice, 200, 30);
    weather->board_odds = one_of(dice, 400, 40);
}

static void jump_clock(struct sim *sim)
{
    static const int64_t jumps[] = {-DAY, -MINUTE, -SECOND, SECOND, MINUTE, DAY, INT64_C(91) * DAY};
    int64_t jump = jumps[dice_below(sim->dice, COUNT_OF(jumps))];
    machine_note(&sim->machine, "the clock jumps by %lld s", (long long)jump / SECOND);
    sim_jump(sim, jump);
}

static void change_surroundings(struct sim *sim)
{
    struct dice *dice = sim->dice;
    bool disk_full = dice_one_in(dice, 5);
    disk_set_full(sim->disk, disk_full);
    sim->staging.down = !sim->plan.staging.local && dice_one_in(dice, 6);
    sim->target.down = !sim->plan.target.local && dice_one_in(dice, 4);
    sim->target.full = dice_one_in(dice, 6);
    sim->companion.down = sim->plan.companion && dice_one_in(dice, 3);
    sim->staging.shut =
        sim->plan.partner_folders && dice_one_in(dice, 2) ? STAGING_FOLDER "/a" : NULL;
    sim->staging.moved = sim->staging.shut && dice_one_in(dice, 2);
    sim->target.shut =
        sim->plan.lane_folders && dice_one_in(dice, 2) ? TARGET_FOLDER_PATH "/a" : NULL;
    sim->notices.down = dice_one_in(dice, 4);
    sim->troubled = disk_full || sim->staging.down || sim->target.down || sim->target.full ||
                    sim->notices.down || sim->companion.down || sim->staging.shut ||
                    sim->target.shut;
    sim->moment++;
    if (sim->staging.shut || sim->target.shut)
        machine_note(&sim->machine,
                     "a's folder: in staging shut %d or moved %d, on the target shut %d",
                     !!sim->staging.shut, sim->staging.moved, !!sim->target.shut);
    machine_note(&sim->machine, "disk full %d, staging down %d, target down %d or full %d",
                 disk_full, sim->staging.down, sim->target.down, sim->target.full);
}

static void somebody_acts(struct sim *sim)
{
    int who = dice_below(sim->dice, 20);
    if (who < 8)
        senders_act(sim);
    else if (who < 13)
        operator_act(sim);
    else if (who < 16)
        receiver_take(sim);
    else if (who < 17)
        janitor_act(sim);
    else if (who < 18)
        change_surroundings(sim);
    else if (who < 19)
        receiver_squat(sim);
    else
        jump_clock(sim);
}

/* The next run begins just before it. */
static void wait_for_cut_off(struct sim *sim)
{
    int64_t now = machine_now(&sim->machine);
    int64_t wait = schedule_closes(sim->view->target.hours, now) - now - dice_below(sim->dice, 400);
    if (wait > 0)
        sim_wait(sim, wait);
}

static void storm_once(struct sim *sim)
{
    static const int64_t pauses[] = {10, 500, 3 * SECOND, 3 * SECOND, 2 * MINUTE, 2 * HOUR};
    struct dice *dice = sim->dice;
    for (int i = dice_below(dice, 2 + sim->plan.files * sim->plan.feeds); i > 0; i--)
        senders_act(sim);
    for (int i = dice_below(dice, 4); i > 0 && !sim->machine.halt; i--)
        somebody_acts(sim);
    if (dice_one_in(dice, 6))
        receiver_squat(sim);
    if (sim->plan.hours && dice_one_in(dice, 2))
        wait_for_cut_off(sim);
    sim->machine.weather = roll_weather(dice);
    sim->machine.switch_odds = 1 + dice_below(dice, 8);
    sim->bustle = one_of(dice, 20, 5);
    if (sim->plan.hosts && !dice_one_in(dice, 4)) {
        roll_contest(&sim->machine.weather, dice);
        sim->bustle = 20 << dice_below(dice, 3);
        sim_contest(sim);
    } else if (dice_one_in(dice, 12)) {
        sim_watch(sim);
    } else {
        sim_run(sim, dice_one_in(dice, 2) ? 0 : 3 * SECOND);
    }
    sim->machine.weather = (struct weather){0};
    sim_wait(sim, pauses[dice_below(dice, COUNT_OF(pauses))]);
}

static void calm_down(struct sim *sim)
{
    machine_note(&sim->machine, "== faults stop");
    sim->calm = true;
    if (sim->plan.expects)
        sim->job.expectation_count = 0;
    sim->troubled = false;
    sim->bustle = 0;
    sim->machine.weather = (struct weather){0};
    disk_set_full(sim->disk, false);
    sim->staging.shut = sim->target.shut = NULL;
    sim->staging.down = sim->target.down = sim->target.full = sim->notices.down =
        sim->companion.down = false;
}

void story_recover(struct sim *sim)
{
    calm_down(sim);
    char *unfinished = NULL;
    int rounds = CALM_ROUNDS + 2 * sim->document_count + 2 * sim->plan.files;
    for (int round = 0; round < rounds && !sim->machine.failure; round++) {
        sim_catch_up(sim);
        receiver_take(sim);
        operator_answer(sim);
        bool sent = senders_send_rest(sim);
        bool clear = sim_run(sim, 3 * SECOND) == STANDING_CLEAR;
        free(unfinished);
        unfinished = sent && clear ? promises_unfinished(sim) : text_copy("something still waits");
        if (!unfinished)
            return;
        sim_wait(sim, round ? 2 * HOUR : 2 * MINUTE);
    }
    machine_fail(&sim->machine, "progress: %s", unfinished);
    free(unfinished);
}

char *story_conclude(struct sim *sim, struct totals *totals)
{
    totals->stories++;
    totals->runs += sim->runs;
    totals->calls += (long)sim->machine.calls.size;
    totals->mishaps += sim->machine.mishaps;
    totals->power_cuts += sim->power_cuts;
    totals->kills += sim->kills;
    totals->freezes += sim->machine.freezes;
    totals->cuts += sim->machine.cuts;
    totals->failovers += board_failovers(sim->board);
    totals->arrivals += sim->arrival_count;
    return sim_free(sim);
}

/* A sender who sends again what only the lost records knew of is beyond help. */
static void withdraw_resends(struct sim *sim)
{
    struct folder *folder = &sim->staging.folder;
    for (size_t i = folder->count; i-- > 0;) {
        const struct link *link = &folder->links[i];
        if (link->node->document && !strstr(link->path, "/.") &&
            (receiver_has(sim, link->node->document) || link->node->document->companion.arrived))
            folder_put(folder, link->path, NULL);
    }
}

static bool has_drained(struct sim *sim)
{
    struct store *store = sim_console(sim);
    return store && !queue_stored(store).entries;
}

/* The copy is older than some stormy runs and a quiet one, which leaves the mark advanced. */
static void roll_back(struct sim *sim, struct dice *dice)
{
    sim_copy_store(sim);
    for (int i = 1 + dice_below(dice, 2); i > 0 && !sim->machine.failure; i--)
        storm_once(sim);
    calm_down(sim);
    senders_finish_uploads(sim);
    sim_catch_up(sim);
    sim_run(sim, 3 * SECOND);
    sim_catch_up(sim);
    withdraw_resends(sim);
    sim_roll_back(sim);
    sim->calm = false;
    for (int i = dice_below(dice, 3); i > 0 && !sim->machine.failure; i--) {
        storm_once(sim);
        operator_take_over(sim);
    }
    calm_down(sim);
    for (int round = 0; round < CALM_ROUNDS + 2 * sim->document_count; round++) {
        sim_catch_up(sim);
        receiver_take(sim);
        sim_run(sim, 3 * SECOND);
        operator_take_over(sim);
        operator_answer(sim);
        if (sim->machine.failure || (round && has_drained(sim)))
            return;
        sim_wait(sim, 2 * HOUR);
    }
    machine_fail(&sim->machine, "progress: the store that took over does not drain");
}

static void withhold_some(struct sim *sim)
{
    for (int i = 0; i < sim->plan.feeds && !sim->plan.wrap; i++)
        for (int ordinal = sim->plan.restart_at > 0; ordinal < sim->plan.files; ordinal++)
            sim->feeds[i].slots[ordinal].withheld = dice_one_in(sim->dice, 20);
}

char *story_of_seed(const struct fixtures *fixtures, uint64_t seed, FILE *trace,
                    struct totals *totals)
{
    struct dice dice = {seed};
    struct plan plan = plan_roll(&dice);
    struct sim *sim = sim_new(fixtures, &plan, dice_roll(&dice), trace);
    sim->actor = somebody_acts;
    withhold_some(sim);
    for (int i = 1 + dice_below(&dice, 4); i > 0 && !sim->machine.failure; i--)
        storm_once(sim);
    auditor_check_reports(sim->auditor);
    if (plan.rollback && !sim->machine.failure)
        roll_back(sim, &dice);
    else
        story_recover(sim);
    auditor_check_reports(sim->auditor);
    return story_conclude(sim, totals);
}
