#include "eoio/sftp/openssh.h"

#include "eoio/base/memory.h"
#include "eoio/base/process.h"
#include "eoio/base/source.h"
#include "eoio/sftp/account.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SAID_LIMIT = 64 * 1024,
    LONGEST_TIMEOUT = 24 * 3600,
};

/* The command line wins over ssh_config. A shared connection would skip the job's key and its
 * known_hosts, and a quieter log level would hide why a connection failed. */
static const char *const usual_options[] = {
    "-oStrictHostKeyChecking=yes",
    "-oNoHostAuthenticationForLocalhost=no",
    "-oUpdateHostKeys=no",
    "-oControlPath=none",
    "-oLogLevel=INFO",
    "-oClearAllForwardings=yes",
    "-oForwardAgent=no",
    "-oForwardX11=no",
    "-oPermitLocalCommand=no",
    "-oRemoteCommand=none",
    "-oRequestTTY=no",
    "-oAddKeysToAgent=no",
    "-oNumberOfPasswordPrompts=1",
};

/* ssh_config may hand the host and the user to a shell, as %h and %r. */
static bool is_plain(const char *word, const char *punctuation)
{
    for (const char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && isascii(*at) && !strchr(punctuation, *at))
            return false;
    return word[0] != '-' && !text_ends(word, "\\");
}

static void add_owned(struct texts *texts, char *text)
{
    texts_add(texts, text);
    free(text);
}

bool openssh_add_paths(struct texts *options, const char *option, const struct texts *paths,
                       struct error *err)
{
    for (size_t i = 0; i < paths->count; i++)
        if (strstr(paths->items[i], "${") || strchr(paths->items[i], '\n'))
            return error_set(err, ERROR_REFUSED, "SSH: ssh cannot be given the path %s",
                             paths->items[i]);
    struct buffer text = {0};
    buffer_format(&text, "-o%s=", option);
    for (size_t i = 0; i < paths->count; i++) {
        buffer_text(&text, i ? " \"" : "\"");
        for (const char *at = paths->items[i]; *at; at++)
            buffer_format(&text, "%s%c", *at == '%' ? "%" : strchr("\"\\", *at) ? "\\" : "", *at);
        buffer_text(&text, "\"");
    }
    add_owned(options, buffer_take(&text));
    return true;
}

static bool add_path(struct texts *argv, const char *option, char *path, struct error *err)
{
    return openssh_add_paths(argv, option, &(struct texts){&path, 1}, err);
}

static bool add_login(struct texts *argv, const struct ssh_settings *settings, struct error *err)
{
    bool has_password = secret_is_set(&settings->password);
    texts_add(argv, has_password ? "-oBatchMode=no" : "-oBatchMode=yes");
    if (settings->key) {
        /* ssh would pass over it without a word. */
        if (access(settings->key, R_OK) != 0)
            return error_system(err, errno, "cannot read %s", settings->key);
        texts_add(argv, "-oPreferredAuthentications=publickey");
        texts_add(argv, "-oIdentitiesOnly=yes");
        return add_path(argv, "IdentityFile", settings->key, err);
    }
    if (has_password)
        texts_add(argv, "-oPreferredAuthentications=password,keyboard-interactive");
    return true;
}

static bool add_server(struct texts *argv, const struct ssh_settings *settings, struct error *err)
{
    if (!is_plain(settings->host, "._-:%") ||
        (settings->user && !is_plain(settings->user, "._-@+=,:/#%\\")))
        return error_set(err, ERROR_REFUSED,
                         "SSH: the user or host name has a character that is not safe to give to "
                         "ssh; `ssh = libssh2` takes any");
    if (settings->known_hosts) {
        texts_add(argv, "-oGlobalKnownHostsFile=/dev/null");
        if (!add_path(argv, "UserKnownHostsFile", settings->known_hosts, err))
            return false;
    }
    /* Our own deadline comes first. These end an ssh that a killed eoio has left behind. */
    int seconds = settings->timeout / 1000 < LONGEST_TIMEOUT ? (int)(settings->timeout / 1000) + 1
                                                             : LONGEST_TIMEOUT;
    add_owned(argv, text_format("-oConnectTimeout=%d", seconds));
    add_owned(argv, text_format("-oServerAliveInterval=%d", seconds));
    if (settings->port)
        add_owned(argv, text_format("-p%d", settings->port));
    if (settings->user)
        add_owned(argv, text_format("-l%s", settings->user));
    const char *const tail[] = {"-s", "--", settings->host, "sftp"};
    for (size_t i = 0; i < COUNT_OF(tail); i++)
        texts_add(argv, tail[i]);
    return true;
}

/* The secret is in no file, argument or variable, only in this script in our own memory. It is
 * told to our ssh alone, and not to one that ssh starts for a jump host. */
static char *askpass_script(const char *secret)
{
    struct buffer script = {0};
    buffer_format(&script,
                  "#!/bin/sh\nread -r _ _ _ owner _ </proc/$PPID/stat\n"
                  "[ \"$owner\" = %d ] && printf '%%s\\n' '",
                  getpid());
    for (const char *at = secret; *at; at++)
        buffer_add(&script, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    buffer_text(&script, "'\n");
    return buffer_take(&script);
}

static bool prepare_askpass(struct openssh *ssh, struct error *err)
{
    char *secret = NULL;
    if (!secret_read(&ssh->settings->password, &secret, err))
        return false;
    if (!secret)
        return true;
    char *script = askpass_script(secret);
    ssh->askpass = memfd_create("askpass", MFD_CLOEXEC);
    struct sink sink = sink_to_descriptor(&ssh->askpass);
    bool ok = sink.write(sink.context, script, strlen(script), err);
    secret_forget(script);
    secret_forget(secret);
    return ok;
}

static void make_environment(const struct openssh *ssh, struct texts *environment)
{
    for (char **variable = environ; *variable; variable++)
        if (!text_starts(*variable, "SSH_ASKPASS"))
            texts_add(environment, *variable);
    texts_add(environment,
              ssh->askpass < 0 ? "SSH_ASKPASS_REQUIRE=never" : "SSH_ASKPASS_REQUIRE=force");
    if (ssh->askpass >= 0)
        add_owned(environment, text_format("SSH_ASKPASS=/proc/%d/fd/%d", getpid(), ssh->askpass));
    texts_add(environment, NULL);
}

static int spawn(struct openssh *ssh, const struct texts *argv, int stream, int errors)
{
    struct texts environment = {0};
    make_environment(ssh, &environment);
    struct process_plan plan = {.program = "ssh",
                                .arguments = argv->items,
                                .environment = environment.items,
                                .input = stream,
                                .output = stream,
                                .errors = errors};
    int problem = process_start(&plan, &ssh->pid);
    texts_free(&environment);
    return problem;
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

static bool run(struct openssh *ssh, const struct texts *argv, struct error *err)
{
    int stream[2] = {-1, -1};
    int errors[2] = {-1, -1};
    int problem = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, stream) == 0 &&
                          pipe2(errors, O_CLOEXEC) == 0
                      ? spawn(ssh, argv, stream[1], errors[1])
                      : errno;
    ssh->stream = stream[0];
    ssh->errors = errors[0];
    close_if_open(stream[1]);
    close_if_open(errors[1]);
    if (problem)
        return error_set(err, problem == ENOENT ? ERROR_REFUSED : ERROR_UNREACHABLE,
                         "SSH: cannot run ssh, which `ssh = openssh` needs: %s", strerror(problem));
    fcntl(ssh->stream, F_SETFL, O_NONBLOCK);
    return true;
}

bool openssh_start(struct openssh *ssh, const struct ssh_settings *settings,
                   const struct texts *options, bool login, struct error *err)
{
    *ssh = (struct openssh){.settings = settings, .stream = -1, .errors = -1, .askpass = -1};
    struct texts argv = {0};
    texts_add(&argv, "ssh");
    for (size_t i = 0; i < options->count; i++)
        texts_add(&argv, options->items[i]);
    for (size_t i = 0; i < COUNT_OF(usual_options); i++)
        texts_add(&argv, usual_options[i]);
    bool ok = !login || (prepare_askpass(ssh, err) && add_login(&argv, settings, err)) ||
              account_fail(settings, ERROR_REFUSED, "login refused for", err);
    ok = ok && add_server(&argv, settings, err);
    texts_add(&argv, NULL);
    ok = ok && run(ssh, &argv, err);
    texts_free(&argv);
    return ok;
}

static void gather(struct openssh *ssh)
{
    char piece[4096];
    ssize_t got = read(ssh->errors, piece, sizeof piece);
    if (got > 0) {
        buffer_cut(&ssh->said, SAID_LIMIT);
        buffer_add(&ssh->said, piece, (size_t)got);
    } else if (got == 0) {
        close(ssh->errors);
        ssh->errors = -1;
    }
}

void openssh_wait(struct openssh *ssh, short events, int duration)
{
    struct pollfd watched[] = {{.fd = ssh->errors, .events = POLLIN},
                               {.fd = events ? ssh->stream : -1, .events = events}};
    if (poll(watched, COUNT_OF(watched), duration) > 0 && watched[0].revents)
        gather(ssh);
}

void openssh_end(struct openssh *ssh)
{
    close_if_open(ssh->stream);
    close_if_open(ssh->errors);
    close_if_open(ssh->askpass);
    if (ssh->pid > 0) {
        /* With its proxies, and before it can pass on requests that we have given up on. */
        kill(-ssh->pid, SIGKILL);
        while (waitpid(ssh->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    buffer_free(&ssh->said);
}
