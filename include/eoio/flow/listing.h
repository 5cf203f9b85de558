#ifndef EOIO_FLOW_LISTING_H
#define EOIO_FLOW_LISTING_H

#include "eoio/flow/census.h"

/* How long the claim on a file that only seemed finished stays, in case its upload goes on. */
#define SETTLE_LINGER (INT64_C(60) * 60 * 1000)

/* Lists staging and fills the census. */
bool listing_take(struct census *census, struct fs *fs, struct error *err);

#endif
