#include "eoio/target/shell.h"

#include "eoio/base/memory.h"
#include "eoio/base/process.h"
#include "eoio/base/source.h"
#include "eoio/base/stop.h"
#include "eoio/base/world.h"
#include "eoio/http/scrubber.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    INPUT_COPY = 63, /* Above the descriptors that scripts name. */
    LONGEST_PAUSE = 20,
    SCRUBBED_END = 64 * 1024,
    STOP_GRACE = 2000,
    KILL_PATIENCE = 1000,
    SIGNAL_STATUS = 128, /* The shell adds this to the signal that ended its child. */
};

struct shell {
    pid_t pid;
    int end;  /* Is readable once it has ended; -1 where the kernel offers no such thing. */
    int gate; /* -1 unless it is waiting there. */
    int output;
    int errors;
    int input;       /* Shares the command's offset; -1 unless it is given patience. */
    size_t progress; /* Bytes that it had read and written when last heard. */
    int64_t heard;
    int64_t started;
    int64_t timeout;
    struct secrets secrets;
};

static int open_nameless(const char *folder)
{
    if (!folder)
        return memfd_create("eoio-output", MFD_CLOEXEC);
    char *path = text_format("%s/output-XXXXXX", folder);
    int descriptor = mkostemp(path, O_CLOEXEC | O_APPEND);
    if (descriptor >= 0)
        unlink(path);
    free(path);
    return descriptor;
}

static bool is_among(const struct texts *variables, const char *variable)
{
    size_t size = strcspn(variable, "=") + 1;
    for (size_t i = 0; i < variables->count; i++)
        if (!strncmp(variables->items[i], variable, size))
            return true;
    return false;
}

/* Borrows the strings. */
static char **environment_with(const struct texts *variables)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **all = memory_new(count + variables->count + 1, sizeof *all);
    char **next = all;
    for (size_t i = 0; i < variables->count; i++)
        *next++ = variables->items[i];
    for (size_t i = 0; i < count; i++)
        if (!is_among(variables, environ[i]))
            *next++ = environ[i];
    return all;
}

/* Returns 0 or an errno. */
static int spawn(struct shell *shell, const struct shell_call *call)
{
    int gate[2] = {-1, 0};
    if (call->gated && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0)
        return errno;
    shell->gate = gate[0];
    /* With a trap, the shell does not become its last program, which may close what it holds. */
    char *command = text_format("%s%s%s", call->gated ? "read -r _ <&3 || exit; exec 3<&-; " : "",
                                call->held ? "trap : EXIT; " : "", call->command);
    const char *arguments[] = {"sh", "-c", command, NULL};
    char **environment = environment_with(&call->variables);
    struct process_plan plan = {.program = "/bin/sh",
                                .arguments = (char *const *)arguments,
                                .environment = environment,
                                .input = call->input,
                                .output = shell->output,
                                .errors = shell->errors,
                                .gate = gate[1],
                                .input_copy = INPUT_COPY,
                                .held = call->held,
                                .directory = call->directory};
    int number = process_start(&plan, &shell->pid);
    if (call->gated)
        close(gate[1]);
    free(environment);
    free(command);
    return number;
}

void shell_open_gate(struct shell *shell, bool go)
{
    if (shell->gate < 0)
        return;
    if (go)
        send(shell->gate, "\n", 1, MSG_NOSIGNAL);
    close(shell->gate);
    shell->gate = -1;
}

static void release(struct shell *shell)
{
    shell_open_gate(shell, false);
    if (shell->end >= 0)
        close(shell->end);
    if (shell->input >= 0)
        close(shell->input);
    if (shell->output >= 0)
        close(shell->output);
    if (shell->errors >= 0)
        close(shell->errors);
    free(shell);
}

struct shell *shell_start(const struct shell_call *call, struct error *err)
{
    struct shell *shell = memory_new(1, sizeof *shell);
    shell->gate = -1;
    shell->input = call->patient ? fcntl(call->input, F_DUPFD_CLOEXEC, 0) : -1;
    shell->output = open_nameless(call->spool);
    shell->errors = shell->output < 0 ? -1 : open_nameless(call->spool);
    int number = shell->errors < 0 ? errno : spawn(shell, call);
    shell->end = number ? -1 : (int)syscall(SYS_pidfd_open, shell->pid, 0);
    if (number) {
        error_system(err, number, "cannot start the command");
        release(shell);
        return NULL;
    }
    shell->started = shell->heard = world_ticks();
    shell->timeout = call->timeout;
    shell->secrets = call->secrets;
    return shell;
}

pid_t shell_group(const struct shell *shell)
{
    return shell->pid;
}

/* Leaves the child unreaped, so that the number of its group cannot go to another process. */
static siginfo_t peek(const struct shell *shell)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)shell->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
        info.si_pid = -1;
    return info;
}

static bool is_late(const struct shell *shell)
{
    return world_ticks() - shell->heard >= shell->timeout;
}

static size_t size_of(int descriptor)
{
    struct stat info;
    return fstat(descriptor, &info) == 0 ? (size_t)info.st_size : 0;
}

/* Output counts only up to a limit, so that a command which talks for ever still ends. */
static void listen_to(struct shell *shell)
{
    if (shell->input < 0 || stop_requested())
        return;
    size_t written = size_of(shell->output) + size_of(shell->errors);
    size_t progress = (size_t)lseek(shell->input, 0, SEEK_CUR) +
                      (written < SHELL_OUTPUT_LIMIT ? written : SHELL_OUTPUT_LIMIT);
    if (progress > shell->progress) {
        shell->progress = progress;
        shell->heard = world_ticks();
    }
}

bool shell_is_over(struct shell *shell)
{
    listen_to(shell);
    return peek(shell).si_pid != 0 || is_late(shell);
}

void shell_pause(struct shell *const *shells, size_t count, int64_t longest)
{
    struct pollfd *ends = memory_new(count, sizeof *ends);
    int64_t pause = MIN(longest, LONGEST_PAUSE);
    for (size_t i = 0; i < count; i++) {
        ends[i] = (struct pollfd){.fd = shells[i]->end, .events = POLLIN};
        int64_t blind_pause = 1 + (world_ticks() - shells[i]->started) / 8;
        if (shells[i]->end < 0)
            pause = MIN(pause, blind_pause);
    }
    poll(ends, count, (int)pause);
    free(ends);
}

static void read_part(int descriptor, off_t offset, size_t size, struct buffer *into)
{
    size_t before = into->size;
    ssize_t got = pread(descriptor, buffer_extend(into, size), size, offset);
    buffer_cut(into, before + (got > 0 ? (size_t)got : 0));
}

static struct scrubber scrubber_for(const struct shell *shell)
{
    struct scrubber scrubber = {0};
    for (char **variable = environ; *variable; variable++) {
        char *name = text_slice(*variable, strcspn(*variable, "="));
        if (scrubber_suspects(name))
            scrubber_learn(&scrubber, getenv(name));
        free(name);
    }
    for (size_t i = 0; i < shell->secrets.count; i++) {
        struct error unreadable = {0};
        char *value = NULL;
        secret_read(shell->secrets.items[i], &value, &unreadable);
        scrubber_learn(&scrubber, value);
        secret_forget(value);
        error_clear(&unreadable);
    }
    return scrubber;
}

/* Some programs name the cause first, and some last. Secrets go before the middle does, since the
 * cut could run through one. */
static struct buffer both_ends(const struct shell *shell)
{
    struct buffer words = {0};
    size_t size = size_of(shell->errors);
    size_t head = size < SCRUBBED_END ? size : SCRUBBED_END;
    size_t tail = size - head < SCRUBBED_END ? size - head : SCRUBBED_END;
    read_part(shell->errors, 0, head, &words);
    read_part(shell->errors, (off_t)(size - tail), tail, &words);
    struct scrubber scrubber = scrubber_for(shell);
    scrubber_clean(&scrubber, &words);
    scrubber_free(&scrubber);
    if (words.size <= SHELL_WORDS_LIMIT)
        return words;
    struct buffer ends = {0};
    buffer_add(&ends, words.data, SHELL_WORDS_LIMIT / 2);
    buffer_text(&ends, " ... ");
    buffer_add(&ends, words.data + words.size - SHELL_WORDS_LIMIT / 2, SHELL_WORDS_LIMIT / 2);
    buffer_free(&words);
    return ends;
}

static char *error_output(const struct shell *shell)
{
    struct buffer words = both_ends(shell);
    for (size_t i = 0; i < words.size; i++)
        if (!words.data[i])
            words.data[i] = ' ';
    while (words.size && strchr(" \t\r\n", words.data[words.size - 1]))
        buffer_cut(&words, words.size - 1);
    return buffer_take(&words);
}

static char *how_it_ended(const struct shell *shell, const siginfo_t *info, bool killed)
{
    if (info->si_pid < 0)
        return text_copy("the command was killed, or its exit status was lost");
    if (info->si_pid && !killed)
        return text_format("exit status %d", info->si_status);
    if (info->si_pid)
        return text_format("the command was killed by signal %d", info->si_status % SIGNAL_STATUS);
    if (!is_late(shell))
        return text_copy("the command was killed because eoio is stopping");
    char *limit = text_duration(shell->timeout);
    char *text = text_format("the command was killed: timed out after %s", limit);
    free(limit);
    return text;
}

struct shell_result shell_finish(struct shell *shell)
{
    siginfo_t info = peek(shell);
    bool exited = info.si_pid > 0 && info.si_code == CLD_EXITED;
    struct shell_result result = {.status = exited ? info.si_status : 0};
    result.killed =
        !exited || (result.status > SIGNAL_STATUS && result.status < SIGNAL_STATUS + NSIG);
    if (result.killed && info.si_pid >= 0)
        kill(-shell->pid, SIGKILL);
    /* One that runs as another user, or hangs in the kernel, may not die. Its lock still shows it.
     */
    for (int64_t begun = world_ticks();
         waitpid(shell->pid, NULL, WNOHANG) == 0 && world_ticks() - begun < KILL_PATIENCE;)
        shell_pause(&shell, 1, 1);

    if (result.killed || result.status) {
        char *words = error_output(shell);
        char *ending = how_it_ended(shell, &info, result.killed);
        error_set(&result.error, ERROR_FAILED, "%s%s%s", words, *words ? "\n" : "", ending);
        free(ending);
        free(words);
    }
    size_t size = size_of(shell->output);
    read_part(shell->output, 0, size < SHELL_OUTPUT_LIMIT ? size : SHELL_OUTPUT_LIMIT,
              &result.output);
    release(shell);
    return result;
}

void shell_result_free(struct shell_result *result)
{
    error_clear(&result->error);
    buffer_free(&result->output);
}

static bool wait_for(struct shell *shell, struct error *err)
{
    for (int64_t stopped = TIME_NEVER;
         !shell_is_over(shell) && world_ticks() - STOP_GRACE < stopped;) {
        if (stopped == TIME_NEVER && stop_requested())
            stopped = world_ticks();
        shell_pause(&shell, 1, LONGEST_PAUSE);
    }
    struct shell_result result = shell_finish(shell);
    char *line = result.error.kind ? text_one_line(result.error.text) : NULL;
    bool ok = !line || error_set(err, result.error.kind, "%s", line);
    free(line);
    shell_result_free(&result);
    return ok;
}

bool shell_run(struct shell_call call, const char *input, struct error *err)
{
    call.input = open_nameless(NULL);
    if (call.input < 0)
        return error_system(err, errno, "cannot start the command");
    struct sink sink = sink_to_descriptor(&call.input);
    struct shell *shell = NULL;
    if (sink.write(sink.context, input, strlen(input), err)) {
        lseek(call.input, 0, SEEK_SET);
        shell = shell_start(&call, err);
    }
    close(call.input);
    return shell && wait_for(shell, err);
}
