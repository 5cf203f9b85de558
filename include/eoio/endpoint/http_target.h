#ifndef EOIO_ENDPOINT_HTTP_TARGET_H
#define EOIO_ENDPOINT_HTTP_TARGET_H

#include "eoio/endpoint/target.h"

/* Plain HTTP, SOAP and OData. Borrows `settings`. */
struct target *http_target_new(const struct target_settings *settings);

#endif
