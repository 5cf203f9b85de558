#include "eoio/base/library.h"

#include "eoio/base/text.h"

#include <dlfcn.h>
#include <string.h>

char *library_load(const char *file, const char *companion, const struct library_call *calls,
                   size_t count, void *table)
{
    void *first = dlopen(file, RTLD_LAZY);
    void *second = first && companion ? dlopen(companion, RTLD_LAZY) : first;
    void *address = second;
    for (size_t i = 0; address && i < count; i++) {
        address = dlsym(first, calls[i].name);
        address = address ? address : dlsym(second, calls[i].name);
        memcpy((char *)table + calls[i].offset, &address, sizeof address);
    }
    return address ? NULL : text_copy(dlerror());
}
