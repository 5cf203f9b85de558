#include "sim/machine.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/base/task.h"
#include "eoio/base/text.h"
#include "eoio/store/lease_board.h"
#include "sim/fiber.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    STALE_FOR = 100, /* No batch of requests takes longer. */
};

struct thread {
    struct machine *machine;
    struct process *process;
    struct fiber *fiber;
    void (*work)(void *);
    void *argument;
    int64_t wake; /* In ticks; TIME_NEVER while it joins, or once it is done. */
    struct thread *joiner;
    const struct bell *bell; /* That it waits for. */
    struct thread *next;
    bool done;
    bool freezes; /* At its next pause. */
};

/* The real request to stop cannot be withdrawn, so these two take the place of base/stop.c when the
 * simulator is linked. */
static const struct machine *signalled;

void stop_watch_signals(void)
{
}

bool stop_requested(void)
{
    return signalled && (signalled->stopping || signalled->halt);
}

/* With its usual quarantine, AddressSanitizer spends most of a seed faulting in fresh pages. */
const char *__asan_default_options(void)
{
    return "quarantine_size_mb=16:malloc_context_size=6";
}

static struct machine *machine_of(const struct world *world)
{
    return (struct machine *)world;
}

int64_t machine_now(const struct machine *machine)
{
    return machine->epoch + machine->ticks;
}

static int64_t tell_now(const struct world *world)
{
    return machine_now(machine_of(world));
}

static int64_t tell_ticks(const struct world *world)
{
    return machine_of(world)->ticks;
}

static uint64_t roll(const struct world *world)
{
    return dice_roll(&machine_of(world)->dice);
}

static int64_t wake_of(const struct thread *thread)
{
    return thread ? MAX(thread->wake, thread->process->frozen_until) : TIME_NEVER;
}

/* One of those that are awake by `time`, or else the first to wake. */
static struct thread *choose(struct machine *machine, int64_t time)
{
    struct thread *chosen = NULL;
    int awake = 0;
    for (struct thread *thread = machine->threads; thread; thread = thread->next) {
        if (wake_of(thread) <= time ? !dice_below(&machine->dice, ++awake)
                                    : wake_of(thread) < wake_of(chosen))
            chosen = thread;
    }
    if (!chosen)
        abort();
    return chosen;
}

static void change_process(struct machine *machine, struct process *from, const struct process *to)
{
    from->halt = machine->halt;
    from->stopping = machine->stopping;
    machine->halt = machine->failure ? HALT_KILL : to->halt;
    machine->stopping = to->stopping;
}

/* Returns the thread that ran until now. */
static struct thread *take_turns(struct machine *machine)
{
    struct thread *before = machine->running;
    machine->running = choose(machine, machine->ticks);
    machine->ticks = MAX(machine->ticks, wake_of(machine->running));
    change_process(machine, before->process, machine->running->process);
    return before;
}

struct process *machine_process(struct machine *machine)
{
    return machine->running->process;
}

void machine_enter_host(struct machine *machine, int host)
{
    change_process(machine, machine->running->process, &machine->processes[1 + host]);
    machine->running->process = &machine->processes[1 + host];
}

static char host_name(const struct machine *machine, const struct process *process)
{
    return (char)('A' + (process - machine->processes) - 1);
}

/* Within a lease's term, about as long, or well past it. */
static int64_t roll_absence(struct machine *machine)
{
    return 1 + dice_below(&machine->dice, LEASE_TERM) +
           dice_below(&machine->dice, 3) * LEASE_TERM * 2 / 3;
}

void machine_tempt(struct machine *machine)
{
    struct process *process = machine_process(machine);
    if (process == machine->processes)
        return;
    machine->running->freezes |= dice_one_in(&machine->dice, machine->weather.freeze_odds);
    if (process->cut_until <= machine->ticks &&
        dice_one_in(&machine->dice, machine->weather.cut_odds)) {
        process->well_since = process->cut_until = machine->ticks + roll_absence(machine);
        machine_note(machine, "! %c is cut off from the store until %.3f",
                     host_name(machine, process), (double)process->cut_until / 1000);
        machine->cuts++;
    }
}

/* A sleeper does most harm if it wakes while its successor is at work. */
static void thaw_others(struct machine *machine)
{
    for (struct process *other = machine->processes; other <= machine->processes + HOST_LIMIT;
         other++)
        if (other != machine_process(machine) && other->frozen_until > machine->ticks &&
            dice_one_in(&machine->dice, machine->weather.thaw_odds))
            other->frozen_until = machine->ticks;
}

bool machine_is_stale(const struct machine *machine, const struct process *process)
{
    return process->frozen_until && machine->ticks < process->frozen_until + STALE_FOR;
}

static void yield(struct machine *machine)
{
    struct thread *before = take_turns(machine);
    if (before != machine->running)
        fiber_switch(before->fiber, machine->running->fiber);
}

static void spend_patience(struct machine *machine)
{
    if (--machine->patience == 0)
        machine_fail(machine, "progress: a run does not end");
}

static void freeze(struct machine *machine)
{
    struct process *process = machine_process(machine);
    machine->running->freezes = false;
    machine->freezes++;
    process->frozen_until = machine->ticks + roll_absence(machine);
    process->well_since = MAX(process->well_since, process->frozen_until);
    machine_note(machine, "! %c freezes", host_name(machine, process));
    yield(machine);
    machine_note(machine, "! %c wakes", host_name(machine, process));
}

void machine_pause(struct machine *machine)
{
    if (machine->halt || machine->observing || !machine->is_open(machine->context))
        return;
    machine->meanwhile(machine->context);
    if (machine->running->freezes && !machine->halt)
        freeze(machine);
    else if (dice_one_in(&machine->dice, machine->switch_odds))
        yield(machine);
}

static void sleep_for(const struct world *world, int64_t duration)
{
    struct machine *machine = machine_of(world);
    spend_patience(machine);
    machine->running->wake = machine->ticks + duration;
    yield(machine);
    machine_pause(machine);
}

static void wait_for(const struct world *world, struct bell *bell, int64_t duration)
{
    struct thread *self = machine_of(world)->running;
    self->bell = bell;
    sleep_for(world, bell->rung ? 0 : duration);
    self->bell = NULL;
}

static void wake(const struct world *world, struct bell *bell)
{
    struct machine *machine = machine_of(world);
    for (struct thread *thread = machine->threads; thread; thread = thread->next)
        if (thread->bell == bell && thread->wake > machine->ticks)
            thread->wake = machine->ticks;
}

static void run_thread(void *argument)
{
    struct thread *thread = argument;
    struct machine *machine = thread->machine;
    thread->work(thread->argument);
    thread->done = true;
    thread->wake = TIME_NEVER;
    if (thread->joiner)
        thread->joiner->wake = machine->ticks;
    take_turns(machine);
    fiber_leave(thread->fiber, machine->running->fiber);
}

static void *spawn(const struct world *world, void (*work)(void *), void *argument)
{
    struct machine *machine = machine_of(world);
    struct thread *thread = memory_new(1, sizeof *thread);
    *thread =
        (struct thread){machine,  machine_process(machine), fiber_new(run_thread, thread), work,
                        argument, .next = machine->threads};
    machine->threads = thread;
    if (machine->is_open(machine->context) && dice_one_in(&machine->dice, 2))
        yield(machine);
    return thread;
}

static void free_thread(struct thread *thread)
{
    fiber_free(thread->fiber);
    free(thread);
}

static void join(const struct world *world, void *handle)
{
    struct machine *machine = machine_of(world);
    struct thread *thread = handle;
    if (!thread->done) {
        thread->joiner = machine->running;
        machine->running->wake = TIME_NEVER;
        yield(machine);
    }
    struct thread **link = &machine->threads;
    while (*link != thread)
        link = &(*link)->next;
    *link = thread->next;
    free_thread(thread);
}

void machine_start(struct machine *machine, uint64_t seed, FILE *trace)
{
    *machine = (struct machine){
        .world = {tell_now, tell_ticks, sleep_for, roll, spawn, join, wait_for, wake},
        .dice = {seed},
        .trace = trace,
        .epoch = 1800000000000,
        .running = memory_new(1, sizeof *machine->running),
    };
    machine->running->fiber = fiber_new(NULL, NULL);
    machine->running->process = machine->processes;
    machine->threads = machine->running;
    signalled = machine;
}

char *machine_finish(struct machine *machine)
{
    signalled = NULL;
    free_thread(machine->running);
    buffer_free(&machine->calls);
    return machine->failure;
}

static enum mishap any_mishap(struct machine *machine)
{
    return (enum mishap)(1 + dice_below(&machine->dice, MISHAP_COUNT - 1));
}

enum mishap machine_strike(struct machine *machine, enum seam seam, enum mishap mishap,
                           enum halt halt)
{
    static const char *const seams[] = {"disk read", "disk write", "disk sync",
                                        "staging",   "target",     "notices"};
    static const char *const mishaps[] = {"", "refused", "unheard", "unanswered", "late"};
    static const char *const halts[] = {"", ", kill -9", ", power cut"};
    machine_note(machine, "! call %zu, %s: %s%s", machine->calls.size, seams[seam], mishaps[mishap],
                 halts[halt]);
    machine->mishaps++;
    machine->halt = halt;
    return mishap;
}

enum mishap machine_call(struct machine *machine, enum seam seam)
{
    const struct weather *weather = &machine->weather;
    if (machine->halt)
        return MISHAP_UNHEARD;
    if (machine->observing)
        return MISHAP_NONE;
    spend_patience(machine);
    if (seam < SEAM_STAGING && machine_process(machine)->cut_until > machine->ticks)
        return MISHAP_UNHEARD;
    *buffer_extend(&machine->calls, 1) = (char)seam;
    if (machine->calls.size == weather->at)
        return machine_strike(machine, seam, weather->mishap, weather->halt);
    if (seam >= SEAM_STAGING) {
        machine->ticks++;
        machine->stopping |= dice_one_in(&machine->dice, weather->stop_odds);
        thaw_others(machine);
    }
    if (seam == SEAM_TARGET ||
        (seam >= SEAM_DISK_SYNC && weather->freeze_odds + weather->cut_odds &&
         dice_one_in(&machine->dice, 8))) {
        machine_tempt(machine);
    }
    if (dice_one_in(&machine->dice, weather->halt_odds[seam]))
        return machine_strike(machine, seam, any_mishap(machine), weather->halt);
    if (dice_one_in(&machine->dice, weather->mishap_odds[seam]))
        return machine_strike(machine, seam, any_mishap(machine), HALT_NONE);
    return MISHAP_NONE;
}

void machine_note(const struct machine *machine, const char *format, ...)
{
    if (!machine->trace)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    const struct process *process = machine->running->process;
    fprintf(machine->trace, "%9.3f %c %s\n", (double)machine->ticks / 1000,
            process == machine->processes ? ' ' : host_name(machine, process), text);
    free(text);
}

void machine_fail(struct machine *machine, const char *format, ...)
{
    if (!machine->failure) {
        va_list arguments;
        va_start(arguments, format);
        machine->failure = text_vformat(format, arguments);
        va_end(arguments);
        machine_note(machine, "FAILED: %s", machine->failure);
    }
    machine->halt = HALT_KILL;
}
