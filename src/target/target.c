#include "eoio/target/target.h"

#include "eoio/core/schedule.h"
#include "eoio/target/database.h"

struct target *target_new(const struct target_settings *settings, const char *state)
{
    if (settings->kind == TARGET_HTTP)
        return http_target_new(settings);
    if (settings->kind == TARGET_COMMAND)
        return command_target_new(settings, state);
    if (settings->kind == TARGET_DATABASE)
        return database_target_new(settings);
    struct target *target = folder_target_new(settings, fs_new(&settings->folder), &world_real);
    folder_target_remember(target, state);
    return target;
}

void target_free(struct target *target)
{
    if (target)
        target->calls->free(target);
}

bool target_is_open(const struct target *target, struct error *err)
{
    if (!fence_holds(target->fence, err))
        return false;
    if (!target->hours)
        return true;
    int64_t now = target->clock->now(target->clock);
    return schedule_opens(target->hours, now) == now ||
           (err && error_set(err, ERROR_STOPPED, "the target's hours are over"));
}
