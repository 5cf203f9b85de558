#include "support/relay.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum side {
    CLIENT,
    SERVER,
    NEITHER
};

/* Shared with the listener's process, and with one for each connection. */
struct relay {
    int port;
    atomic_int server_port;
    atomic_int cuts;
    atomic_bool refusing;
    atomic_bool stalled;

    _Atomic enum side watched;
    char text[256];
    enum relay_fault fault;
    atomic_int skip;
    atomic_bool struck;

    atomic_int connections;
    atomic_int round_trips;
};

/* What one side has sent, and the other has not taken yet. */
struct stream {
    int socket;
    bool ended;
    size_t start, end;
    char bytes[65536];
};

struct link {
    struct relay *relay;
    struct stream from[2];
    enum side spoke_last;
    bool loses_answer;
};

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static bool springs_trap(struct relay *relay, enum side side, const struct stream *stream)
{
    return relay->watched == side &&
           memmem(stream->bytes, stream->end, relay->text, strlen(relay->text)) &&
           atomic_fetch_sub(&relay->skip, 1) == 0;
}

/* These two return whether the connection goes on. */
static bool take(struct link *link, enum side side)
{
    struct relay *relay = link->relay;
    struct stream *stream = &link->from[side];
    ssize_t got = recv(stream->socket, stream->bytes, sizeof stream->bytes, 0);
    stream->ended = got <= 0;
    if (stream->ended)
        return true;
    stream->start = 0;
    stream->end = (size_t)got;
    relay->round_trips += side == CLIENT && link->spoke_last != CLIENT;
    link->spoke_last = side;

    bool lost = side == SERVER && link->loses_answer;
    if (!lost && springs_trap(relay, side, stream)) {
        if (relay->fault == RELAY_STALL)
            relay->stalled = relay->struck = true;
        else if (relay->fault == RELAY_LOSE_ANSWER && side == CLIENT)
            link->loses_answer = true;
        else
            lost = true;
    }
    if (lost)
        relay->struck = true;
    return !lost;
}

static bool give(struct link *link, enum side side)
{
    struct stream *stream = &link->from[side];
    if (link->relay->stalled)
        return true;
    if (stream->start == stream->end)
        return !stream->ended;
    ssize_t sent = send(link->from[!side].socket, stream->bytes + stream->start,
                        stream->end - stream->start, MSG_DONTWAIT | MSG_NOSIGNAL);
    stream->start += sent > 0 ? (size_t)sent : 0;
    return sent >= 0 || errno == EAGAIN;
}

static void carry(struct relay *relay, int client, int cuts)
{
    struct sockaddr_in address = loopback(relay->server_port);
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (struct sockaddr *)&address, sizeof address) != 0)
        return;
    struct link link = {relay, {{.socket = client}, {.socket = server}}, NEITHER, false};
    for (enum side side = CLIENT; side < NEITHER; side++)
        setsockopt(link.from[side].socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    while (relay->cuts == cuts && give(&link, CLIENT) && give(&link, SERVER)) {
        struct pollfd polls[4];
        for (enum side side = CLIENT; side < NEITHER; side++) {
            const struct stream *stream = &link.from[side];
            bool holds = stream->start < stream->end;
            polls[side] = (struct pollfd){holds || stream->ended ? -1 : stream->socket, POLLIN, 0};
            polls[2 + side] = (struct pollfd){
                holds && !relay->stalled ? link.from[!side].socket : -1, POLLOUT, 0};
        }
        poll(polls, 4, 25);
        for (enum side side = CLIENT; side < NEITHER; side++)
            if (polls[side].revents && !take(&link, side))
                return;
    }
}

static _Noreturn void serve(struct relay *relay, int listener)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGCHLD, SIG_IGN);
    dup2(listener, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    for (pid_t self = getpid();;) {
        int client = accept(STDIN_FILENO, NULL, NULL);
        int cuts = relay->cuts;
        relay->connections += client >= 0;
        if (client >= 0 && !relay->refusing && fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            if (getppid() == self)
                carry(relay, client, cuts);
            _exit(0);
        }
        close(client);
    }
}

struct relay *relay_start(int server_port)
{
    struct relay *relay =
        mmap(NULL, sizeof *relay, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(relay != MAP_FAILED);
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(listener, 128), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    relay->port = ntohs(address.sin_port);
    relay->server_port = server_port;
    relay->watched = NEITHER;
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0)
        serve(relay, listener);
    close(listener);
    return relay;
}

int relay_port(const struct relay *relay)
{
    return relay->port;
}

void relay_cut(struct relay *relay)
{
    relay->cuts++;
}

void relay_refuse(struct relay *relay)
{
    relay->refusing = true;
    relay_cut(relay);
}

void relay_stall(struct relay *relay)
{
    relay->stalled = true;
}

void relay_mend(struct relay *relay)
{
    relay->stalled = relay->refusing = false;
}

void relay_point(struct relay *relay, int server_port)
{
    relay->server_port = server_port;
}

void relay_set_trap(struct relay *relay, struct relay_trap trap)
{
    const char *text = trap.request ? trap.request : trap.answer;
    relay->watched = NEITHER;
    relay->struck = false;
    if (!text)
        return;
    assert_true(strlen(text) < sizeof relay->text);
    snprintf(relay->text, sizeof relay->text, "%s", text);
    relay->fault = trap.fault;
    relay->skip = trap.skip;
    relay->watched = trap.request ? CLIENT : SERVER;
}

bool relay_has_struck(const struct relay *relay)
{
    return relay->struck;
}

int relay_connections(const struct relay *relay)
{
    return relay->connections;
}

int relay_round_trips(const struct relay *relay)
{
    return relay->round_trips;
}
