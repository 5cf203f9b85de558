#include "eoio/base/process.h"

#include <signal.h>
#include <spawn.h>
#include <unistd.h>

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
    /* Not every library opens its sockets close-on-exec. */
    posix_spawn_file_actions_addclosefrom_np(files, STDERR_FILENO + 1);
    if (plan->input_copy)
        posix_spawn_file_actions_adddup2(files, STDIN_FILENO, plan->input_copy);
    if (plan->directory)
        posix_spawn_file_actions_addchdir_np(files, plan->directory);
}

int process_start(const struct process_plan *plan, pid_t *pid)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t files;
    set_attributes(&attributes);
    set_files(&files, plan);
    int number =
        posix_spawnp(pid, plan->program, &files, &attributes, plan->arguments, plan->environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return number;
}
