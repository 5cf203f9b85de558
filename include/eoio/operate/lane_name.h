#ifndef EOIO_OPERATE_LANE_NAME_H
#define EOIO_OPERATE_LANE_NAME_H

#include "eoio/store/store.h"

/* The stored name of the lane that a person means, who may use any letter case, and may spell a
 * byte that is not UTF-8 as listings do: \xNN. A lane of exactly the typed name comes first.
 * Call inside a transaction, and free the result. */
char *lane_name_meant(struct store *store, const char *typed);

#endif
