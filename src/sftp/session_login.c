#include "eoio/base/base64.h"
#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/sftp/account.h"
#include "eoio/sftp/session.h"

#include <stdlib.h>
#include <string.h>

struct login {
    struct session *session;
    const char *user;
    const char *password; /* May be NULL. */
    bool tried_rsa;
};

static bool holds_rsa(const void *bytes, size_t size)
{
    static const char openssh_type[] = "\0\0\0\7ssh-rsa";
    static const char pkcs8_type[] = "\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01";
    return memmem(bytes, size, openssh_type, sizeof openssh_type - 1) ||
           memmem(bytes, size, pkcs8_type, sizeof pkcs8_type - 1);
}

/* An encrypted PKCS #8 key hides its type. */
static bool may_be_rsa(const char *pem)
{
    const char *body = pem + strcspn(pem, "\n");
    struct buffer bytes = {0};
    bool rsa =
        strstr(pem, "BEGIN RSA") || strstr(pem, "BEGIN ENCRYPTED") ||
        (base64_decode(body, strcspn(body, "-"), &bytes) && holds_rsa(bytes.data, bytes.size));
    if (bytes.data)
        explicit_bzero(bytes.data, bytes.size);
    buffer_free(&bytes);
    return rsa;
}

/* The key without the blank lines, indentation and CRs that mail and editors add. */
static char *read_key(const char *path, struct error *err)
{
    char *text = file_read_text(path, err);
    if (!text)
        return NULL;
    size_t size = strlen(text);
    char *pem = memory_new(size + 1, 2);
    char *end = pem;
    char *rest = NULL;
    for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        end = stpcpy(stpcpy(end, line + strspn(line, " \t")), "\n");
        /* The one blank line that means something: it ends the headers of an encrypted PEM. */
        if (text_starts(line, "DEK-Info:"))
            end = stpcpy(end, "\n");
    }
    explicit_bzero(text, size);
    free(text);
    return pem;
}

static bool unusable_key(const struct login *login, const char *pem, struct error *err)
{
    const char *path = login->session->settings->key;
    if (text_starts(pem, "PuTTY"))
        return error_set(err, ERROR_REFUSED,
                         "%s is a PuTTY key; convert it with `puttygen -O private-openssh`", path);
    if (!strstr(pem, "PRIVATE KEY-----"))
        return error_set(err, ERROR_REFUSED, "%s is not a private key", path);
    return error_set(err, ERROR_REFUSED, "cannot use the key %s: %s", path,
                     login->password ? "its passphrase is wrong, or its type is not supported"
                                     : "it needs a passphrase (`password_file` or `password_env`), "
                                       "or its type is not supported");
}

static bool by_key(struct login *login, struct error *err)
{
    struct session *session = login->session;
    char *pem = read_key(session->settings->key, err);
    if (!pem)
        return false;
    int result = 0;
    do /* Without any passphrase, OpenSSL would ask for one at the terminal. */
        result = libssh2_userauth_publickey_frommemory(
            session->ssh, login->user, strlen(login->user), NULL, 0, pem, strlen(pem),
            login->password ? login->password : "");
    while (session_again(session, result));
    if (result == LIBSSH2_ERROR_AUTHENTICATION_FAILED ||
        result == LIBSSH2_ERROR_PUBLICKEY_UNVERIFIED) {
        login->tried_rsa = may_be_rsa(pem);
        error_set(err, ERROR_REFUSED, "the server did not accept the key %s",
                  session->settings->key);
    } else if (result != 0) {
        unusable_key(login, pem, err);
    }
    secret_forget(pem);
    return result == 0;
}

/* Gives the password once, and never to a question whose answer would be shown. */
static LIBSSH2_USERAUTH_KBDINT_RESPONSE_FUNC(on_questions)
{
    (void)name, (void)name_len, (void)instruction, (void)instruction_len;
    struct session *session = *abstract;
    for (int i = 0; i < num_prompts; i++) {
        bool secret = session->password && !prompts[i].echo;
        responses[i].text = text_copy(secret ? session->password : "");
        responses[i].length = (unsigned)strlen(responses[i].text);
        if (secret)
            session->password = NULL;
    }
}

static bool send_password(const struct login *login, bool interactive)
{
    struct session *session = login->session;
    unsigned user_size = (unsigned)strlen(login->user);
    session->password = login->password;
    int result = 0;
    do
        result = interactive
                     ? libssh2_userauth_keyboard_interactive_ex(session->ssh, login->user,
                                                                user_size, on_questions)
                     : libssh2_userauth_password_ex(session->ssh, login->user, user_size,
                                                    login->password,
                                                    (unsigned)strlen(login->password), NULL);
    while (session_again(session, result));
    session->password = NULL;
    return result == 0;
}

static bool by_password(const struct login *login, struct error *err)
{
    struct session *session = login->session;
    const char *methods = NULL;
    do
        methods = libssh2_userauth_list(session->ssh, login->user, (unsigned)strlen(login->user));
    while (session_again_for(session, methods));
    if (!methods)
        return libssh2_userauth_authenticated(session->ssh) ||
               error_set(err, ERROR_REFUSED, "%s", session_words(session));
    bool plain = strstr(methods, "password");
    bool interactive = strstr(methods, "keyboard-interactive");
    if (!plain && !interactive)
        return error_set(err, ERROR_REFUSED, "the server takes no password, only: %.200s", methods);
    return (plain && send_password(login, false)) ||
           (interactive && session->failure.kind == ERROR_NONE && send_password(login, true)) ||
           error_set(err, ERROR_REFUSED, "the server did not accept the password");
}

static bool try_identities(struct login *login, LIBSSH2_AGENT *agent, struct error *err)
{
    struct session *session = login->session;
    struct libssh2_agent_publickey *identity = NULL;
    size_t tried = 0;
    for (; session->failure.kind == ERROR_NONE &&
           libssh2_agent_get_identity(agent, &identity, identity) == 0;
         tried++) {
        int result = 0;
        do
            result = libssh2_agent_userauth(agent, login->user, identity);
        while (session_again(session, result));
        if (result == 0)
            return true;
        login->tried_rsa |= holds_rsa(identity->blob, identity->blob_len);
    }
    return error_set(err, ERROR_REFUSED, "%s",
                     tried ? "the server accepted none of the SSH agent's keys"
                           : "no `key` or password is set, and the SSH agent holds no key");
}

static bool by_agent(struct login *login, struct error *err)
{
    LIBSSH2_AGENT *agent = memory_must(libssh2_agent_init(login->session->ssh));
    bool ok = libssh2_agent_connect(agent) == 0 && libssh2_agent_list_identities(agent) == 0
                  ? try_identities(login, agent, err)
                  : error_set(err, ERROR_REFUSED,
                              "no `key` or password is set, and no SSH agent answers");
    libssh2_agent_free(agent);
    return ok;
}

static bool explain(const struct login *login, struct error *err)
{
    const struct session *session = login->session;
    if (session->failure.kind != ERROR_NONE)
        error_copy(err, &session->failure);
    if (err->kind == ERROR_UNREACHABLE)
        return account_fail(session->settings, ERROR_UNREACHABLE, "cannot connect to", err);
    account_fail(session->settings, ERROR_REFUSED, "login refused for", err);
    if (login->tried_rsa && session_is_dated())
        session_blame(err, "signs with RSA keys only by SHA-1, which current servers refuse");
    return false;
}

bool session_login(struct session *session, struct error *err)
{
    const struct ssh_settings *settings = session->settings;
    char *user = account_user(settings);
    char *password = NULL;
    bool ok = secret_read(&settings->password, &password, err);
    struct login login = {.session = session, .user = user, .password = password};
    if (ok && settings->key)
        ok = by_key(&login, err);
    else if (ok)
        ok = password ? by_password(&login, err) : by_agent(&login, err);
    if (!ok)
        explain(&login, err);
    secret_forget(password);
    free(user);
    return ok;
}
