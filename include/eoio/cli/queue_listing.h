#ifndef EOIO_CLI_QUEUE_LISTING_H
#define EOIO_CLI_QUEUE_LISTING_H

#include "eoio/cli/call.h"

enum listing_form {
    AS_TABLE,
    AS_JSON,
    AS_XML,
};

/* Streams the open job's entries, of one lane or of all for NULL. A job without a store has none.
 */
bool queue_listing_print(const struct call *call, const char *lane, enum listing_form form,
                         struct error *err);

#endif
