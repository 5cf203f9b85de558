#include "eoio/target/libodbc.h"

#include "eoio/base/library.h"
#include "eoio/base/memory.h"

#include <stdlib.h>

#define LIBODBC_SYMBOL(name) {"SQL" #name, offsetof(struct libodbc, name)},

static const struct library_call symbols[] = {LIBODBC_CALLS(LIBODBC_SYMBOL)};

bool libodbc_load(struct libodbc *calls, struct error *err)
{
    char *obstacle =
        library_load("libodbc.so.2", "libodbcinst.so.2", symbols, COUNT_OF(symbols), calls);
    bool ok = !obstacle || error_set(err, ERROR_REFUSED,
                                     "a database target needs unixODBC and the database's driver. "
                                     "Install them: %s",
                                     obstacle);
    free(obstacle);
    return ok;
}
