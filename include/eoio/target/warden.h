#ifndef EOIO_TARGET_WARDEN_H
#define EOIO_TARGET_WARDEN_H

/* A child process that kills a holder's commands once its fence has fallen, also if the holder is
 * frozen or dead. That is before the lease can expire, so the next holder, which cannot see them
 * from another host, may repeat them at once. */

#include "eoio/base/fence.h"

#include <sys/types.h>

#define WARDEN_ARGUMENT "--warden"

struct warden;

/* Borrows `fence`. */
struct warden *warden_new(const struct fence *fence, struct error *err);
/* Kills no command. Takes NULL. */
void warden_free(struct warden *warden);
/* Somebody may have killed it. */
bool warden_is_alive(const struct warden *warden);

/* A command's process group is in its charge between these two, and its leader is reaped later. */
void warden_add(const struct warden *warden, pid_t group);
void warden_remove(const struct warden *warden, pid_t group);

/* What main() does for WARDEN_ARGUMENT. */
_Noreturn void warden_process_run(void);

#endif
