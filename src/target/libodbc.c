#include "eoio/target/libodbc.h"

#include "eoio/base/memory.h"

#include <dlfcn.h>
#include <string.h>

#define LIBODBC_SYMBOL(name) {"SQL" #name, offsetof(struct libodbc, name)},

static const struct {
    const char *name;
    size_t offset;
} symbols[] = {LIBODBC_CALLS(LIBODBC_SYMBOL)};

bool libodbc_load(struct libodbc *calls, struct error *err)
{
    void *manager = dlopen("libodbc.so.2", RTLD_NOW);
    void *installer = manager ? dlopen("libodbcinst.so.2", RTLD_NOW) : NULL;
    void *address = installer;
    for (size_t i = 0; address && i < COUNT_OF(symbols); i++) {
        address = dlsym(manager, symbols[i].name);
        address = address ? address : dlsym(installer, symbols[i].name);
        memcpy((char *)calls + symbols[i].offset, &address, sizeof address);
    }
    return address || error_set(err, ERROR_REFUSED,
                                "a database target needs unixODBC and the database's driver. "
                                "Install them: %s",
                                dlerror());
}
