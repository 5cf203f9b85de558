#include "eoio/base/subprocess.h"

#include "eoio/base/memory.h"
#include "eoio/base/process.h"
#include "eoio/base/source.h"
#include "eoio/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REAPING_LIMIT = 2000
};

/* /proc/self/exe is the program that runs, even after an upgrade has replaced its file. */
bool subprocess_start(struct subprocess *subprocess, const char *argument, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(err, errno, "cannot make a socket");
    const char *arguments[] = {"eoio", argument, NULL};
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct process_plan plan = {.program = "/proc/self/exe",
                                .arguments = (char *const *)arguments,
                                .environment = environ,
                                .input = ends[1],
                                .output = nowhere,
                                .errors = nowhere};
    pid_t pid = 0;
    int number = nowhere < 0 ? errno : process_start(&plan, &pid);
    if (nowhere >= 0)
        close(nowhere);
    close(ends[1]);
    if (number) {
        close(ends[0]);
        return error_system(err, number, "%s", nowhere < 0 ? "/dev/null" : plan.program);
    }
    *subprocess = (struct subprocess){pid, ends[0]};
    return true;
}

int subprocess_end(struct subprocess *subprocess)
{
    int status = SIGKILL;
    if (!subprocess->pid)
        return status;
    kill(subprocess->pid, SIGKILL);
    close(subprocess->socket);
    for (int waited = 0; waitpid(subprocess->pid, &status, WNOHANG) == 0 && waited < REAPING_LIMIT;
         waited++)
        poll(NULL, 0, 1);
    subprocess->pid = 0;
    return status;
}

char *subprocess_describe_end(int status)
{
    return WIFSIGNALED(status) ? text_format("signal %d", WTERMSIG(status))
                               : text_format("exit status %d", WEXITSTATUS(status));
}

/* A sanitizer exits where the plain program would get one of these signals. */
bool subprocess_has_crashed(int status)
{
    if (WIFEXITED(status))
        return WEXITSTATUS(status) != 0;
    int number = WTERMSIG(status);
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP;
}

void subprocess_begin(const char *name)
{
    static const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    prctl(PR_SET_NAME, name);
}

bool subprocess_read(void *context, void *into, size_t size)
{
    (void)context;
    for (size_t done = 0; done < size;) {
        ssize_t got = read(STDIN_FILENO, (char *)into + done, size - done);
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            _exit(0);
    }
    return true;
}

void subprocess_write(const void *bytes, size_t size)
{
    int parent = STDIN_FILENO;
    struct sink sink = sink_to_descriptor(&parent);
    struct error gone = {0};
    if (!sink.write(sink.context, bytes, size, &gone))
        _exit(0);
}
