#ifndef EOIO_STORE_LIBPQ_H
#define EOIO_STORE_LIBPQ_H

/* libpq brings twenty more libraries, so it is loaded only for a store that needs it. */

#include "eoio/base/error.h"

#include <libpq-fe.h>
#include <stdint.h>

#define LIBPQ_CALLS(X)                                                                             \
    X(backendPID)                                                                                  \
    X(clear)                                                                                       \
    X(connectdbParams)                                                                             \
    X(conninfoFree)                                                                                \
    X(conninfoParse)                                                                               \
    X(consumeInput)                                                                                \
    X(enterPipelineMode)                                                                           \
    X(errorMessage)                                                                                \
    X(finish)                                                                                      \
    X(flush)                                                                                       \
    X(freemem)                                                                                     \
    X(getResult)                                                                                   \
    X(getisnull)                                                                                   \
    X(getlength)                                                                                   \
    X(getvalue)                                                                                    \
    X(host)                                                                                        \
    X(isBusy)                                                                                      \
    X(notifies)                                                                                    \
    X(ntuples)                                                                                     \
    X(pipelineSync)                                                                                \
    X(port)                                                                                        \
    X(resultErrorField)                                                                            \
    X(resultErrorMessage)                                                                          \
    X(resultStatus)                                                                                \
    X(sendPrepare)                                                                                 \
    X(sendQueryParams)                                                                             \
    X(sendQueryPrepared)                                                                           \
    X(serverVersion)                                                                               \
    X(setNoticeProcessor)                                                                          \
    X(setnonblocking)                                                                              \
    X(socket)                                                                                      \
    X(status)

#define LIBPQ_FIELD(name) __typeof__(PQ##name) *(name);

/* Its calls, without their prefix. */
struct libpq {
    LIBPQ_CALLS(LIBPQ_FIELD)
};

/* ERROR_STORE if it is not installed. */
bool libpq_load(struct error *err);
/* Once that has succeeded. */
extern const struct libpq *const pq;

/* Of a result in binary format. A boolean or an integer; NULL is 0. */
int64_t libpq_number(const PGresult *result, int row, int column);
/* NULL stays NULL. */
const char *libpq_text(const PGresult *result, int row, int column);

#endif
