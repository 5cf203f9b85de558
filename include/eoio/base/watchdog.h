#ifndef EOIO_BASE_WATCHDOG_H
#define EOIO_BASE_WATCHDOG_H

/* For a request that must never come late, such as a removal by name: no check keeps a process that
 * freezes right after it from making the request when it wakes. So the kernel kills a process that
 * stands still under a watchdog until its lease may have expired. One that runs is left alone,
 * however long the request takes. */

#include "eoio/base/fence.h"

struct watchdog;

/* Ask the fence after this. NULL in a world whose time is not the kernel's. */
struct watchdog *watchdog_start(const struct fence *fence);
/* Takes NULL. */
void watchdog_stop(struct watchdog *watchdog);

#endif
