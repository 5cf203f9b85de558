#ifndef EOIO_SFTP_OPENSSH_CONTROL_H
#define EOIO_SFTP_OPENSSH_CONTROL_H

/* Further channels of one ssh, through its control socket (PROTOCOL.mux in OpenSSH). The socket has
 * a name only while ssh logs in, and that in a private folder, so no other process gets to use it.
 */

#include "eoio/base/text.h"

struct openssh_control {
    char *folder; /* These three until the login is over. */
    char *path;
    int lock;
    int socket; /* Its O_PATH descriptor from then on, or -1. */
};

/* A channel lasts while both are open. */
struct openssh_channel {
    int stream; /* To and from an SFTP server; never blocks. It ends if the channel is refused. */
    int lease;
};

/* Adds the options that make ssh listen, unless there is no place for a socket. */
void openssh_control_prepare(struct openssh_control *control, struct texts *options);
/* Once ssh has logged in. */
void openssh_control_take(struct openssh_control *control);
void openssh_control_end(struct openssh_control *control);

/* Asks for a channel, and does not wait for it. */
bool openssh_channel_open(const struct openssh_control *control, struct openssh_channel *channel);
void openssh_channel_close(const struct openssh_channel *channel);

#endif
