#include "eoio/base/signals.h"

#include "eoio/base/memory.h"

#include <signal.h>
#include <sys/time.h>

static sigset_t only_hangup(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    return set;
}

/* A handler cannot have been inherited. It is a sanitizer's or a profiler's, and stays. */
static void reset(int number, const sigset_t *pending)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0)
        return;
    bool stale = sigismember(pending, number) == 1 && number != SIGTERM && number != SIGINT;
    if (stale)
        signal(number, SIG_IGN);
    if (stale || action.sa_handler == SIG_IGN)
        signal(number, SIG_DFL);
}

/* SIGHUP stays blocked in every thread, so that no storm of them interrupts a system call. */
void signals_reset(void)
{
    static const int timers[] = {ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF};
    sigset_t hangup = only_hangup();
    sigset_t pending;
    sigprocmask(SIG_BLOCK, &hangup, NULL);
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        setitimer(timers[i], &(struct itimerval){0}, NULL);
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++)
        reset(number, &pending);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_SETMASK, &hangup, NULL);
}

bool signals_take_hangup(void)
{
    sigset_t hangup = only_hangup();
    return sigtimedwait(&hangup, NULL, &(struct timespec){0}) == SIGHUP;
}
