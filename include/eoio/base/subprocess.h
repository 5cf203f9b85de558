#ifndef EOIO_BASE_SUBPROCESS_H
#define EOIO_BASE_SUBPROCESS_H

/* eoio itself as a child process, for work that may hang or crash. Its standard input is a socket,
 * which closes when the parent ends in whatever way. Its output goes nowhere. */

#include "eoio/base/error.h"

#include <stddef.h>
#include <sys/types.h>

struct subprocess {
    pid_t pid; /* 0 without a process. */
    int socket;
};

/* `argument` tells main() what to be. */
bool subprocess_start(struct subprocess *subprocess, const char *argument, struct error *err);
/* Kills it, if there is one. Returns the status for waitpid()'s macros, which is the process's own
 * if it was already ending. One that hangs in the kernel is left behind. */
int subprocess_end(struct subprocess *subprocess);
/* These two take such a status. "signal 9", "exit status 1"; the caller frees it. */
char *subprocess_describe_end(int status);
bool subprocess_has_crashed(int status);

/* These are for the process itself. The first takes a name, and leaves a request to stop, which may
 * go to a whole control group, to the parent. The other two exit with 0 if that has gone. */
void subprocess_begin(const char *name);
/* A message_reader. */
bool subprocess_read(void *context, void *into, size_t size);
void subprocess_write(const void *bytes, size_t size);

#endif
