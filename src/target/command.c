/* An entry's payload is written whole to a spool file, which is locked and becomes the command's
 * standard input. The lock passes to everything that the command starts, and so outlives eoio:
 * while it is held, the send is still going on. A command that ends by its own choice has given its
 * answer, so then the file is removed at once, whatever it has left running. */

#include "eoio/target/target.h"

#include "eoio/base/memory.h"
#include "eoio/base/world.h"
#include "eoio/target/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sysexits.h>
#include <unistd.h>

struct send {
    struct parcel *parcel;
    struct shell *shell;
};

struct command_target {
    struct target target;
    const struct target_settings *settings;
    const char *state;
    struct send *sends;
    size_t count;
};

static char *spool_path(const struct command_target *command, const struct parcel *parcel)
{
    return text_format("%s/command-%" PRId64 ".in", command->state, parcel->id);
}

/* Removes what an earlier send left, unless that is still going on, which is ERROR_BUSY. */
static bool clear_spool(const char *path, struct error *err)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno == ENOENT || error_system(err, errno, "cannot open %s", path);
    bool ended = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
    close(descriptor);
    if (ended)
        return unlink(path) == 0 || error_system(err, errno, "cannot remove %s", path);
    char *word = text_shell_word(path);
    error_set(err, ERROR_BUSY, "an earlier command is still running (fuser -v %s shows it)", word);
    free(word);
    return false;
}

static bool write_spool(const char *path, const struct source *body, struct error *err)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return error_system(err, errno, "cannot create %s", path);
    struct sink sink = sink_to_descriptor(&descriptor);
    bool ok = source_pour(body, &sink, err) || error_wrap(err, "%s", path);
    if (close(descriptor) != 0 && ok)
        return error_system(err, errno, "cannot write %s", path);
    return ok;
}

static void add_variable(struct texts *variables, const char *name, const char *value)
{
    char *variable = text_format("EOIO_%s=%s", name, value ? value : "");
    texts_add(variables, variable);
    free(variable);
}

static struct texts variables_of(const struct parcel *parcel)
{
    struct texts variables = {0};
    char *retries = text_format("%" PRId64, parcel->retries);
    add_variable(&variables, "FILE", parcel->name);
    add_variable(&variables, "LANE", parcel->lane);
    add_variable(&variables, "SEQ", parcel->seq);
    add_variable(&variables, "KEY", parcel->key);
    add_variable(&variables, "RETRIES", retries);
    add_variable(&variables, "DUPLICATE", parcel->duplicate ? "true" : "");
    add_variable(&variables, "RESENT", parcel->resent ? "true" : "");
    free(retries);
    return variables;
}

static struct shell *start_on(const struct command_target *command, const struct parcel *parcel,
                              const char *path, struct error *err)
{
    struct shell_call call = {
        .command = command->settings->command,
        .directory = command->settings->directory,
        .variables = variables_of(parcel),
        .spool = command->state,
        .timeout = command->settings->timeout,
        .patient = true,
        .secrets = command->settings->secrets,
    };
    call.input = open(path, O_RDONLY | O_CLOEXEC);
    struct shell *shell = NULL;
    if (call.input < 0 || flock(call.input, LOCK_EX | LOCK_NB) != 0)
        error_system(err, errno, "cannot lock %s", path);
    else
        shell = shell_start(&call, err);
    if (call.input >= 0)
        close(call.input);
    texts_free(&call.variables);
    return shell;
}

static void start(struct command_target *command, struct parcel *parcel)
{
    struct error *err = &parcel->failure.error;
    char *path = spool_path(command, parcel);
    bool cleared = clear_spool(path, err);
    struct shell *shell =
        cleared && write_spool(path, &parcel->body, err) && target_is_open(&command->target, err)
            ? start_on(command, parcel, path, err)
            : NULL;
    parcel->failure.source = FAILURE_COMMAND;
    parcel->busy = shell != NULL;
    if (shell) {
        command->sends = memory_grow(command->sends, command->count, sizeof *command->sends);
        command->sends[command->count++] = (struct send){parcel, shell};
    } else if (cleared) {
        unlink(path);
    }
    /* A full disk or process table is no more the entry's fault than a server that is down. */
    if (!shell && err->kind != ERROR_INVALID && err->kind != ERROR_STORE &&
        err->kind != ERROR_STOPPED)
        err->kind = ERROR_UNREACHABLE;
    free(path);
}

static void command_publish(struct target *target, struct parcel **parcels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        start((struct command_target *)target, parcels[i]);
}

static void finish(const struct command_target *command, struct send send)
{
    struct parcel *parcel = send.parcel;
    struct shell_result result = shell_finish(send.shell);
    if (!result.killed) {
        char *path = spool_path(command, parcel);
        unlink(path);
        free(path);
    }
    parcel->busy = false;
    parcel->failure.code = result.status;
    parcel->failure.unknown = result.killed;
    if (result.error.kind)
        error_copy(&parcel->failure.error, &result.error);
    else
        buffer_add(&parcel->reply, result.output.data, result.output.size);
    if (result.status == EX_TEMPFAIL)
        parcel->failure.error.kind = ERROR_UNREACHABLE;
    shell_result_free(&result);
}

static void pause_for_any(const struct command_target *command, int64_t longest)
{
    struct shell **shells = memory_new(command->count, sizeof(struct shell *));
    for (size_t i = 0; i < command->count; i++)
        shells[i] = command->sends[i].shell;
    shell_pause(shells, command->count, longest);
    free(shells);
}

static void command_await(struct target *target, int64_t duration)
{
    struct command_target *command = (struct command_target *)target;
    int64_t begun = world_ticks();
    while (command->count) {
        size_t before = command->count;
        command->count = 0;
        for (size_t i = 0; i < before; i++) {
            if (shell_is_over(command->sends[i].shell))
                finish(command, command->sends[i]);
            else
                command->sends[command->count++] = command->sends[i];
        }
        int64_t rest = duration - (world_ticks() - begun);
        if (command->count < before || rest <= 0)
            return;
        pause_for_any(command, rest);
    }
}

static void command_resolve(struct target *target, struct parcel **parcels, size_t count)
{
    const struct command_target *command = (struct command_target *)target;
    for (size_t i = 0; i < count; i++) {
        struct parcel *parcel = parcels[i];
        struct error *err = &parcel->failure.error;
        char *path = spool_path(command, parcel);
        parcel->failure.source = FAILURE_COMMAND;
        if (clear_spool(path, err))
            parcel->arrival = command->settings->idempotent ? ARRIVAL_HARMLESS : ARRIVAL_DOUBT;
        else
            parcel->arrival = err->kind == ERROR_BUSY ? ARRIVAL_PENDING : ARRIVAL_UNASKED;
        free(path);
    }
}

static bool command_check(struct target *target, struct texts *notes, struct error *err)
{
    const struct target_settings *settings = ((struct command_target *)target)->settings;
    char *parse_only = text_format("set -n\n%s", settings->command);
    struct shell_call call = {
        .command = parse_only, .directory = settings->directory, .timeout = settings->timeout};
    bool ok = shell_run(call, "", err) || error_wrap(err, "the shell cannot read the command");
    free(parse_only);
    if (ok)
        texts_add(notes, "the shell can read the command; it was not run");
    if (ok && !settings->idempotent)
        texts_add(notes, "without idempotent, a command that is cut short needs a person");
    return ok;
}

/* The spool files stay, for resolve() to find. */
static void command_free(struct target *target)
{
    struct command_target *command = (struct command_target *)target;
    for (size_t i = 0; i < command->count; i++) {
        struct shell_result result = shell_finish(command->sends[i].shell);
        shell_result_free(&result);
    }
    free(command->sends);
    free(command);
}

static const struct target_calls command_calls = {
    .publish = command_publish,
    .resolve = command_resolve,
    .await = command_await,
    .check = command_check,
    .free = command_free,
};

struct target *command_target_new(const struct target_settings *settings, const char *state)
{
    struct command_target *command = memory_new(1, sizeof *command);
    command->target = (struct target){
        .calls = &command_calls, .idempotent = settings->idempotent, .lanes = settings->parallel};
    command->settings = settings;
    command->state = state;
    return &command->target;
}
