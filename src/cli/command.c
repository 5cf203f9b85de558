#include "eoio/cli/command.h"

#include "eoio/base/memory.h"
#include "eoio/base/nearest.h"
#include "eoio/base/text.h"

#include <stdlib.h>
#include <string.h>

static const struct command *const groups[] = {
    setup_commands,  run_commands,   status_commands, decision_commands, dlq_commands,
    letter_commands, audit_commands, backup_commands, serve_commands,
};

const struct command *command_at(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct command *command = groups[i]; command->name; command++)
            if (index-- == 0)
                return command;
    return NULL;
}

bool command_in_family(const struct command *command, const char *family)
{
    return text_starts(command->name, family) && command->name[strlen(family)] == ' ';
}

bool command_is_family(const char *word)
{
    const struct command *command = NULL;
    for (size_t i = 0; (command = command_at(i)); i++)
        if (command_in_family(command, word))
            return true;
    return false;
}

size_t command_option_count(const struct command *command)
{
    size_t count = 0;
    while (count < OPTION_LIMIT && command->options[count].name)
        count++;
    return count;
}

static const struct command *find_named(const char *name)
{
    const struct command *command = NULL;
    for (size_t i = 0; (command = command_at(i)); i++)
        if (text_equal(command->name, name))
            break;
    return command;
}

/* The slip may be in the first word or the second, or the first may have been left out. */
static const char *find_nearest(const char *one, const char *two)
{
    struct nearest best = {.slips = SIZE_MAX};
    const struct command *command = NULL;
    for (size_t i = 0; (command = command_at(i)); i++) {
        const char *second = strchr(command->name, ' ');
        struct nearest nearest = {.typed = second ? two : one};
        nearest_offer(&nearest, command->name);
        if (second && text_equal(second + 1, one))
            nearest.slips = 0;
        bool fits = !command_is_family(one) || command_in_family(command, one);
        if (fits && nearest.slips < best.slips)
            best = nearest;
    }
    return best.word;
}

const struct command *command_find(char *const *words, size_t count, size_t *taken,
                                   struct error *err)
{
    char *two = count > 1 ? text_format("%s %s", words[0], words[1]) : text_copy(words[0]);
    *taken = command_is_family(words[0]) ? 2 : 1;
    const char *name = *taken == 2 ? two : words[0];
    const struct command *command = find_named(name);
    if (*taken > count)
        error_set(err, ERROR_USAGE, "'%s' needs a second word; see: eoio %s --help", name, name);
    else if (!command && name[0] == '-')
        error_set(err, ERROR_USAGE, "the command comes first, before '%s'", name);
    else if (!command)
        error_set(err, ERROR_USAGE, "'%s' is not a command; the nearest is '%s'", name,
                  find_nearest(words[0], two));
    free(two);
    return command;
}
