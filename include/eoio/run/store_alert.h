#ifndef EOIO_RUN_STORE_ALERT_H
#define EOIO_RUN_STORE_ALERT_H

/* The alert that the store itself has failed, which cannot go through its outbox. */

#include "eoio/run/run.h"

/* Returns when every channel has been tried. */
void store_alert_send(const struct settings *job, const struct run_parts *parts,
                      const struct error *failure);

#endif
