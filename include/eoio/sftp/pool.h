#ifndef EOIO_SFTP_POOL_H
#define EOIO_SFTP_POOL_H

/* The connections of one account, for every thread and job of a process.
 *
 * Each client gets a connection of its own while the account allows that, up to 16, and shares one
 * beyond. Some more are opened only for clients that find all of those congested.
 * What it allows is the lowest `connections` of its settings, or is learnt when the server turns
 * away or drops one connection while another stands. Only logins that are made alike share.
 *
 * An account without a limit may have a few connections with a faster cipher, for clients that ask
 * through `traits.faster`. If such a login fails, nothing follows but that none is tried for a
 * while, and after a refusal not by later processes either.
 *
 * Logins happen one at a time, so that sshd's MaxStartups turns none away. One that was refused is
 * not made again for some minutes, and fails with the same error meanwhile, unless its key or
 * secrets have changed; see backoff.h. */

#include "eoio/base/world.h"
#include "eoio/sftp/transport.h"

/* Sets `settings->pool` to its account's, which is added to the list `*pools` if it is new. Keep
 * `settings` until its transports are freed. One thread makes these calls, and none of them waits
 * for a server. */
void pool_enrol(struct pool **pools, struct ssh_settings *settings, const struct world *world);
/* Lets back-offs outlast the process in the state folder of the job that has `settings`. */
void pool_keep_backoffs(const struct ssh_settings *settings, const char *folder);
/* Ends its say in the account's limit and back-offs. The last to go closes the connections, which
 * can take a moment. Any thread may call it, once the transports of `settings` are freed. */
void pool_withdraw(const struct ssh_settings *settings);
void pools_free(struct pool *pools);

/* For enrolled settings. */
transport_opener pool_open;

/* Ends the back-off of refused logins, once a person has asked for another try. Never waits, and
 * takes NULL. */
void pool_resume(struct pool *pool);

/* The server seems to hang up when asked for more streams, so nobody should ask for a while. These
 * two never wait. */
void pool_narrow(struct pool *pool);
bool pool_is_narrow(const struct pool *pool);

#endif
