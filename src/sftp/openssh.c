#include "eoio/sftp/openssh.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/base/process.h"
#include "eoio/base/source.h"
#include "eoio/sftp/account.h"
#include "eoio/sftp/patience.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LAST_WORDS_TIMEOUT = 1000,
    LAST_LINES = 3,
    SAID_LIMIT = 64 * 1024,
    LONGEST_TIMEOUT = 24 * 3600,
};

/* The command line wins over ssh_config. A shared connection would skip the job's key and its
 * known_hosts, and a quieter log level would hide how a login went. */
static const char *const usual_options[] = {
    "-oStrictHostKeyChecking=yes",
    "-oNoHostAuthenticationForLocalhost=no",
    "-oUpdateHostKeys=no",
    "-oControlPath=none",
    "-oLogLevel=DEBUG1",
    "-oFingerprintHash=sha256",
    "-oClearAllForwardings=yes",
    "-oForwardAgent=no",
    "-oForwardX11=no",
    "-oPermitLocalCommand=no",
    "-oRemoteCommand=none",
    "-oRequestTTY=no",
    "-oAddKeysToAgent=no",
    "-oNumberOfPasswordPrompts=1",
};

/* As libssh2 would: no configuration, no certificates, and SHA-1 only to sign with an RSA key for
 * a server that knows nothing better. */
static const char *const stand_in_options[] = {
    "-F/dev/null",
    "-oCheckHostIP=no",
    "-oKexAlgorithms=^curve25519-sha256",
    "-oHostKeyAlgorithms=-ssh-rsa,*-cert-*",
    "-oCiphers=^aes128-gcm@openssh.com",
    "-oMACs=-*sha1*,umac-*",
    "-oPubkeyAcceptedAlgorithms=+ssh-rsa",
};

bool openssh_is_installed(void)
{
    char *path = text_copy(getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin");
    char *rest = path;
    bool found = false;
    for (const char *folder = NULL; !found && (folder = strsep(&rest, ":"));) {
        char *program = file_join(*folder ? folder : ".", "ssh");
        found = access(program, X_OK) == 0;
        free(program);
    }
    free(path);
    return found;
}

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

char *openssh_path(int descriptor)
{
    return text_format("/proc/%d/fd/%d", getpid(), descriptor);
}

bool openssh_put(struct openssh *ssh, enum openssh_file file, const char *text, struct error *err)
{
    ssh->files[file] = memfd_create("ssh", MFD_CLOEXEC);
    if (ssh->files[file] < 0 || fchmod(ssh->files[file], S_IRWXU) != 0)
        return error_system(err, errno, "cannot make a file in memory for ssh");
    struct sink sink = sink_to_descriptor(&ssh->files[file]);
    return sink.write(sink.context, text, strlen(text), err);
}

static bool add_host_keys(struct texts *argv, const struct openssh *ssh, struct error *err)
{
    int copy = ssh->files[OPENSSH_HOST_KEYS];
    char *path = copy >= 0 ? openssh_path(copy) : text_copy(ssh->settings->known_hosts);
    if (!path)
        return true;
    texts_add(argv, "-oGlobalKnownHostsFile=/dev/null");
    bool ok = openssh_add_paths(argv, "UserKnownHostsFile", &(struct texts){&path, 1}, err);
    free(path);
    return ok;
}

static bool add_server(struct texts *argv, const struct ssh_settings *settings, struct error *err)
{
    if (!is_plain(settings->host, "._-:%") || (settings->carrier == SSH_OPENSSH && settings->user &&
                                               !is_plain(settings->user, "._-@+=,:/#%\\")))
        return error_set(err, ERROR_REFUSED,
                         "SSH: the user or host name has a character that is not safe to give to "
                         "ssh; `ssh = libssh2` takes any");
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

static void make_environment(const struct openssh *ssh, struct texts *environment)
{
    int askpass = ssh->files[OPENSSH_ASKPASS];
    for (char **variable = environ; *variable; variable++)
        if (!text_starts(*variable, "SSH_ASKPASS"))
            texts_add(environment, *variable);
    texts_add(environment, askpass < 0 ? "SSH_ASKPASS_REQUIRE=never" : "SSH_ASKPASS_REQUIRE=force");
    if (askpass >= 0) {
        char *path = openssh_path(askpass);
        add_owned(environment, text_format("SSH_ASKPASS=%s", path));
        free(path);
    }
    texts_add(environment, NULL);
}

static int spawn(struct openssh *ssh, const struct texts *argv, int input, int output, int errors)
{
    struct texts environment = {0};
    make_environment(ssh, &environment);
    struct process_plan plan = {.program = "ssh",
                                .arguments = argv->items,
                                .environment = environment.items,
                                .input = input,
                                .output = output,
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

/* With the usual room, each large packet takes several turns between the two processes. */
static bool pair_up(int ends[2])
{
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    for (int i = 0; i < 2; i++)
        setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &(int){1024 * 1024}, sizeof(int));
    return true;
}

/* ssh keeps its input open while any stream lasts, so one socket for both would hide the end. */
static bool run(struct openssh *ssh, const struct texts *argv, struct error *err)
{
    int input[2] = {-1, -1};
    int output[2] = {-1, -1};
    int errors[2] = {-1, -1};
    int problem = pair_up(input) && pair_up(output) && pipe2(errors, O_CLOEXEC) == 0
                      ? spawn(ssh, argv, input[1], output[1], errors[1])
                      : errno;
    ssh->input = input[0];
    ssh->output = output[0];
    ssh->errors = errors[0];
    close_if_open(input[1]);
    close_if_open(output[1]);
    close_if_open(errors[1]);
    if (problem)
        return error_set(err, problem == ENOENT ? ERROR_REFUSED : ERROR_UNREACHABLE,
                         "SSH: cannot run ssh, which `ssh = openssh` needs: %s", strerror(problem));
    fcntl(ssh->input, F_SETFL, O_NONBLOCK);
    fcntl(ssh->output, F_SETFL, O_NONBLOCK);
    fcntl(ssh->errors, F_SETFL, O_NONBLOCK);
    return true;
}

bool openssh_prepare(struct openssh *ssh, const struct ssh_settings *settings, struct error *err)
{
    *ssh = (struct openssh){.settings = settings, .input = -1, .output = -1, .errors = -1};
    for (size_t i = 0; i < OPENSSH_FILES; i++)
        ssh->files[i] = -1;
    buffer_text(&ssh->said, "\n");
    if (settings->carrier != SSH_AUTO)
        return true;
    if (!known_hosts_read(&ssh->known, settings, err))
        return false;
    char *lines = known_hosts_lines(&ssh->known);
    bool ok = openssh_put(ssh, OPENSSH_HOST_KEYS, lines, err) ||
              account_fail(settings, ERROR_UNREACHABLE, "cannot connect to", err);
    free(lines);
    return ok;
}

bool openssh_start(struct openssh *ssh, const struct texts *options, struct error *err)
{
    struct texts argv = {0};
    texts_add(&argv, "ssh");
    for (size_t i = 0; i < options->count; i++)
        texts_add(&argv, options->items[i]);
    for (size_t i = 0; i < COUNT_OF(usual_options); i++)
        texts_add(&argv, usual_options[i]);
    for (size_t i = 0; ssh->settings->carrier == SSH_AUTO && i < COUNT_OF(stand_in_options); i++)
        texts_add(&argv, stand_in_options[i]);
    bool ok = add_host_keys(&argv, ssh, err) && add_server(&argv, ssh->settings, err);
    texts_add(&argv, NULL);
    ok = ok && run(ssh, &argv, err);
    texts_free(&argv);
    return ok;
}

/* Past the limit only the latest piece is kept. */
static void gather(struct openssh *ssh)
{
    char piece[SAID_LIMIT];
    ssize_t got = read(ssh->errors, piece, sizeof piece);
    if (got > 0) {
        buffer_cut(&ssh->said, SAID_LIMIT);
        buffer_add(&ssh->said, piece, strnlen(piece, (size_t)got));
    } else if (got == 0) {
        close(ssh->errors);
        ssh->errors = -1;
    }
}

void openssh_kill(const struct openssh *ssh)
{
    if (ssh->pid > 0)
        kill(-ssh->pid, SIGKILL);
}

void openssh_wait(struct openssh *ssh, struct pollfd *watched, size_t count, int duration)
{
    struct pollfd *own = watched + count;
    own[0] = (struct pollfd){.fd = ssh->errors, .events = POLLIN};
    own[1] = (struct pollfd){.fd = ssh->files[OPENSSH_QUESTIONS], .events = POLLIN};
    if (poll(watched, count + OPENSSH_WATCHES, duration) <= 0)
        return;
    /* An answer rests on all that ssh said before it asked. */
    if (own[0].revents || own[1].revents)
        gather(ssh);
    /* Left without an answer, ssh would try an empty password. */
    if (own[1].revents && !openssh_answer(ssh))
        openssh_kill(ssh);
}

void openssh_logged_in(struct openssh *ssh)
{
    for (size_t i = 0; i < OPENSSH_FILES; i++) {
        close_if_open(ssh->files[i]);
        ssh->files[i] = -1;
    }
    known_hosts_free(&ssh->known);
    credentials_forget(&ssh->credentials);
    /* What ssh has said so far explains no later failure. */
    gather(ssh);
    buffer_cut(&ssh->said, 1);
    ssh->gave_passphrase = ssh->gave_password = 0;
}

void openssh_end(struct openssh *ssh)
{
    openssh_kill(ssh);
    while (ssh->pid > 0 && waitpid(ssh->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    openssh_logged_in(ssh);
    close_if_open(ssh->input);
    close_if_open(ssh->output);
    close_if_open(ssh->errors);
    buffer_free(&ssh->said);
    error_clear(&ssh->refusal);
}

/* What ssh logs of a connection that goes well. */
static bool is_routine(const char *line)
{
    static const char *const leads[] = {"debug1: ", "Authenticated ",   "Transferred: ",
                                        "OpenSSH_", "Bytes per second", "no such identity: "};
    for (size_t i = 0; i < COUNT_OF(leads); i++)
        if (text_starts(line, leads[i]))
            return true;
    return false;
}

/* The last lines, which is where ssh puts the cause and its effects, behind any banner. */
static char *last_words(const char *said)
{
    char *text = text_copy(said);
    const char *lines[LAST_LINES] = {0};
    size_t count = 0;
    char *rest = NULL;
    for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest))
        if (!is_routine(line))
            lines[count++ % LAST_LINES] = line;
    struct buffer words = {0};
    for (size_t i = count > LAST_LINES ? count - LAST_LINES : 0; i < count; i++)
        buffer_format(&words, "%s%.400s", words.size ? " " : "", lines[i % LAST_LINES]);
    buffer_text(&words, count ? "" : "connection closed by the server");
    free(text);
    return buffer_take(&words);
}

static const struct {
    const char *sign;
    enum error_kind kind;
    const char *lead;
    const char *advice;
} diagnoses[] = {
    {"was revoked and you have requested", ERROR_REFUSED, "host key is revoked for", ""},
    {"has changed and you have requested", ERROR_REFUSED,
     "host key does not match the one recorded for", " See the new one with `eoio trust JOB`"},
    {"Host key verification failed", ERROR_REFUSED, "host key is unknown for",
     " Check and record it with `eoio trust JOB`"},
    {"authentication failures", ERROR_REFUSED, "login refused for", ""},
    {"subsystem request failed", ERROR_REFUSED, "login refused for", ""},
    {"Unable to negotiate", ERROR_REFUSED, "no algorithm in common with",
     ". To allow one of these, set `ssh = openssh` and name it in ssh_config"},
    {"contains invalid characters", ERROR_REFUSED, "ssh does not take the name",
     "; `ssh = libssh2` takes any"},
    {"bad configuration option", ERROR_REFUSED, "ssh_config is wrong for", ""},
    {"Bad owner or permissions", ERROR_REFUSED, "ssh_config is wrong for", ""},
    {"connect to host", ERROR_UNREACHABLE, "cannot connect to", ""},
    {"Could not resolve", ERROR_UNREACHABLE, "cannot connect to", ""},
    {"", ERROR_UNREACHABLE, "connection lost to", ""},
};

static bool host_key_is_refused(const struct openssh *ssh, struct error *err)
{
    struct host_key key = {0};
    bool refused = openssh_shown_key(ssh, &key) && !host_key_check(&key, err);
    host_key_free(&key);
    return refused;
}

bool openssh_failure(struct openssh *ssh, struct error *err)
{
    struct patience patience = patience_start(LAST_WORDS_TIMEOUT);
    for (int left = 0; ssh->errors >= 0 && (left = patience_left(&patience, err)) > 0;)
        openssh_wait(ssh, (struct pollfd[OPENSSH_WATCHES]){{0}}, 0, left);
    if (ssh->refusal.kind) {
        error_copy(err, &ssh->refusal);
        return account_refuse(ssh->settings, err);
    }
    if (host_key_is_refused(ssh, err))
        return false;
    char *words = last_words(ssh->said.data);
    size_t found = 0;
    while (!strstr(words, diagnoses[found].sign))
        found++;
    error_set(err, ERROR_FAILED, "%s%s", words, diagnoses[found].advice);
    bool denied = openssh_was_denied(ssh) || strstr(words, "Permission denied (");
    free(words);
    if (denied) {
        openssh_find_refusal(ssh, err);
        return account_refuse(ssh->settings, err);
    }
    if (!*diagnoses[found].sign && openssh_is_logging_in(ssh))
        return account_lose_login(ssh->settings, err);
    return account_fail(ssh->settings, diagnoses[found].kind, diagnoses[found].lead, err);
}
