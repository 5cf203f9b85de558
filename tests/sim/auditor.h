#ifndef EOIO_SIM_AUDITOR_H
#define EOIO_SIM_AUDITOR_H

/* Reads the audit log as it grows, and holds each record against what really happened. */

#include "sim/sim.h"

struct auditor *auditor_new(struct sim *sim);
void auditor_free(struct auditor *auditor);

/* Brings all that the simulation calls `logged` up to date. Call inside a transaction. */
void auditor_read(struct auditor *auditor, struct store *store);
/* After a power cut, which may take records that were never synced, but no others. */
void auditor_start_over(struct auditor *auditor);

/* Whether the log shows the entry as it is stored. */
bool auditor_agrees(const struct auditor *auditor, const struct entry *entry);

/* Prunes as the operator, and keeps the file. */
bool auditor_prune(struct auditor *auditor, const struct desk *desk, int64_t before,
                   struct error *err);
/* Between runs; see reports.h. */
void auditor_check_reports(struct auditor *auditor);

#endif
