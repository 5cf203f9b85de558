#include "eoio/flow/run.h"

struct run_parts run_parts_new(const struct settings *job, const struct log *log)
{
    return (struct run_parts){
        .world = &world_real,
        .log = log,
        .staging = fs_new(&job->staging.folder),
        .target = target_new(&job->target, job->state),
        .courier = {.ack = job->ack.url ? fs_new(&job->ack) : NULL,
                    .dead_copy = job->dead_copy.url ? fs_new(&job->dead_copy) : NULL,
                    .send = channel_send},
    };
}

void run_parts_free(struct run_parts *parts)
{
    fs_free(parts->staging);
    target_free(parts->target);
    fs_free(parts->courier.ack);
    fs_free(parts->courier.dead_copy);
}
