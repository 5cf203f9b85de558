#include "sim/dice.h"

/* SplitMix64, under which neighbouring seeds give unrelated streams. */
uint64_t dice_roll(struct dice *dice)
{
    dice->state += 0x9e3779b97f4a7c15U;
    uint64_t value = dice->state;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

int dice_below(struct dice *dice, int bound)
{
    return (int)(dice_roll(dice) % (uint64_t)bound);
}

bool dice_one_in(struct dice *dice, int odds)
{
    return odds > 0 && dice_below(dice, odds) == 0;
}
