#ifndef EOIO_SIM_FIBER_H
#define EOIO_SIM_FIBER_H

/* Threads that change only where they are told to, so that a seed decides how they interleave. */

struct fiber;

/* With a NULL `work`, it stands for the caller. `work` must end by calling fiber_leave(). */
struct fiber *fiber_new(void (*work)(void *), void *argument);
void fiber_free(struct fiber *fiber);

void fiber_switch(struct fiber *from, struct fiber *to);
void fiber_leave(struct fiber *from, struct fiber *to);

#endif
