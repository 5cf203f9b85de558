/* An entry's payload is written whole to a spool, which becomes the command's standard input, and
 * shows whether the send is still going on. A command that ends by its own choice has given its
 * answer, so then the spool is removed at once, whatever it has left running. */

#include "eoio/target/target.h"

#include "eoio/base/memory.h"
#include "eoio/base/world.h"
#include "eoio/target/shell.h"
#include "eoio/target/spool.h"
#include "eoio/target/warden.h"

#include <inttypes.h>
#include <stdlib.h>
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
    struct warden *warden; /* While it sends what a later holder would repeat. */
};

static struct spool spool_for(const struct command_target *command, const struct parcel *parcel)
{
    return spool_of(command->state, parcel, command->target.fence != NULL);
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
                              const struct spool *spool, struct error *err)
{
    struct shell_call call = {
        .command = command->settings->command,
        .directory = command->settings->directory,
        .input = spool_fill(spool, &parcel->body, err),
        .held = spool->fifo,
        .variables = variables_of(parcel),
        .spool = command->state,
        .timeout = command->settings->timeout,
        .gated = command->warden != NULL,
        .patient = true,
        .secrets = command->settings->secrets,
    };
    struct shell *shell =
        call.input >= 0 && target_is_open(&command->target, err) ? shell_start(&call, err) : NULL;
    if (call.input >= 0)
        close(call.input);
    texts_free(&call.variables);
    return shell;
}

static bool ensure_warden(struct command_target *command, struct error *err)
{
    if (!command->target.fence || !command->settings->idempotent ||
        (command->warden && warden_is_alive(command->warden)))
        return true;
    warden_free(command->warden);
    command->warden = warden_new(command->target.fence, err);
    for (size_t i = 0; command->warden && i < command->count; i++)
        warden_add(command->warden, shell_group(command->sends[i].shell));
    return command->warden != NULL;
}

static void start(struct command_target *command, struct parcel *parcel)
{
    struct error *err = &parcel->failure.error;
    struct spool spool = spool_for(command, parcel);
    bool cleared = ensure_warden(command, err) && spool_clear(&spool, err);
    struct shell *shell = cleared ? start_on(command, parcel, &spool, err) : NULL;
    parcel->failure.source = FAILURE_COMMAND;
    parcel->busy = shell != NULL;
    if (shell) {
        if (command->warden) {
            warden_add(command->warden, shell_group(shell));
            shell_open_gate(shell, fence_holds(command->target.fence, NULL));
        }
        command->sends = memory_grow(command->sends, command->count, sizeof *command->sends);
        command->sends[command->count++] = (struct send){parcel, shell};
    } else if (cleared) {
        spool_remove(&spool);
    }
    /* A full disk or process table is no more the entry's fault than a server that is down. */
    if (!shell && err->kind != ERROR_INVALID && err->kind != ERROR_STORE &&
        err->kind != ERROR_STOPPED)
        err->kind = ERROR_UNREACHABLE;
    spool_free(&spool);
}

static void command_publish(struct target *target, struct parcel **parcels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        start((struct command_target *)target, parcels[i]);
}

static void finish(const struct command_target *command, struct send send)
{
    struct parcel *parcel = send.parcel;
    if (command->warden)
        warden_remove(command->warden, shell_group(send.shell));
    struct shell_result result = shell_finish(send.shell);
    if (!result.killed) {
        struct spool spool = spool_for(command, parcel);
        spool_remove(&spool);
        spool_free(&spool);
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
    /* The warden's doing is no fault of the entry's. */
    if (result.killed && command->warden)
        fence_holds(command->target.fence, &parcel->failure.error);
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

static enum arrival arrival_of(const struct command_target *command, const struct spool *spool,
                               struct error *err)
{
    if (!spool_clear(spool, err))
        return err->kind == ERROR_BUSY ? ARRIVAL_PENDING : ARRIVAL_UNASKED;
    if (command->settings->idempotent)
        return ARRIVAL_HARMLESS;
    if (command->target.fence && command->target.fence->seized)
        error_set(err, ERROR_BUSY,
                  "its command may still be running on the host that had the job before");
    return ARRIVAL_DOUBT;
}

static void command_resolve(struct target *target, struct parcel **parcels, size_t count)
{
    const struct command_target *command = (struct command_target *)target;
    for (size_t i = 0; i < count; i++) {
        struct spool spool = spool_for(command, parcels[i]);
        parcels[i]->failure.source = FAILURE_COMMAND;
        parcels[i]->arrival = arrival_of(command, &spool, &parcels[i]->failure.error);
        spool_free(&spool);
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

static void command_rest(struct target *target)
{
    struct command_target *command = (struct command_target *)target;
    if (command->count)
        return;
    warden_free(command->warden);
    command->warden = NULL;
}

/* The spool files stay, for resolve() to find. */
static void command_free(struct target *target)
{
    struct command_target *command = (struct command_target *)target;
    for (size_t i = 0; i < command->count; i++) {
        struct shell_result result = shell_finish(command->sends[i].shell);
        shell_result_free(&result);
    }
    warden_free(command->warden);
    free(command->sends);
    free(command);
}

static const struct target_calls command_calls = {
    .publish = command_publish,
    .resolve = command_resolve,
    .await = command_await,
    .check = command_check,
    .rest = command_rest,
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
