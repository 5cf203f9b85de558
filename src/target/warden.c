#include "eoio/target/warden.h"

#include "eoio/base/memory.h"
#include "eoio/base/subprocess.h"
#include "eoio/base/task.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    TELL_EVERY = 200,
    LOOK_EVERY = 100,
};

struct news {
    int64_t until_ticks; /* These two are the fence's. */
    int64_t until_time;
    int64_t group; /* One that has begun, minus one that has ended, or 0. */
};

struct warden {
    const struct fence *fence;
    struct subprocess process;
    struct bell closing;
    void *thread; /* The delivery may be kept waiting for longer than the fence holds unrenewed. */
};

/* So few bytes go in one piece, whichever thread sends them. */
static bool tell(const struct warden *warden, pid_t group)
{
    const struct fence *fence = warden->fence;
    struct news news = {fence->fallen ? 0 : fence->until_ticks, fence->until_time, group};
    ssize_t sent = 0;
    do
        sent = send(warden->process.socket, &news, sizeof news, MSG_NOSIGNAL);
    while (sent < 0 && errno == EINTR);
    return sent > 0;
}

static void keep_telling(void *argument)
{
    struct warden *warden = argument;
    while (!bell_wait(&warden->closing, TELL_EVERY))
        tell(warden, 0);
}

struct warden *warden_new(const struct fence *fence, struct error *err)
{
    struct subprocess process;
    if (!subprocess_start(&process, WARDEN_ARGUMENT, err)) {
        error_wrap(err, "cannot start a process to watch over the command");
        return NULL;
    }
    struct warden *warden = memory_new(1, sizeof *warden);
    *warden = (struct warden){fence, .process = process};
    bell_open(&warden->closing, &world_real, NULL);
    warden->thread = world_real.spawn(&world_real, keep_telling, warden);
    return warden;
}

void warden_free(struct warden *warden)
{
    if (!warden)
        return;
    bell_ring(&warden->closing);
    world_real.join(&world_real, warden->thread);
    subprocess_end(&warden->process);
    bell_close(&warden->closing);
    free(warden);
}

bool warden_is_alive(const struct warden *warden)
{
    return tell(warden, 0);
}

void warden_add(const struct warden *warden, pid_t group)
{
    tell(warden, group);
}

void warden_remove(const struct warden *warden, pid_t group)
{
    tell(warden, -group);
}

struct groups {
    pid_t *items;
    size_t count;
};

static void take_news(struct groups *groups, pid_t group)
{
    if (group > 0) {
        groups->items = memory_grow(groups->items, groups->count, sizeof *groups->items);
        groups->items[groups->count++] = group;
    }
    for (size_t i = 0; i < groups->count; i++)
        if (groups->items[i] == -group)
            groups->items[i] = groups->items[--groups->count];
}

static void kill_all(struct groups *groups)
{
    while (groups->count)
        kill(-groups->items[--groups->count], SIGKILL);
}

static bool has_news(int patience)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, patience) > 0;
}

/* Only the latest news counts, so all that has come is read before the fence is asked. */
void warden_process_run(void)
{
    struct groups groups = {0};
    struct news news = {0};
    subprocess_begin("eoio-warden");
    while (!has_news(groups.count ? LOOK_EVERY : -1) ||
           recv(STDIN_FILENO, &news, sizeof news, MSG_WAITALL) == sizeof news) {
        take_news(&groups, (pid_t)news.group);
        news.group = 0;
        struct fence fence = {&world_real, news.until_ticks, .until_time = news.until_time};
        if (!fence_holds(&fence, NULL) && !has_news(0))
            kill_all(&groups);
    }
    kill_all(&groups);
    _exit(0);
}
