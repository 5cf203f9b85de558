#ifndef EOIO_CLI_COMMAND_H
#define EOIO_CLI_COMMAND_H

/* The table of commands. Parsing, help and completion all come from it, so a command or an option
 * is declared once, beside the function that carries it out:
 *
 *     const struct command audit_commands[] = {
 *         {.name = "audit seal",
 *          .arguments = "JOB",
 *          .summary = "Print a seal of the log so far",
 *          .options = {{"key", "FILE", "Sign the seal with this Ed25519 key"}},
 *          .run = seal},
 *         {0},
 *     };
 */

#include "eoio/base/error.h"

#include <stddef.h>

enum {
    OPTION_LIMIT = 12
};

struct call;

struct command_option {
    const char *name; /* Without its dashes. */
    /* "FILE", or "text|json" for choices, which are enforced, or "KEY..." for one that may be
     * repeated. NULL for a flag. */
    const char *value;
    const char *help;
};

struct command {
    const char *name; /* One word or two. */
    /* As help shows them, which also says how many there are: "JOB ID", "JOB [FILE]", "JOB...". */
    const char *arguments;
    const char *summary;
    const char *details;  /* More for the command's own help, in lines of 80. May be NULL. */
    const char *required; /* The name of an option that must be given. May be NULL. */
    /* Otherwise each folder among "JOB..." is replaced by its job files, and there may be none. */
    bool keeps_folders;
    struct command_option options[OPTION_LIMIT];
    /* On failure `err` is shown, and the exit status is 2 for ERROR_USAGE and otherwise 1. */
    bool (*run)(struct call *call, struct error *err);
};

/* For the option --reason of every decision. */
extern const char command_reason_help[];
/* For --target NAME. call_load() looks up the option that has this very help. */
extern const char command_target_help[];

/* Each ends with {0}. */
extern const struct command setup_commands[];
extern const struct command check_commands[];
extern const struct command run_commands[];
extern const struct command status_commands[];
extern const struct command queue_commands[];
extern const struct command decision_commands[];
extern const struct command dlq_commands[];
extern const struct command letter_commands[];
extern const struct command archive_commands[];
extern const struct command audit_commands[];
extern const struct command backup_commands[];
extern const struct command serve_commands[];

/* All commands in the order of the help: NULL after the last. */
const struct command *command_at(size_t index);

/* Finds the command that `words` start with, and says how many of them it took. NULL with
 * ERROR_USAGE names the nearest. */
const struct command *command_find(char *const *words, size_t count, size_t *taken,
                                   struct error *err);
/* Whether `word` starts two-word commands, as "dlq" does. */
bool command_is_family(const char *word);
bool command_in_family(const struct command *command, const char *family);
size_t command_option_count(const struct command *command);

#endif
