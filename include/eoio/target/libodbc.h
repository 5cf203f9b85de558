#ifndef EOIO_TARGET_LIBODBC_H
#define EOIO_TARGET_LIBODBC_H

/* unixODBC, which is loaded only by the processes that talk to a database. */

#include "eoio/base/error.h"

#include <odbcinst.h>
#include <sql.h>
#include <sqlext.h>

#define LIBODBC_CALLS(X)                                                                           \
    X(AllocHandle)                                                                                 \
    X(BindParameter)                                                                               \
    X(DescribeParam)                                                                               \
    X(Disconnect)                                                                                  \
    X(DriverConnect)                                                                               \
    X(EndTran)                                                                                     \
    X(ExecDirect)                                                                                  \
    X(Execute)                                                                                     \
    X(Fetch)                                                                                       \
    X(FreeHandle)                                                                                  \
    X(FreeStmt)                                                                                    \
    X(GetData)                                                                                     \
    X(GetDiagRec)                                                                                  \
    X(GetInfo)                                                                                     \
    X(GetPrivateProfileString)                                                                     \
    X(MoreResults)                                                                                 \
    X(NumResultCols)                                                                               \
    X(Prepare)                                                                                     \
    X(SetConnectAttr)                                                                              \
    X(SetEnvAttr)

#define LIBODBC_MEMBER(name) __typeof__(SQL##name) *(name);

struct libodbc {
    LIBODBC_CALLS(LIBODBC_MEMBER)
};

/* The libraries stay loaded. */
bool libodbc_load(struct libodbc *calls, struct error *err);

#endif
