#ifndef EOIO_CORE_FAILURE_H
#define EOIO_CORE_FAILURE_H

/* A failed send, as a value. */

#include "eoio/base/error.h"

#include <stdint.h>

enum failure_source {
    FAILURE_TEXT, /* Only words are known. */
    FAILURE_FOLDER,
    FAILURE_HTTP,
    FAILURE_ODATA,
    FAILURE_COMMAND,
    FAILURE_DATABASE,
};

struct failure {
    enum failure_source source;
    int code; /* An HTTP or exit status; 0 when there was none. */
    /* The remote side's words, free of secrets. ERROR_NONE means that nothing failed.
     * ERROR_UNREACHABLE and ERROR_EXISTS are outages, which are not the entry's fault. Nor is
     * ERROR_REFUSED, which stops all delivery until a person has acted. */
    struct error error;
    bool unknown;        /* The sender itself knows that the target may have acted. */
    int64_t retry_after; /* How long the target asked us to wait; 0 if it did not. */
};

#endif
