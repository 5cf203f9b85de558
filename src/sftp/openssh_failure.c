#include "eoio/sftp/account.h"
#include "eoio/sftp/openssh.h"
#include "eoio/sftp/patience.h"

#include <stdlib.h>
#include <string.h>

enum {
    LAST_WORDS_TIMEOUT = 1000,
    LAST_LINES = 3,
};

/* The last lines, which is where ssh puts the cause and its effects, behind any banner. */
static char *last_words(const char *said)
{
    char *text = text_copy(said);
    const char *lines[LAST_LINES] = {0};
    size_t count = 0;
    char *rest = NULL;
    for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest))
        lines[count++ % LAST_LINES] = line;
    struct buffer words = {0};
    for (size_t i = count > LAST_LINES ? count - LAST_LINES : 0; i < count; i++)
        buffer_format(&words, "%s%.400s", words.size ? " " : "", lines[i % LAST_LINES]);
    buffer_text(&words, count ? "" : "connection closed by the server");
    free(text);
    return buffer_take(&words);
}

static const char bad_key[] =
    " ssh takes no PuTTY key, and none with Windows line ends or a byte-order mark";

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
    {"error in libcrypto", ERROR_REFUSED, "login refused for", bad_key},
    {"invalid format", ERROR_REFUSED, "login refused for", bad_key},
    {"Permission denied (", ERROR_REFUSED, "login refused for", ""},
    {"authentication failures", ERROR_REFUSED, "login refused for", ""},
    {"subsystem request failed", ERROR_REFUSED, "login refused for", ""},
    {"Unable to negotiate", ERROR_REFUSED, "no algorithm in common with", ""},
    {"bad configuration option", ERROR_REFUSED, "ssh_config is wrong for", ""},
    {"Bad owner or permissions", ERROR_REFUSED, "ssh_config is wrong for", ""},
    {"connect to host", ERROR_UNREACHABLE, "cannot connect to", ""},
    {"Could not resolve", ERROR_UNREACHABLE, "cannot connect to", ""},
    {"", ERROR_UNREACHABLE, "connection lost to", ""},
};

bool openssh_failure(struct openssh *ssh, struct error *err)
{
    struct patience patience = patience_start(LAST_WORDS_TIMEOUT);
    for (int left = 0; ssh->errors >= 0 && (left = patience_left(&patience, err)) > 0;)
        openssh_wait(ssh, 0, left);
    char *words = last_words(ssh->said.data ? ssh->said.data : "");
    size_t found = 0;
    while (!strstr(words, diagnoses[found].sign))
        found++;
    error_set(err, ERROR_FAILED, "%s%s", words, diagnoses[found].advice);
    free(words);
    return account_fail(ssh->settings, diagnoses[found].kind, diagnoses[found].lead, err);
}
