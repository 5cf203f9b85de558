#ifndef EOIO_SIM_DICE_H
#define EOIO_SIM_DICE_H

/* Seeded chance. Never roll twice among the arguments of one call or in one initializer: compilers
 * order those as they like, and a seed must mean the same in every build. */

#include <stdbool.h>
#include <stdint.h>

struct dice {
    uint64_t state;
};

uint64_t dice_roll(struct dice *dice);
/* From 0 to `bound` - 1. */
int dice_below(struct dice *dice, int bound);
/* Never true for 0. */
bool dice_one_in(struct dice *dice, int odds);

#endif
