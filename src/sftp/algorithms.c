#include "eoio/sftp/algorithms.h"

#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"

/* Nothing here rests on SHA-1, MD5, CBC, RC4, DSA or a group of fewer than 2048 bits. */
static const char *const exchanges[] = {
    "curve25519-sha256",
    "curve25519-sha256@libssh.org",
    "ecdh-sha2-nistp256",
    "ecdh-sha2-nistp384",
    "ecdh-sha2-nistp521",
    "diffie-hellman-group16-sha512",
    "diffie-hellman-group14-sha256",
    "diffie-hellman-group18-sha512",
    "diffie-hellman-group-exchange-sha256",
    /* Not exchanges but signals: for SHA-2 with RSA keys, and against prefix truncation. */
    "ext-info-c",
    "kex-strict-c-v00@openssh.com",
};

static const char *const ciphers[] = {
    "aes128-gcm@openssh.com",
    "aes256-gcm@openssh.com",
    "aes128-ctr",
    "aes256-ctr",
    "aes192-ctr",
    "chacha20-poly1305@openssh.com",
};

static const char *const macs[] = {
    "hmac-sha2-256-etm@openssh.com",
    "hmac-sha2-256",
    "hmac-sha2-512-etm@openssh.com",
    "hmac-sha2-512",
};

static const char *const signatures[] = {
    "ssh-ed25519",         "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521", "rsa-sha2-512",        "rsa-sha2-256",
};

static bool prefer(LIBSSH2_SESSION *ssh, int method, const char *const *names, size_t count)
{
    const char **supported = NULL;
    int supported_count = libssh2_session_supported_algs(ssh, method, &supported);
    struct buffer list = {0};
    for (size_t i = 0; i < count; i++)
        for (int j = 0; j < supported_count; j++)
            if (text_equal(names[i], supported[j]))
                buffer_format(&list, "%s%s", list.size ? "," : "", names[i]);
    bool ok = list.data && libssh2_session_method_pref(ssh, method, list.data) == 0;
    buffer_free(&list);
    if (supported_count > 0)
        libssh2_free(ssh, supported);
    return ok;
}

static bool is_on_record(const struct known_hosts *known, const char *signature)
{
    return known_hosts_has_type(known, text_starts(signature, "rsa-") ? "ssh-rsa" : signature);
}

static bool prefer_recorded(LIBSSH2_SESSION *ssh, const struct known_hosts *known)
{
    const char *names[COUNT_OF(signatures)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (is_on_record(known, signatures[i]))
            names[count++] = signatures[i];
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (!is_on_record(known, signatures[i]))
            names[count++] = signatures[i];
    return prefer(ssh, LIBSSH2_METHOD_HOSTKEY, names, count);
}

bool algorithms_choose(LIBSSH2_SESSION *ssh, const struct known_hosts *known)
{
    return prefer(ssh, LIBSSH2_METHOD_KEX, exchanges, COUNT_OF(exchanges)) &&
           prefer_recorded(ssh, known) &&
           prefer(ssh, LIBSSH2_METHOD_CRYPT_CS, ciphers, COUNT_OF(ciphers)) &&
           prefer(ssh, LIBSSH2_METHOD_CRYPT_SC, ciphers, COUNT_OF(ciphers)) &&
           prefer(ssh, LIBSSH2_METHOD_MAC_CS, macs, COUNT_OF(macs)) &&
           prefer(ssh, LIBSSH2_METHOD_MAC_SC, macs, COUNT_OF(macs));
}
