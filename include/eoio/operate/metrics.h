#ifndef EOIO_OPERATE_METRICS_H
#define EOIO_OPERATE_METRICS_H

#include "eoio/base/json.h"

/* Prometheus text from an array of status_read() or status_of_job() results. The caller frees it.
 */
char *metrics_text(const json_t *statuses);

#endif
