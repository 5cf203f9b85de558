#include "support/route.h"

#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KILLS = 100,
    BACKLOG = 12,
};

static bool has_ended(struct child child)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)child.pid, &info, WEXITED | WNOHANG | WNOWAIT);
    return info.si_pid != 0;
}

/* Moments are counted in changes to the two folders, so that they fall inside the work on a
 * machine of any speed. */
static struct outcome run_and_kill(const struct route *route, uint64_t *seed)
{
    int events = inotify_init1(IN_CLOEXEC);
    uint32_t changes = IN_CREATE | IN_MOVED_TO | IN_DELETE;
    assert_true(inotify_add_watch(events, route->staging, changes) >= 0);
    assert_true(inotify_add_watch(events, route->target, changes) >= 0);
    struct child child = eoio_start("run", route->job);
    uint64_t count = 1 + random_below(seed, 6 * BACKLOG);
    for (uint64_t seen = 0; seen < count && !has_ended(child);) {
        _Alignas(struct inotify_event) char got[4096];
        bool ready = poll(&(struct pollfd){.fd = events, .events = POLLIN}, 1, 10) > 0;
        ssize_t size = ready ? read(events, got, sizeof got) : 0;
        for (ssize_t at = 0; at < size; seen++)
            at += (ssize_t)sizeof(struct inotify_event) + ((struct inotify_event *)(got + at))->len;
    }
    usleep((useconds_t)random_below(seed, 2000));
    struct outcome outcome = child_kill(child, SIGKILL);
    close(events);
    return outcome;
}

static void a_hundred_kills_lose_and_repeat_nothing(void **state)
{
    (void)state;
    struct route *route = route_new(sshd_start(), sshd_start());
    route_receive(route);
    uint64_t seed = 9;
    for (int kills = 0; kills < KILLS;) {
        route_stage(route, BACKLOG - (route->staged - receiver_count(route->receiver)));
        struct outcome outcome = run_and_kill(route, &seed);
        if (outcome.status == 128 + SIGKILL)
            kills++;
        else
            assert_exit(outcome, 0);
    }
    route_run_to_end(route);
    assert_route_finished(route);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_hundred_kills_lose_and_repeat_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
