#include "eoio/run/store_alert.h"

#include "eoio/findings/review.h"

#include <stdlib.h>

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
void store_alert_send(const struct settings *job, const struct run_parts *parts,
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
