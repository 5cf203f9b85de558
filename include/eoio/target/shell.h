#ifndef EOIO_TARGET_SHELL_H
#define EOIO_TARGET_SHELL_H

/* A user's command under `sh -c`, in a session of its own and with default signal handling. Its
 * input and output are files, never pipes: if eoio dies, it still runs to its proper end. */

#include "eoio/base/buffer.h"
#include "eoio/base/error.h"
#include "eoio/base/secret.h"
#include "eoio/base/text.h"

#include <sys/types.h>

enum {
    SHELL_OUTPUT_LIMIT = 1024 * 1024,
    SHELL_WORDS_LIMIT = 4000,
};

struct shell_call {
    const char *command;
    const char *directory; /* May be NULL. */
    /* Standard input. It is also inherited under a high number, so that a lock on it is held for
     * as long as anything that the command started lives. */
    int input;
    const char *held;       /* Unless NULL, a path that it holds open under that number instead. */
    struct texts variables; /* "NAME=value", over our own environment. */
    const char *spool;      /* The folder for its nameless output files. NULL: memory. */
    int64_t timeout;
    bool gated;   /* The command waits for shell_open_gate(), and never runs if eoio ends first. */
    bool patient; /* `timeout` starts anew whenever it reads or writes, until eoio is stopping. */
    /* Kept out of its error output, as is each variable of ours whose name suggests a secret. */
    struct secrets secrets;
};

struct shell_result {
    int status;  /* The exit status; 0 if there was none. */
    bool killed; /* It did not end by its own choice. */
    /* Unless it exited with 0: the start and end of its error output, then how it ended. */
    struct error error;
    struct buffer output; /* The start of its standard output. */
};

struct shell;

/* NULL means that nothing ran. */
struct shell *shell_start(const struct shell_call *call, struct error *err);
/* Lets a gated command run, or if not `go`, fail without having run. */
void shell_open_gate(struct shell *shell, bool go);
/* Its process group. */
pid_t shell_group(const struct shell *shell);
/* Whether it has ended or run out of time. Never waits. */
bool shell_is_over(struct shell *shell);
/* Sleeps between two looks: until one of them ends, and never beyond `longest`. */
void shell_pause(struct shell *const *shells, size_t count, int64_t longest);
/* Kills its process group unless it ended by itself, and frees `shell`. */
struct shell_result shell_finish(struct shell *shell);
void shell_result_free(struct shell_result *result);

/* Runs it on `input` until it ends, which is within three seconds of a request to stop. */
bool shell_run(struct shell_call call, const char *input, struct error *err);

#endif
