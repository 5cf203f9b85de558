#ifndef EOIO_CLI_CALL_H
#define EOIO_CLI_CALL_H

/* One call of a command: what was typed, and the job that it works on. */

#include "eoio/cli/command.h"
#include "eoio/findings/survey.h"
#include "eoio/operate/decide.h"
#include "eoio/operate/selection.h"

enum exit_status {
    EXIT_CLEAR = 0,
    EXIT_NEEDS_PERSON = 1,
    EXIT_USAGE = 2,
    EXIT_WAITS = 75,
};

struct call {
    const struct command *command;
    char **arguments; /* As many as the command declares. */
    size_t count;
    const char *values[OPTION_LIMIT];
    struct texts repeated; /* Every value of the option that may be repeated. */
    struct texts files;    /* See call_expand_folders(). */
    bool help;

    struct log log;       /* To standard error, under the open job's name. */
    struct settings *job; /* These two are set by call_open(), and belong to the call. */
    struct store *store;
    const struct settings *only; /* The target that --target names, if the job has several. */
    struct pool *pools;          /* Of the SSH accounts of every job that it has opened. */
    char *user;
    enum exit_status status; /* The worst so far; see call_raise(). */
};

/* Reads the options and arguments that follow the command's name, which is argv[0]. */
bool call_parse(struct call *call, int argc, char **argv, struct error *err);
/* For the arguments JOB...: puts the job files of each folder in its place. */
void call_expand_folders(struct call *call);
void call_free(struct call *call);

/* NULL when it was not given. */
const char *call_option(const struct call *call, const char *name);
bool call_flag(const struct call *call, const char *name);
/* A typed time (see core/moment.h). Leaves *time alone when the option was not given. */
bool call_time(const struct call *call, const char *name, int64_t *time, struct error *err);
/* The argument at `index` as an entry's id. */
bool call_id(const struct call *call, size_t index, int64_t *id, struct error *err);
/* "7" or "7-9". */
bool call_range(const char *typed, struct number *from, struct number *through, struct error *err);

enum opening {
    OPEN_JOB,      /* `store` stays NULL. */
    OPEN_IF_THERE, /* `store` stays NULL for a job that has never run, and the log says so. */
    OPEN_EXISTING, /* Such a job is an error. */
    OPEN_CREATE,   /* Such a job gets its store, and the log says so. */
};

/* Closes the job that was open, and opens the one in the file `path`. With any opening, a
 * store that belongs to another job file is refused. */
bool call_open(struct call *call, const char *path, enum opening opening, struct error *err);
/* Its two halves, for a command that looks at the job before it touches the store. */
bool call_load(struct call *call, const char *path, struct error *err);
bool call_open_store(struct call *call, enum opening opening, struct error *err);

/* The person at the keyboard, and --reason. Borrowed from the call. */
struct decider call_decider(struct call *call);
/* Those of the open job that the call covers. */
struct selection call_selection(const struct call *call);
/* "ORDERS, target lake, lane acme", as far as there are such. The caller frees it. */
char *call_subject(const struct call *call, const char *lane);
/* For decisions on the open store. */
struct desk call_desk(struct call *call);

/* Makes the exit status at least this bad: 2 wins over 1, and 1 over 75. */
void call_raise(struct call *call, enum exit_status status);
void call_raise_standing(struct call *call, enum standing standing);
/* Shows and clears an error and raises the exit status, for a command that goes on after it. */
void call_report(struct call *call, struct error *err);

#endif
