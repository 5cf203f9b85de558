/* Forwards loopback connections to a loopback port, and holds each byte back for a fixed time in
 * each direction. Usage: delay_proxy PORT MICROSECONDS. It prints the port on which it listens. */

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    RING = 32 * 1024 * 1024,
    MARKS = 65536,
    MILLION = 1000000,
    SPIN = 1500,
    FEW_BYTES = 4096,
    MANY_BYTES = 1024 * 1024,
};

/* One direction. The counters only grow; the arrays are rings. */
struct pipe {
    int from, to;
    bool ended;
    char *bytes;
    uint64_t read, released, written;
    struct {
        uint64_t end;
        int64_t due;
    } marks[MARKS];
    uint64_t first_mark, last_mark;
};

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * MILLION + time.tv_nsec / 1000;
}

static size_t span(uint64_t start, uint64_t size)
{
    return size < RING - start % RING ? size : RING - start % RING;
}

static bool has_room(const struct pipe *pipe)
{
    return !pipe->ended && pipe->read - pipe->written < RING &&
           pipe->last_mark - pipe->first_mark < MARKS;
}

static void take(struct pipe *pipe, int64_t delay)
{
    ssize_t got = recv(pipe->from, pipe->bytes + pipe->read % RING,
                       span(pipe->read, RING - (pipe->read - pipe->written)), MSG_DONTWAIT);
    if (got <= 0) {
        pipe->ended = got == 0 || errno != EAGAIN;
        return;
    }
    pipe->read += (uint64_t)got;
    pipe->marks[pipe->last_mark % MARKS].end = pipe->read;
    pipe->marks[pipe->last_mark++ % MARKS].due = now() + delay;
}

/* Returns false once this direction is over. */
static bool give(struct pipe *pipe)
{
    while (pipe->first_mark < pipe->last_mark && pipe->marks[pipe->first_mark % MARKS].due <= now())
        pipe->released = pipe->marks[pipe->first_mark++ % MARKS].end;
    if (pipe->written < pipe->released) {
        ssize_t sent = send(pipe->to, pipe->bytes + pipe->written % RING,
                            span(pipe->written, pipe->released - pipe->written), MSG_DONTWAIT);
        if (sent < 0)
            return errno == EAGAIN;
        pipe->written += (uint64_t)sent;
    }
    return !pipe->ended || pipe->written < pipe->read;
}

static int64_t until_due(const struct pipe *pipe, int64_t longest, bool bulk)
{
    int64_t left = pipe->marks[pipe->first_mark % MARKS].due - now();
    /* Waking from sleep can take a millisecond, which a lone request would feel. Beside bulk
     * nobody does, and spinning would take a processor from the tool that is being timed. */
    if (!bulk && pipe->read - pipe->written < FEW_BYTES)
        left -= SPIN;
    if (pipe->first_mark >= pipe->last_mark || left >= longest)
        return longest;
    return left > 0 ? left : 0;
}

static void relay(int client, int server, int64_t delay)
{
    static struct pipe pipes[2];
    for (int i = 0; i < 2; i++) {
        pipes[i].from = pipes[1 - i].to = i ? server : client;
        pipes[i].bytes = malloc(RING);
        setsockopt(pipes[i].from, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
    int64_t bulk_until = 0;
    while (give(&pipes[0]) && give(&pipes[1])) {
        struct pollfd polls[4];
        int64_t wait = MILLION;
        for (int i = 0; i < 2; i++) {
            const struct pipe *pipe = &pipes[i];
            polls[i] = (struct pollfd){has_room(pipe) ? pipe->from : -1, POLLIN, 0};
            polls[2 + i] =
                (struct pollfd){pipe->written < pipe->released ? pipe->to : -1, POLLOUT, 0};
            if (pipe->read - pipe->written >= MANY_BYTES)
                bulk_until = now() + 4 * delay;
            wait = until_due(pipe, wait, now() < bulk_until);
        }
        ppoll(polls, 4, &(struct timespec){wait / MILLION, wait % MILLION * 1000}, NULL);
        for (int i = 0; i < 2; i++)
            if (polls[i].revents)
                take(&pipes[i], delay);
    }
}

int main(int count, char **arguments)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (count != 3 || bind(listener, (struct sockaddr *)&address, size) || listen(listener, 64) ||
        getsockname(listener, (struct sockaddr *)&address, &size))
        return 1;
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    address.sin_port = htons((uint16_t)strtol(arguments[1], NULL, 10));
    signal(SIGCHLD, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_TIMERSLACK, 1);
    for (int client = 0; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        if (fork() != 0)
            continue;
        int server = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(server, (struct sockaddr *)&address, sizeof address) == 0)
            relay(client, server, strtol(arguments[2], NULL, 10));
        return 0;
    }
    return 1;
}
