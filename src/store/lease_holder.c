#include "eoio/store/lease_board.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Containers share a boot, and the clones of a running machine differ only in their names. */
static char *name_machine(const char *host)
{
    char boot[37] = "";
    struct stat pids;
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    bool known = file && fgets(boot, sizeof boot, file) && stat("/proc/self/ns/pid", &pids) == 0;
    if (file)
        fclose(file);
    return known ? text_format("%s %s %ju", host, boot, (uintmax_t)pids.st_ino) : text_copy("");
}

struct holder holder_of_process(const char *command)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    char *host = text_utf8(name);
    return (struct holder){.host = host,
                           .pid = getpid(),
                           .machine = name_machine(host),
                           .command = text_copy(command)};
}

void holder_free(struct holder *holder)
{
    free(holder->id);
    free(holder->host);
    free(holder->machine);
    free(holder->command);
    free(holder->jobs);
    *holder = (struct holder){0};
}

char *holder_words(const char *command, const char *host, int64_t pid)
{
    return text_format("%s on %s (pid %" PRId64 ")", command, host, pid);
}

bool holder_has_ended(const struct holder *holder, const struct holder *self)
{
    return *self->machine && text_equal(holder->machine, self->machine) && holder->pid > 0 &&
           kill((pid_t)holder->pid, 0) != 0 && errno == ESRCH;
}

void board_view_free(struct board_view *view)
{
    for (size_t i = 0; i < view->holder_count; i++)
        holder_free(&view->holders[i]);
    for (size_t i = 0; i < view->job_count; i++) {
        free(view->jobs[i].name);
        free(view->jobs[i].holder);
        free(view->jobs[i].fingerprint);
    }
    free(view->holders);
    free(view->jobs);
    *view = (struct board_view){0};
}
