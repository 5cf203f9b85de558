#ifndef EOIO_JOB_ENDPOINTS_H
#define EOIO_JOB_ENDPOINTS_H

/* The sections that say where to go and how to log in. Mistakes are noted in the form. */

#include "eoio/job/form.h"
#include "eoio/ledger/settings.h"

/* The folder that the key `name` gives, if any. */
void endpoints_read_folder(struct page page, const char *name, struct fs_settings *folder);
/* A copy of `rule`, which the key `name` gives, if it is there and sound. */
char *endpoints_read_marker(struct page page, const char *name, const char *rule);
void endpoints_read_target(struct page page, const struct settings *job,
                           struct target_settings *target);
void endpoints_read_alert(struct page page, struct alert_settings *alert);

void endpoints_free_folder(struct fs_settings *folder);
void endpoints_free_target(struct target_settings *target);
void endpoints_free_alert(struct alert_settings *alert);

#endif
