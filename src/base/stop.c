#include "eoio/base/stop.h"

#include "eoio/base/world.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_bool requested;

static void on_signal(int number)
{
    if (atomic_exchange(&requested, true)) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void stop_watch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

bool stop_requested(void)
{
    const atomic_bool *own = world_heeded();
    return atomic_load(&requested) || (own && atomic_load(own));
}
