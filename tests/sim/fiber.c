#include "sim/fiber.h"

#include "eoio/base/memory.h"

#include <stdbool.h>
#include <stdlib.h>
#include <ucontext.h>

enum {
    STACK = 512 * 1024
};

/* AddressSanitizer has to be told of a change of stack. Without it, these are NULL. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __sanitizer_start_switch_fiber(void **saved, const void *stack, size_t size)
    __attribute__((weak));
void __sanitizer_finish_switch_fiber(void *saved, const void **stack, size_t *size)
    __attribute__((weak));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

struct fiber {
    ucontext_t context;
    void (*work)(void *);
    void *argument;
    void *own_stack;
    const void *stack;
    size_t stack_size;
    void *saved;
    struct fiber *before; /* The one that ran last. */
};

/* makecontext() cannot hand over a pointer. */
static struct fiber *entered;

static void arrive(struct fiber *fiber)
{
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(fiber->saved, &fiber->before->stack,
                                        &fiber->before->stack_size);
}

static void depart(struct fiber *from, struct fiber *to, void **saved)
{
    to->before = from;
    entered = to;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(saved, to->stack, to->stack_size);
    setcontext(&to->context);
}

static void begin(void)
{
    struct fiber *fiber = entered;
    arrive(fiber);
    fiber->work(fiber->argument);
}

static void give_stack(struct fiber *fiber)
{
    getcontext(&fiber->context);
    fiber->stack = fiber->own_stack = memory_must(malloc(STACK));
    fiber->stack_size = STACK;
    fiber->context.uc_stack = (stack_t){.ss_sp = fiber->own_stack, .ss_size = STACK};
    makecontext(&fiber->context, begin, 0);
}

struct fiber *fiber_new(void (*work)(void *), void *argument)
{
    struct fiber *fiber = memory_new(1, sizeof *fiber);
    fiber->work = work;
    fiber->argument = argument;
    if (work)
        give_stack(fiber);
    return fiber;
}

void fiber_free(struct fiber *fiber)
{
    free(fiber->own_stack);
    free(fiber);
}

/* Not swapcontext(), at which AddressSanitizer prints a warning. */
void fiber_switch(struct fiber *from, struct fiber *to)
{
    volatile bool back = false;
    getcontext(&from->context);
    if (!back) {
        back = true;
        depart(from, to, &from->saved);
    }
    arrive(from);
}

void fiber_leave(struct fiber *from, struct fiber *to)
{
    depart(from, to, NULL);
}
