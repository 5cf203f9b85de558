#include "eoio/sftp/dial.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/sftp/patience.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* getaddrinfo() has no deadline, so it runs on a thread that can be left behind. */
struct lookup {
    atomic_int holders;
    char *host;
    char *port;
    int done; /* Readable once the next two are set. */
    int result;
    struct addrinfo *addresses;
};

static void release(struct lookup *lookup)
{
    if (atomic_fetch_sub(&lookup->holders, 1) > 1)
        return;
    if (lookup->addresses)
        freeaddrinfo(lookup->addresses);
    close(lookup->done);
    free(lookup->host);
    free(lookup->port);
    free(lookup);
}

static void *resolve(void *context)
{
    struct lookup *lookup = context;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    lookup->result = getaddrinfo(lookup->host, lookup->port, &hints, &lookup->addresses);
    eventfd_write(lookup->done, 1);
    release(lookup);
    return NULL;
}

static bool fail_with(int number, struct error *err)
{
    return error_set(err, ERROR_UNREACHABLE, "%s", strerror(number));
}

bool dial_await(int socket, short events, int64_t timeout, struct error *err)
{
    struct patience patience = patience_start(timeout);
    for (int duration = 0; (duration = patience_left(&patience, err)) > 0;)
        if (poll(&(struct pollfd){.fd = socket, .events = events}, 1, duration) > 0)
            return true;
    return false;
}

static bool look_up(struct lookup *lookup, int64_t timeout, struct error *err)
{
    if (lookup->done < 0)
        return fail_with(EMFILE, err);
    pthread_t thread = 0;
    atomic_fetch_add(&lookup->holders, 1);
    int problem = pthread_create(&thread, NULL, resolve, lookup);
    if (problem) {
        atomic_fetch_sub(&lookup->holders, 1);
        return fail_with(problem, err);
    }
    if (!dial_await(lookup->done, POLLIN, timeout, err)) {
        pthread_detach(thread);
        return error_wrap(err, "could not resolve host");
    }
    pthread_join(thread, NULL);
    return lookup->result == 0 || error_set(err, ERROR_UNREACHABLE, "could not resolve host: %s",
                                            gai_strerror(lookup->result));
}

static bool reach(int socket, const struct addrinfo *address, int64_t timeout, struct error *err)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(socket, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)
        return fail_with(errno, err);
    if (!dial_await(socket, POLLOUT, timeout, err))
        return false;
    int problem = 0;
    getsockopt(socket, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem});
    return problem == 0 || fail_with(problem, err);
}

static int reach_any(const struct addrinfo *address, int64_t timeout, struct error *err)
{
    for (; address; address = address->ai_next) {
        int made = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (made < 0) {
            fail_with(errno, err);
        } else if (reach(made, address, timeout, err)) {
            error_clear(err);
            return made;
        } else {
            close(made);
        }
    }
    return -1;
}

int dial(const char *host, int port, int64_t timeout, struct error *err)
{
    struct lookup *lookup = memory_new(1, sizeof *lookup);
    atomic_init(&lookup->holders, 1);
    lookup->host = text_copy(host);
    lookup->port = text_format("%d", port);
    lookup->done = eventfd(0, EFD_CLOEXEC);
    int socket = look_up(lookup, timeout, err) ? reach_any(lookup->addresses, timeout, err) : -1;
    release(lookup);
    return socket;
}
