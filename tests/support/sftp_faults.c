#include "support/sftp_faults.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void install(const struct sshd *sshd, const char *server, const char *rules)
{
    const char *filter = keep(realpath("tests/support/sftp_filter.py", NULL));
    assert_non_null(filter);
    put_file(sshd->folder, "rules", rules);
    put_file(sshd->folder, "requests", "");
    put_file(sshd->folder, "channels", "\n");
    unlink(format("%s/struck", sshd->folder));
    unlink(format("%s/dripped", sshd->folder));
    /* By way of a script, since sshd_config and the login shell each have their own quoting. */
    const char *script =
        put_file(sshd->folder, "subsystem",
                 format("exec /usr/bin/python3 -IS '%s' %s %s\n", filter, sshd->folder, server));
    sshd_configure(sshd, format("Subsystem sftp exec /bin/sh %s", script));
}

void sftp_faults(const struct sshd *sshd, const char *rules)
{
    install(sshd, "/usr/lib/openssh/sftp-server", rules);
}

void sftp_faults_before(const struct sshd *sshd, const struct sshd *behind, const char *rules)
{
    install(sshd,
            format("ssh -F none -oBatchMode=yes -oKexAlgorithms=curve25519-sha256 "
                   "-oUserKnownHostsFile=%s -i %s -p %d -s 127.0.0.1 sftp",
                   behind->known_hosts, behind->key, behind->port),
            rules);
}

void sftp_faults_end_drip(const struct sshd *sshd)
{
    put_file(sshd->folder, "dripped", "");
}

static size_t count_lines(const char *text, const char *kind)
{
    const char *line = format("\n%s\n", kind);
    size_t count = 0;
    for (const char *at = text; (at = strstr(at, line)); at++)
        count++;
    return count;
}

size_t sftp_faults_count(const struct sshd *sshd, const char *kind)
{
    return count_lines(sftp_faults_requests(sshd), kind);
}

size_t sftp_faults_channels(const struct sshd *sshd, const char *kind)
{
    return count_lines(get_file(sshd->folder, "channels"), kind);
}

bool sftp_faults_struck(const struct sshd *sshd)
{
    return has_file(sshd->folder, "struck");
}

const char *sftp_faults_requests(const struct sshd *sshd)
{
    return get_file(sshd->folder, "requests");
}

void sftp_faults_limit_size(const struct sshd *sshd, uint64_t size)
{
    /* ProFTPD would answer the kernel's limit by ending the session. */
    if (has_file(sshd->folder, "proftpd_limits")) {
        put_file(sshd->folder, "proftpd_limits",
                 size == UINT64_MAX ? "" : format("MaxStoreFileSize %ju B\n", (uintmax_t)size));
        return;
    }
    struct rlimit limit;
    assert_int_equal(prlimit(sshd->pid, RLIMIT_FSIZE, NULL, &limit), 0);
    limit.rlim_cur = size < limit.rlim_max ? size : limit.rlim_max;
    assert_int_equal(prlimit(sshd->pid, RLIMIT_FSIZE, &limit, NULL), 0);
}
