#include "sim/fiber.h"

#include "eoio/base/memory.h"

#include <sanitizer/asan_interface.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    STACK = 500 * 1024,
    GUARD = 64 * 1024,
    SPARE_LIMIT = 64,
};

/* AddressSanitizer has to be told of a change of stack. Without it, these are NULL. */
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber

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

/* Stacks are used again, which saves the faults of fresh pages. They lie outside the heap, so that
 * an old pointer on one hides no leak. */
static void *spares[SPARE_LIMIT];
static size_t spare_count;

static void *take_stack(void)
{
    if (spare_count) {
        ASAN_UNPOISON_MEMORY_REGION(spares[spare_count - 1], STACK);
        return spares[--spare_count];
    }
    char *guard = mmap(NULL, GUARD + STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (guard == MAP_FAILED || mprotect(guard + GUARD, STACK, PROT_READ | PROT_WRITE) != 0)
        abort();
    return guard + GUARD;
}

static void release_stack(char *stack)
{
    if (spare_count < SPARE_LIMIT) {
        ASAN_POISON_MEMORY_REGION(stack, STACK);
        spares[spare_count++] = stack;
    } else {
        ASAN_UNPOISON_MEMORY_REGION(stack, STACK);
        munmap(stack - GUARD, GUARD + STACK);
    }
}

static void give_stack(struct fiber *fiber)
{
    getcontext(&fiber->context);
    fiber->stack = fiber->own_stack = take_stack();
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
    if (fiber->own_stack)
        release_stack(fiber->own_stack);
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
