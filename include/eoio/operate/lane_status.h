#ifndef EOIO_OPERATE_LANE_STATUS_H
#define EOIO_OPERATE_LANE_STATUS_H

/* The lanes of a status; see status.h. */

#include "eoio/operate/status.h"

/* Keeps in `troubles`, a JSON object, the worst finding of each lane. */
void lane_status_note(json_t *troubles, const struct finding *finding);

/* Appends to `lanes` those of the selected target, whose view this is. Returns how many there were
 * to choose from. Call inside a transaction. */
int64_t lane_status_add(json_t *lanes, const struct settings *view, struct store *store,
                        int64_t now, const struct status_cut *cut, const json_t *troubles);

/* Puts the worst first, and of like ones the oldest. */
void lane_status_sort(json_t *lanes);

#endif
