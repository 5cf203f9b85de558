#ifndef EOIO_SFTP_CARRIER_H
#define EOIO_SFTP_CARRIER_H

/* The two carriers of SSH. Each opens a transport, and does what host_key_fetch() describes. */

#include "eoio/sftp/host_key.h"
#include "eoio/sftp/transport.h"

/* Through the carrier that the settings name. `auto` is libssh2, unless that fails with
 * ERROR_UNSUPPORTED: it lacks an algorithm, has tried no login, and ssh is there to stand in. */
transport_opener carrier_open;

transport_opener session_transport_open;
bool session_host_key(const struct ssh_settings *settings, struct host_key *key, struct error *err);

transport_opener openssh_transport_open;
/* The same with AES-GCM in front of the ciphers that ssh_config allows, if it is among them. */
transport_opener openssh_transport_open_fast;
bool openssh_host_key(const struct ssh_settings *settings, struct host_key *key, struct error *err);

#endif
