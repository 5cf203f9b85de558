#ifndef EOIO_BASE_NEAREST_H
#define EOIO_BASE_NEAREST_H

/* What somebody probably meant to type. Start as {.typed = ...}, and offer every known word. */

#include <stddef.h>

struct nearest {
    const char *typed;
    const char *word; /* The offer that is fewest slips away; the first of equals. Borrowed. */
    size_t slips;     /* Letters missing, added, wrong or swapped. Letter case is none. */
};

void nearest_offer(struct nearest *nearest, const char *word);

#endif
