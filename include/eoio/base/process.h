#ifndef EOIO_BASE_PROCESS_H
#define EOIO_BASE_PROCESS_H

/* Starting another program: in a session of its own, with default signal handling, and with no
 * descriptors but those named here. */

#include <stdint.h>
#include <sys/types.h>

struct process_plan {
    const char *program; /* Without a slash, it is looked for in PATH. */
    char *const *arguments;
    char *const *environment;
    int input;
    int output;
    int errors;
    int gate;         /* Unless 0, the child has it as descriptor 3. */
    int input_copy;   /* Unless 0, the child has its input under this number as well. */
    const char *held; /* Unless NULL, it opens this path under that number instead, or fails. */
    const char *directory; /* May be NULL. */
};

/* Returns 0 or an errno. The caller waits for the child. */
int process_start(const struct process_plan *plan, pid_t *pid);

/* Raises the limit on open files to `wanted`, as far as the hard limit allows, and returns the
 * limit. One thread calls it. /bin/sh, and so each command of a user's, still starts
 * with the former one: programs that use select() rely on it. */
uint64_t process_allow_files(uint64_t wanted);

#endif
