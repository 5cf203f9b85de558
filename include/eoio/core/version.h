#ifndef EOIO_CORE_VERSION_H
#define EOIO_CORE_VERSION_H

/* A short name for a state, by which a later decision says what it was made on. */

#include "eoio/core/entry.h"

struct version {
    char text[13];
};

/* Of the state that `facts` spell out. It frees them. */
struct version version_of(char *facts);
/* Another whenever the entry dies again, or a decision on it would have another effect. */
struct version version_of_entry(const struct entry *entry);

#endif
