#include "sim/points.h"

#include "eoio/base/memory.h"
#include "sim/senders.h"

#include <stdlib.h>

const struct small_job small_jobs[] = {
    {"servers", {.feeds = 1, .files = 2, .eager = true, .retries = 1, .target.replaces = true}},
    {"local folders with markers",
     {.feeds = 1,
      .files = 2,
      .eager = true,
      .ready = READY_MARKER,
      .staging.local = true,
      .target.local = true,
      .temp_dir = true}},
    {"mailboxes",
     {.feeds = 1,
      .files = 1,
      .eager = true,
      .staging.no_rename = true,
      .target.no_rename = true,
      .receiver = RECEIVER_MAILBOX}},
    {"a probed service with acknowledgements",
     {.feeds = 1,
      .files = 1,
      .receiver = RECEIVER_PROBED,
      .retries = 1,
      .keys = true,
      .acks = true}},
    {"two lanes on servers that link",
     {.feeds = 2, .files = 2, .ready = READY_MARKER, .staging.links = true, .target.links = true}},
    {"settled files for a command",
     {.feeds = 1, .files = 2, .ready = READY_SETTLE, .receiver = RECEIVER_COMMAND, .alerts = true}},
    {"an idempotent service without gaps",
     {.feeds = 2, .files = 2, .gaps = GAPS_IGNORE, .receiver = RECEIVER_IDEMPOTENT, .parallel = 2}},
    {"triggers in two lanes' folders",
     {.feeds = 2,
      .files = 1,
      .eager = true,
      .retries = 1,
      .trigger = ".go",
      .lane_folders = true,
      .partner_folders = true}},
    {"packed files with their numbers inside",
     {.feeds = 1,
      .files = 2,
      .gzipped = true,
      .seq_inside = true,
      .packs = true,
      .receiver = RECEIVER_IDEMPOTENT,
      .retries = 1}},
    {"two targets and an archive",
     {.feeds = 1,
      .files = 2,
      .eager = true,
      .retries = 1,
      .companion = COMPANION_MAIN,
      .archive = true}},
    {"a chain",
     {.feeds = 1,
      .files = 4,
      .eager = true,
      .retries = 1,
      .chain = true,
      .staging.local = true,
      .target.replaces = true}},
    {"a database",
     {.feeds = 2, .files = 3, .receiver = RECEIVER_DATABASE, .parallel = 2, .staging.local = true}},
    {NULL, {0}},
};

static const struct blow {
    const char *name;
    enum mishap mishap;
    enum halt halt;
    enum seam from; /* On the seams before this, it is no different from another blow. */
} blows[] = {
    {"a power cut before", MISHAP_UNHEARD, HALT_POWER, SEAM_DISK_READ},
    {"a failure of", MISHAP_REFUSED, HALT_NONE, SEAM_DISK_READ},
    {"a kill before", MISHAP_UNHEARD, HALT_KILL, SEAM_DISK_SYNC},
    {"a power cut after", MISHAP_UNANSWERED, HALT_POWER, SEAM_STAGING},
    {"a lost request at", MISHAP_UNHEARD, HALT_NONE, SEAM_STAGING},
    {"a lost reply to", MISHAP_UNANSWERED, HALT_NONE, SEAM_STAGING},
    {"a late request at", MISHAP_LATE, HALT_NONE, SEAM_STAGING},
};

static struct sim *first_run(const struct fixtures *fixtures, const struct plan *plan,
                             struct weather weather)
{
    struct sim *sim = sim_new(fixtures, plan, 1, NULL);
    sim->calm = true;
    senders_send_rest(sim);
    sim->machine.weather = weather;
    sim_run(sim, 3 * SECOND);
    return sim;
}

static char *strike(const struct fixtures *fixtures, const struct small_job *job, size_t at,
                    const struct blow *blow, struct totals *totals)
{
    struct sim *sim =
        first_run(fixtures, &job->plan,
                  (struct weather){.at = at, .mishap = blow->mishap, .halt = blow->halt});
    if (sim->machine.mishaps != 1)
        machine_fail(&sim->machine, "the call was never made");
    story_recover(sim);
    char *failure = story_conclude(sim, totals);
    char *text =
        failure ? text_format("%s, %s call %zu: %s", job->name, blow->name, at, failure) : NULL;
    free(failure);
    return text;
}

char *points_sweep(const struct fixtures *fixtures, const struct small_job *job, bool thorough,
                   struct totals *totals)
{
    struct sim *sim = first_run(fixtures, &job->plan, (struct weather){0});
    if (sim->arrival_count != job->plan.feeds * job->plan.files)
        machine_fail(&sim->machine, "%s: an undisturbed run does not deliver all", job->name);
    struct buffer seams = sim->machine.calls;
    sim->machine.calls = (struct buffer){0};
    char *failure = story_conclude(sim, totals);
    for (size_t i = 0; i < seams.size * COUNT_OF(blows) && !failure; i++) {
        const struct blow *blow = &blows[i % COUNT_OF(blows)];
        enum seam seam = (enum seam)seams.data[i / COUNT_OF(blows)];
        if (seam >= blow->from && (thorough || seam >= SEAM_DISK_SYNC))
            failure = strike(fixtures, job, i / COUNT_OF(blows) + 1, blow, totals);
    }
    buffer_free(&seams);
    return failure;
}
