#include "eoio/sftp/host_key.h"

#include "eoio/base/source.h"
#include "eoio/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool refuse_changed(const struct host_key *key, struct error *err)
{
    char *name = text_shell_word(key->name);
    char *file = text_shell_word(key->file);
    error_set(err, ERROR_REFUSED,
              "SSH: host key does not match the one recorded for %s: the server shows %s %s. If "
              "its owner confirms that key, run `ssh-keygen -R %s -f %s` and then `eoio trust JOB`",
              key->name, key->type, key->fingerprint, name, file);
    free(file);
    free(name);
    return false;
}

bool host_key_check(const struct host_key *key, struct error *err)
{
    switch (key->standing) {
    case HOST_KEY_KNOWN:
        return true;
    case HOST_KEY_UNKNOWN:
        return error_set(err, ERROR_REFUSED,
                         "SSH: host key is unknown: %s shows %s %s, which is not in %s. Check and "
                         "record it with `eoio trust JOB`",
                         key->name, key->type, key->fingerprint, key->file);
    case HOST_KEY_CHANGED:
        return refuse_changed(key, err);
    default:
        return error_set(err, ERROR_REFUSED,
                         "SSH: host key is revoked: %s shows %s %s, which %s marks as @revoked",
                         key->name, key->type, key->fingerprint, key->file);
    }
}

static bool ends_mid_line(int file)
{
    char last = '\n';
    off_t size = lseek(file, 0, SEEK_END);
    return size > 0 && pread(file, &last, 1, size - 1) == 1 && last != '\n';
}

static bool append(int file, const struct host_key *key, struct error *err)
{
    char *line = text_format("%s%s %s %s\n", ends_mid_line(file) ? "\n" : "", key->name, key->type,
                             key->encoded);
    struct sink sink = sink_to_descriptor(&file);
    bool ok = sink.write(sink.context, line, strlen(line), err) &&
              (fsync(file) == 0 || error_system(err, errno, "cannot sync"));
    free(line);
    return ok;
}

bool host_key_record(const struct host_key *key, struct error *err)
{
    if (key->standing != HOST_KEY_UNKNOWN)
        return host_key_check(key, err);
    char *path = text_copy(key->file);
    mkdir(dirname(path), 0700);
    free(path);
    int file = open(key->file, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (file < 0)
        return error_system(err, errno, "cannot record the host key in %s", key->file);
    bool ok =
        append(file, key, err) || error_wrap(err, "cannot record the host key in %s", key->file);
    close(file);
    return ok;
}

void host_key_free(struct host_key *key)
{
    free(key->name);
    free(key->type);
    free(key->fingerprint);
    free(key->encoded);
    free(key->file);
    *key = (struct host_key){0};
}
