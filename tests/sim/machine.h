#ifndef EOIO_SIM_MACHINE_H
#define EOIO_SIM_MACHINE_H

/* The computer that eoio runs on: its clocks, its threads, and the luck of every I/O call. */

#include "eoio/base/buffer.h"
#include "eoio/base/world.h"
#include "sim/dice.h"

#include <stdio.h>

enum seam {
    SEAM_DISK_READ,
    SEAM_DISK_WRITE,
    SEAM_DISK_SYNC,
    SEAM_STAGING,
    SEAM_TARGET,
    SEAM_NOTICES,
    SEAM_COUNT,
};

enum mishap {
    MISHAP_NONE,
    MISHAP_REFUSED,    /* Not done, and the answer says so. */
    MISHAP_UNHEARD,    /* Not done, and no answer. */
    MISHAP_UNANSWERED, /* Done, and no answer. */
    MISHAP_LATE,       /* No answer, and done some time later. */
    MISHAP_COUNT,
};

/* From a halt on, every call on every seam fails without effect, and the product unwinds. */
enum halt {
    HALT_NONE,
    HALT_KILL,  /* The operating system keeps what was written. */
    HALT_POWER, /* It keeps what was synced. */
};

/* What befalls the calls to come. Start as {0}, under which all succeed. */
struct weather {
    int mishap_odds[SEAM_COUNT]; /* One in so many. */
    int halt_odds[SEAM_COUNT];
    int stop_odds; /* Of SIGTERM. */
    enum halt halt;
    /* These befall one of several processes. */
    int freeze_odds; /* At a request, for its thread's next pause. */
    int thaw_odds;   /* Of the others, at a request. */
    int cut_odds;    /* Of its link to the store. */
    int board_odds;  /* Of a mishap at the board of leases. */

    size_t at;          /* The number of one call, from 1, that meets ... */
    enum mishap mishap; /* ... this, and `halt` if that is set. */
};

enum {
    HOST_LIMIT = 2
};

/* The threads of one host. All times are ticks. */
struct process {
    enum halt halt; /* These two are the machine's own while it runs. */
    bool stopping;
    int64_t frozen_until;
    int64_t cut_until;
    int64_t well_since; /* Nothing has kept it from the board since. */
};

struct thread;

struct machine {
    struct world world;
    struct dice dice;
    FILE *trace; /* May be NULL. */

    int64_t ticks;
    int64_t epoch; /* The wall clock is `epoch` + `ticks`. */

    struct weather weather;
    struct buffer calls; /* The seam of each so far. */
    long mishaps;
    enum halt halt;
    bool stopping;
    bool observing; /* The checker is at work: calls are not counted, and never fail. */
    long patience;  /* How many more calls and sleeps this run may make. */
    char *failure;  /* The first promise that was broken. */

    /* Whether another thread or process could get in now, and what the world does when it can. */
    bool (*is_open)(void *context);
    void (*meanwhile)(void *context);
    void *context;

    int switch_odds; /* One in so many pauses lets any thread go on. */
    struct thread *running;
    struct thread *threads;
    struct process processes[1 + HOST_LIMIT]; /* The first has all threads that are no host's. */
    long freezes;
    long cuts;
};

void machine_start(struct machine *machine, uint64_t seed, FILE *trace);
/* Returns `failure`, for the caller to free. */
char *machine_finish(struct machine *machine);

int64_t machine_now(const struct machine *machine);

/* Decides the luck of one call. The call at which the machine halts gets a mishap as well. */
enum mishap machine_call(struct machine *machine, enum seam seam);
/* Gives the present call this luck, and returns it. */
enum mishap machine_strike(struct machine *machine, enum seam seam, enum mishap mishap,
                           enum halt halt);
/* Lets the world, and perhaps another thread, go on. */
void machine_pause(struct machine *machine);

/* That of the running thread. */
struct process *machine_process(struct machine *machine);
/* Makes the running thread, and those that it starts, a process of that host, from 0. */
void machine_enter_host(struct machine *machine, int host);
/* At the weather's odds, freezes the running process at its next pause, or cuts its link. */
void machine_tempt(struct machine *machine);
/* Whether what a process asks now, it had decided before a freeze. */
bool machine_is_stale(const struct machine *machine, const struct process *process);

void machine_note(const struct machine *machine, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Keeps the first failure, and halts. */
void machine_fail(struct machine *machine, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
