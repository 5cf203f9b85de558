#include "eoio/base/watchdog.h"

#include "eoio/base/memory.h"
#include "eoio/base/task.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

enum {
    WIND_EVERY = 100,
    MARGIN = 1000, /* From the fall of a fence until its lease can expire. */
    LONGEST = 60000,
};

struct watchdog {
    const struct fence *fence;
    timer_t timer;
    struct bell stopping;
    void *thread;
};

static void wind(const struct watchdog *watchdog)
{
    int64_t left = watchdog->fence->until_ticks - world_ticks();
    int64_t patience = MIN(MAX(left, 0), LONGEST) + MARGIN;
    struct itimerspec time = {.it_value = {patience / 1000, patience % 1000 * 1000000}};
    timer_settime(watchdog->timer, 0, &time, NULL);
}

static void keep_winding(void *argument)
{
    struct watchdog *watchdog = argument;
    while (!bell_wait(&watchdog->stopping, WIND_EVERY))
        wind(watchdog);
}

struct watchdog *watchdog_start(const struct fence *fence)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    timer_t timer = NULL;
    if (fence->world != &world_real || timer_create(CLOCK_BOOTTIME, &event, &timer) != 0)
        return NULL;
    struct watchdog *watchdog = memory_new(1, sizeof *watchdog);
    *watchdog = (struct watchdog){fence, .timer = timer};
    bell_open(&watchdog->stopping, &world_real, NULL);
    wind(watchdog);
    watchdog->thread = world_real.spawn(&world_real, keep_winding, watchdog);
    return watchdog;
}

void watchdog_stop(struct watchdog *watchdog)
{
    if (!watchdog)
        return;
    bell_ring(&watchdog->stopping);
    world_real.join(&world_real, watchdog->thread);
    timer_delete(watchdog->timer);
    bell_close(&watchdog->stopping);
    free(watchdog);
}
