#ifndef EOIO_NOTIFY_MAIL_H
#define EOIO_NOTIFY_MAIL_H

/* An alert as one mail. TLS is verified, and required unless the server is on this machine and
 * takes no login. */

#include "eoio/notify/channel.h"

bool mail_send(const struct alert_settings *settings, const char *alert, struct error *err);

#endif
