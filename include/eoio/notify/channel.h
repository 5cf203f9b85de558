#ifndef EOIO_NOTIFY_CHANNEL_H
#define EOIO_NOTIFY_CHANNEL_H

/* The ways by which an alert reaches people. */

#include "eoio/endpoint/http_settings.h"

enum channel {
    CHANNEL_COMMAND,
    CHANNEL_WEBHOOK,
    CHANNEL_MAIL,
    CHANNEL_COUNT,
};

struct alert_settings {
    char *command;
    char *directory; /* Where the command runs: the job file's folder. */
    struct secrets secrets;
    /* Its ca_file and timeout serve every channel. The URL itself may be a secret. */
    struct http_access webhook;
    char *smtp; /* smtp:// or smtps:// */
    char *from;
    struct texts to;
    char *smtp_user;
    struct secret smtp_password;
    int64_t waiting; /* Whatever has waited this long needs a person. */
};

bool channel_is_set(const struct alert_settings *settings, enum channel channel);
/* "command", "webhook" or "mail". */
const char *channel_name(enum channel channel);

/* `alert` is one JSON object with at least id, time, job, kind, state ("raised" or "cleared") and
 * message, and often advice. Returns once the other side has accepted it. */
bool channel_send(const struct alert_settings *settings, enum channel channel, const char *alert,
                  struct error *err);

#endif
