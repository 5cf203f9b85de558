#include "eoio/run/run.h"

#include "eoio/base/memory.h"
#include "eoio/fs/fenced.h"

#include <stdlib.h>

static void renew_targets(const struct settings *job, const struct run_parts *parts)
{
    struct target **target = parts->targets;
    for (const struct settings *view = job; view; view = view->next, target++) {
        target_free(*target);
        *target = target_new(&view->target, settings_local_folder(job));
    }
}

struct run_parts run_parts_new(const struct settings *job, const struct log *log)
{
    struct run_parts parts = {
        .world = &world_real,
        .log = log,
        .staging = fs_new(&job->staging.folder),
        .targets = memory_new(settings_target_count(job) + 1, sizeof(struct target *)),
        .courier = {.ack = job->ack.url ? fs_new(&job->ack) : NULL,
                    .dead_copy = job->dead_copy.url ? fs_new(&job->dead_copy) : NULL,
                    .send = channel_send},
        .renew_targets = renew_targets,
    };
    renew_targets(job, &parts);
    return parts;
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

static struct fs *fence_in(struct fs *fs, struct fence *fence)
{
    return fs ? fs_fenced(fs, fence) : NULL;
}

struct run_parts run_parts_fence(const struct run_parts *parts)
{
    struct run_parts fenced = *parts;
    if (!parts->lease)
        return fenced;
    struct fence *fence = lease_fence(parts->lease);
    fenced.staging = fence_in(parts->staging, fence);
    fenced.courier.ack = fence_in(parts->courier.ack, fence);
    fenced.courier.dead_copy = fence_in(parts->courier.dead_copy, fence);
    for (struct target **target = parts->targets; *target; target++) {
        bool heeds = (*target)->fence != NULL;
        (*target)->fence = fence;
        if (!heeds && (*target)->calls->heed_fence)
            (*target)->calls->heed_fence(*target);
    }
    return fenced;
}

void run_parts_unfence(struct run_parts *fenced)
{
    struct fs *const all[] = {fenced->staging, fenced->courier.ack, fenced->courier.dead_copy};
    for (size_t i = 0; fenced->lease && i < COUNT_OF(all); i++)
        if (all[i])
            fs_unfenced(all[i]);
}
