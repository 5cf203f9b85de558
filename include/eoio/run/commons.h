#ifndef EOIO_RUN_COMMONS_H
#define EOIO_RUN_COMMONS_H

/* What the jobs of one process share: each SSH account's connections, and for each database the
 * keeper of their leases. Jobs join and leave while others work. */

#include "eoio/ledger/settings.h"
#include "eoio/store/lease.h"

struct commons;

/* `command` is "watch" or "run". Borrows both. */
struct commons *commons_new(const char *command, const struct log *log);
/* Once all have left. */
void commons_free(struct commons *commons);

/* One thread makes this call, which waits for no server. Returns the job's lease, or NULL if its
 * store is a folder. Borrows all until commons_leave(). */
struct lease *commons_join(struct commons *commons, struct settings *job, const struct log *log,
                           const atomic_bool *stop);
/* On the job's own thread: the last to leave an account or a database closes its connections. */
void commons_leave(struct commons *commons, struct settings *job, struct lease *lease);

/* The accounts alone, for a command of a person's, whose logins heed no earlier run's back-off. */
void commons_enrol(struct pool **pools, struct settings *job);

#endif
