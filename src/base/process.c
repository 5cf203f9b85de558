#include "eoio/base/process.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"

#include <fcntl.h>
#include <paths.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* The limit on open files before it was raised, or 0. */
static _Atomic rlim_t former_limit;

uint64_t process_allow_files(uint64_t wanted)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {wanted < limit.rlim_max ? wanted : limit.rlim_max, limit.rlim_max};
    if (raised.rlim_cur <= limit.rlim_cur || setrlimit(RLIMIT_NOFILE, &raised) != 0)
        return limit.rlim_cur;
    if (!former_limit)
        former_limit = limit.rlim_cur;
    return raised.rlim_cur;
}

static void set_attributes(posix_spawnattr_t *attributes)
{
    sigset_t signals;
    posix_spawnattr_init(attributes);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    posix_spawnattr_setflags(attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
}

static void set_files(posix_spawn_file_actions_t *files, const struct process_plan *plan)
{
    posix_spawn_file_actions_init(files);
    posix_spawn_file_actions_adddup2(files, plan->input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(files, plan->output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(files, plan->errors, STDERR_FILENO);
    if (plan->gate)
        posix_spawn_file_actions_adddup2(files, plan->gate, STDERR_FILENO + 1);
    /* Not every library opens its sockets close-on-exec. */
    posix_spawn_file_actions_addclosefrom_np(files, STDERR_FILENO + (plan->gate ? 2 : 1));
    if (plan->held)
        posix_spawn_file_actions_addopen(files, plan->input_copy, plan->held, O_RDWR, 0);
    else if (plan->input_copy)
        posix_spawn_file_actions_adddup2(files, STDIN_FILENO, plan->input_copy);
    if (plan->directory)
        posix_spawn_file_actions_addchdir_np(files, plan->directory);
}

static int spawn(const struct process_plan *plan, char *const *arguments, pid_t *pid)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t files;
    set_attributes(&attributes);
    set_files(&files, plan);
    int number =
        posix_spawnp(pid, plan->program, &files, &attributes, arguments, plan->environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return number;
}

/* posix_spawn() sets no limits, so a shell does, and then becomes the one that was asked for. */
static int spawn_limited(const struct process_plan *plan, pid_t *pid)
{
    char *script = text_format("ulimit -S -n %llu; exec " _PATH_BSHELL " \"$@\"",
                               (unsigned long long)former_limit);
    const char *lead[] = {plan->arguments[0], "-c", script};
    size_t count = 0;
    while (plan->arguments[count])
        count++;
    char **arguments = memory_new(COUNT_OF(lead) + count + 1, sizeof *arguments);
    memcpy(arguments, lead, sizeof lead);
    memcpy(arguments + COUNT_OF(lead), plan->arguments, count * sizeof *arguments);
    int number = spawn(plan, arguments, pid);
    free(arguments);
    free(script);
    return number;
}

int process_start(const struct process_plan *plan, pid_t *pid)
{
    return former_limit && text_equal(plan->program, _PATH_BSHELL)
               ? spawn_limited(plan, pid)
               : spawn(plan, plan->arguments, pid);
}
