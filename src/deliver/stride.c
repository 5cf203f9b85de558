#include "eoio/deliver/stride.h"

#include <sys/param.h>

enum {
    LONGEST_STRIDE = 256,
    OVERDUE = 200,
};

void stride_tick(struct delivery *delivery, bool sending)
{
    struct stride *stride = &delivery->stride;
    int64_t ticks = delivery->ledger->world->ticks(delivery->ledger->world);
    stride->clock += sending ? ticks - stride->ticks : 0;
    stride->ticks = ticks;
}

static int64_t age(const struct delivery *delivery, const struct turn *turn)
{
    return delivery->stride.clock - turn->first_call;
}

size_t stride_length(const struct delivery *delivery)
{
    return MAX(delivery->stride.length, 1);
}

bool stride_is_overdue(const struct delivery *delivery, const struct turn *turn)
{
    return delivery->target->idempotent && turn->stage == STAGE_SENDING && turn->called &&
           !turn->ended && turn->count - turn->recorded > 1 && age(delivery, turn) >= OVERDUE;
}

void stride_learn(struct delivery *delivery, const struct turn *turn)
{
    if (turn->next < turn->count)
        delivery->stride.length = turn->next / 2;
    else if (age(delivery, turn) < OVERDUE / 4)
        delivery->stride.length =
            MAX(delivery->stride.length, MIN(2 * turn->count, LONGEST_STRIDE));
}
