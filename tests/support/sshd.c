#include "support/sshd.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sanitizer/lsan_interface.h>
#include <shadow.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* libssh2 loses a few bytes at each key exchange: 1.10 a copy of the host key, and 1.11.1 the MAC
 * keys that GCM does not use. A session that eoio forgot would still show, by its own memory. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libssh2.so\n";
}

static void excuse_libssh2_in_children(const char *folder)
{
    const char *path = put_file(folder, "leaks", __lsan_default_suppressions());
    setenv("LSAN_OPTIONS", format("suppressions=%s:print_suppressions=0", path), 1);
}

const char *make_key(const char *folder, const char *name, const char *type, const char *passphrase)
{
    const char *path = format("%s/%s", folder, name);
    const char *bits = text_equal(type, "rsa") ? "2048" : "256";
    assert_exit(command("ssh-keygen", "-q", "-t", type, "-b", bits, "-a", "1", "-C", "", "-N",
                        passphrase, "-f", path),
                0);
    return path;
}

const char *public_key(const char *key)
{
    const char *line = get_file("", format("%s.pub", key));
    size_t type = strcspn(line, " ") + 1;
    return keep(text_slice(line, type + strcspn(line + type, " \n")));
}

static int listen_on(int port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, 64), 0);
    return listener;
}

static _Noreturn void become_server(const struct sshd *sshd)
{
    execv(sshd->argv[0], (char *const *)sshd->argv);
    _exit(127);
}

/* As inetd does, so that the port is ours from the start and no test waits for a server. */
static _Noreturn void serve(const struct sshd *sshd, int listener, const char *log)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
    signal(SIGXFSZ, SIG_IGN);
    dup2(listener, STDIN_FILENO);
    dup2(open(log, O_WRONLY | O_APPEND | O_CREAT, 0600), STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    if (!sshd->per_connection)
        become_server(sshd);
    signal(SIGCHLD, SIG_IGN);
    for (;;) {
        int connection = accept4(STDIN_FILENO, NULL, NULL, SOCK_CLOEXEC);
        if (connection >= 0 && fork() == 0) {
            signal(SIGCHLD, SIG_DFL);
            dup2(connection, STDIN_FILENO);
            dup2(connection, STDOUT_FILENO);
            become_server(sshd);
        }
        close(connection);
    }
}

void sshd_resume(struct sshd *sshd)
{
    if (access(sshd->argv[0], X_OK) != 0)
        fail_msg("%s is not installed", sshd->argv[0]);
    int listener = listen_on(sshd->port);
    const char *log = format("%s/log", sshd->folder);
    sshd->pid = fork();
    assert_true(sshd->pid >= 0);
    if (sshd->pid == 0)
        serve(sshd, listener, log);
    close(listener);
}

void sshd_stop(struct sshd *sshd)
{
    assert_int_equal(kill(sshd->pid, SIGKILL), 0);
    assert_int_equal(waitpid(sshd->pid, NULL, 0), sshd->pid);
}

static struct sshd *prepare(const char *host_key_type)
{
    struct sshd *sshd = keep(memory_new(1, sizeof *sshd));
    sshd->folder = scratch();
    sshd->port = reserve_port();
    excuse_libssh2_in_children(sshd->folder);
    sshd->user = format("%s", getpwuid(getuid())->pw_name);
    sshd->key = make_key(sshd->folder, "key", "ed25519", "");
    sshd->host_key = make_key(sshd->folder, "host_key", host_key_type, "");
    put_file(sshd->folder, "authorized_keys", format("%s\n", public_key(sshd->key)));
    return sshd;
}

static void make_known(struct sshd *sshd)
{
    sshd->known_hosts =
        put_file(sshd->folder, "known_hosts",
                 format("[127.0.0.1]:%d %s\n", sshd->port, public_key(sshd->host_key)));
}

static struct sshd *launch(struct sshd *sshd, const char *const *argv)
{
    size_t count = 0;
    while (argv[count])
        count++;
    sshd->argv = memcpy(keep(memory_new(count + 1, sizeof *argv)), argv, count * sizeof *argv);
    sshd_resume(sshd);
    make_known(sshd);
    return sshd;
}

/* Without PAM, sshd turns away even the key of an account whose password is locked. */
static bool account_is_locked(const char *user)
{
    const struct spwd *account = getspnam(user);
    return account && account->sp_pwdp[0] == '!';
}

void sshd_configure(const struct sshd *sshd, const char *lines)
{
    const char *host_key = strstr(lines, "HostKey ") ? "" : format("HostKey %s", sshd->host_key);
    const char *subsystem = strstr(lines, "Subsystem ") ? "" : "Subsystem sftp internal-sftp";
    put_file(sshd->folder, "config",
             format("%s\n%s\n%s\nAuthorizedKeysFile %s/authorized_keys\nUsePAM %s\n"
                    "StrictModes no\nPidFile none\nPasswordAuthentication no\n"
                    "KbdInteractiveAuthentication no\nPermitUserRC no\n"
                    "KexAlgorithms -sntrup*\n"
                    "# Keeps bash from reading the start-up files of the user.\nSetEnv SHLVL=1\n",
                    lines, host_key, subsystem, sshd->folder,
                    account_is_locked(sshd->user) ? "yes" : "no"));
}

struct sshd *sshd_start(void)
{
    if (getuid() == 0)
        mkdir("/run/sshd", 0755);
    struct sshd *sshd = prepare("ed25519");
    sshd->per_connection = true;
    sshd_configure(sshd, "");
    return launch(sshd,
                  (const char *[]){"/usr/sbin/sshd", "-i", "-f", format("%s/config", sshd->folder),
                                   "-E", format("%s/log", sshd->folder), NULL});
}

void sshd_authorize(const struct sshd *sshd, const char *key)
{
    put_file(sshd->folder, "authorized_keys",
             format("%s%s\n", get_file(sshd->folder, "authorized_keys"), public_key(key)));
}

static const char *proftpd_users(const struct sshd *sshd)
{
    const char *hash =
        assert_exit(command("openssl", "passwd", "-6", "-salt", "eoio", SSHD_PASSWORD), 0).out;
    const char *path =
        put_file(sshd->folder, "users",
                 format("%s:%.*s:%u:%u::%s:/bin/sh\n", sshd->user, (int)strcspn(hash, "\n"), hash,
                        getuid(), getgid(), sshd->folder));
    assert_int_equal(chmod(path, 0600), 0);
    return path;
}

struct sshd *sshd_start_proftpd(void)
{
    struct sshd *sshd = prepare("ecdsa");
    sshd->per_connection = true;
    assert_exit(command("ssh-keygen", "-p", "-m", "PEM", "-N", "", "-f", sshd->host_key), 0);
    const char *keys = put_file(sshd->folder, "authorized_keys",
                                assert_exit(command("ssh-keygen", "-e", "-f", sshd->key), 0).out);
    launch(sshd,
           (const char *[]){"/usr/sbin/proftpd", "-c", format("%s/config", sshd->folder), NULL});
    put_file(sshd->folder, "config",
             format("ServerType inetd\nDefaultAddress 127.0.0.1\nPort %d\nDefaultServer on\n"
                    "UseIPv6 off\nUseReverseDNS off\nScoreboardFile off\nWtmpLog off\n"
                    "TransferLog none\nSystemLog %s/log\nAuthOrder mod_auth_file.c\n"
                    "AuthUserFile %s\nRequireValidShell off\nRootLogin on\nUseFtpUsers off\n"
                    "AllowOverwrite on\n<IfModule mod_delay.c>\nDelayEngine off\nDelayTable none\n"
                    "</IfModule>\n<IfModule mod_ctrls.c>\nControlsEngine off\n</IfModule>\n"
                    "ModulePath /usr/lib/proftpd\nLoadModule mod_sftp.c\nSFTPEngine on\n"
                    "SFTPLog %s/log\nSFTPHostKey %s\nSFTPAuthorizedUserKeys file:%s\nInclude %s\n"
                    "User %s\nGroup %s\n",
                    sshd->port, sshd->folder, proftpd_users(sshd), sshd->folder, sshd->host_key,
                    keys, put_file(sshd->folder, "proftpd_limits", ""), sshd->user,
                    getgrgid(getgid())->gr_name));
    return sshd;
}

struct sshd *sshd_start_asyncssh(void)
{
    struct sshd *sshd = prepare("ed25519");
    return launch(sshd, (const char *[]){"/usr/bin/python3", "tests/support/asyncssh_server.py",
                                         sshd->folder, SSHD_PASSWORD, NULL});
}

/* rclone cannot be handed a listener, so it picks a port and tells it. */
struct sshd *sshd_start_rclone_in(const char *root)
{
    struct sshd *sshd = prepare("ed25519");
    launch(sshd, (const char *[]){"/usr/bin/rclone", "serve", "sftp", root, "--addr=127.0.0.1:0",
                                  "--config=", "--dir-cache-time=0s", "--skip-links", "--key",
                                  sshd->host_key, "--authorized-keys",
                                  format("%s/authorized_keys", sshd->folder), NULL});
    static const char words[] = "listening on 127.0.0.1:";
    wait_until(has_file(sshd->folder, "log") && strstr(get_file(sshd->folder, "log"), words));
    sshd->port =
        (int)strtol(strstr(get_file(sshd->folder, "log"), words) + strlen(words), NULL, 10);
    make_known(sshd);
    return sshd;
}

struct sshd *sshd_start_rclone(void)
{
    return sshd_start_rclone_in("/");
}

static const char *url_of(const struct sshd *sshd, const char *folder)
{
    return format("sftp://%s@127.0.0.1:%d%s", sshd->user, sshd->port, folder);
}

const char *sshd_lines(const struct sshd *sshd, const char *folder)
{
    return format("url = %s\nkey = %s\nknown_hosts = %s\n", url_of(sshd, folder), sshd->key,
                  sshd->known_hosts);
}

struct fs_settings *sshd_settings(const struct sshd *sshd, const char *folder)
{
    struct fs_settings *settings = keep(memory_new(1, sizeof *settings));
    *settings = (struct fs_settings){
        .url = (char *)url_of(sshd, folder),
        .path = (char *)folder,
        .remote = true,
        .ssh = {.host = (char *)"127.0.0.1",
                .port = sshd->port,
                .user = (char *)sshd->user,
                .key = (char *)sshd->key,
                .known_hosts = (char *)sshd->known_hosts,
                .timeout = 60000},
    };
    return settings;
}
