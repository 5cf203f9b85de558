#ifndef EOIO_CLI_HELP_H
#define EOIO_CLI_HELP_H

/* What eoio says about itself, all of it from the table of commands. */

#include "eoio/cli/call.h"

bool help_is_asked(const char *word);

/* The commands of one family, or all for NULL. */
void help_overview(FILE *out, const char *family);
void help_command(const struct command *command);

/* Shows and clears the error of a wrong call, with how to make it right. Returns true. */
bool help_refuse(struct call *call, struct error *err);

/* For a shell's completion: what may follow `words`, one a line. The line "FILE" stands for any
 * file's name. */
void help_complete(char *const *words, size_t count);

#endif
