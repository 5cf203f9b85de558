#include "eoio/console/listener.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/base/secret.h"
#include "eoio/core/number.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Of HOST, HOST:PORT or [HOST]:PORT. *port is "" if there is none. */
static char *split_authority(const char *authority, const char **port)
{
    const char *bracket = authority[0] == '[' ? strchr(authority, ']') : NULL;
    const char *end = bracket ? bracket + 1 : authority + strcspn(authority, ":");
    *port = *end == ':' ? end + 1 : end;
    return bracket ? text_slice(authority + 1, (size_t)(bracket - authority) - 1)
                   : text_slice(authority, (size_t)(end - authority));
}

static void add_host(struct listener *listener, const char *authority)
{
    const char *port = NULL;
    char *host = split_authority(authority, &port);
    texts_add(&listener->hosts, host);
    free(host);
}

static void add_hosts(struct listener *listener, const char *list)
{
    char *copy = text_copy(list);
    char *rest = NULL;
    for (char *name = strtok_r(copy, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
        add_host(listener, name);
    free(copy);
}

static struct addrinfo *resolve(const char *authority, struct error *err)
{
    const char *port = NULL;
    char *host = split_authority(authority, &port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *address = NULL;
    struct number number = {0};
    if (!*host || !number_parse(port, strlen(port), &number) ||
        number_compare(number, number_of(UINT16_MAX)) > 0) {
        error_set(err, ERROR_USAGE, "cannot listen on \"%s\": write it as 127.0.0.1:8270",
                  authority);
    } else {
        int code = getaddrinfo(host, port, &hints, &address);
        if (code)
            error_set(err, ERROR_USAGE, "cannot listen on %s: %s", authority, gai_strerror(code));
    }
    free(host);
    return address;
}

static bool is_loopback(const struct addrinfo *address)
{
    const struct sockaddr_in *four = (const void *)address->ai_addr;
    const struct sockaddr_in6 *six = (const void *)address->ai_addr;
    if (address->ai_family == AF_INET)
        return ntohl(four->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&six->sin6_addr);
}

static bool load_tls(struct listener *listener, const struct console *console, struct error *err)
{
    listener->certificate = file_read_text(console->certificate, err);
    listener->key = listener->certificate ? file_read_text(console->key, err) : NULL;
    if (!listener->key) {
        err->kind = ERROR_USAGE;
        return false;
    }
    BIO *certificate = memory_must(BIO_new_mem_buf(listener->certificate, -1));
    BIO *key_text = memory_must(BIO_new_mem_buf(listener->key, -1));
    listener->parsed = PEM_read_bio_X509(certificate, NULL, NULL, NULL);
    /* An empty passphrase, so that an encrypted key fails and nothing prompts. */
    EVP_PKEY *key = PEM_read_bio_PrivateKey(key_text, NULL, NULL, (char[]){""});
    bool ok = listener->parsed && key && X509_check_private_key(listener->parsed, key) == 1;
    EVP_PKEY_free(key);
    BIO_free(key_text);
    BIO_free(certificate);
    return ok || error_set(err, ERROR_USAGE,
                           "%s and %s are not a certificate and its unencrypted key, in PEM",
                           console->certificate, console->key);
}

static bool check_tls(struct listener *listener, const struct console *console,
                      const struct addrinfo *address, struct error *err)
{
    if (console->certificate && console->key)
        return load_tls(listener, console, err);
    if (console->certificate || console->key)
        return error_set(err, ERROR_USAGE, "--cert and --key go together");
    return is_loopback(address) ||
           error_set(err, ERROR_USAGE,
                     "%s is not on loopback, so tokens and payloads would cross the network in "
                     "the clear: give --cert and --key",
                     console->listen);
}

static bool bind_socket(struct listener *listener, const char *authority, struct addrinfo *address,
                        struct error *err)
{
    int on = 1;
    char port[NI_MAXSERV];
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return error_system(err, errno, "cannot listen on %s", authority);
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, address->ai_addr, &address->ai_addrlen) != 0 ||
        getnameinfo(address->ai_addr, address->ai_addrlen, NULL, 0, port, sizeof port,
                    NI_NUMERICSERV) != 0) {
        error_system(err, errno, "cannot listen on %s", authority);
        close(fd);
        return false;
    }
    const char *colon = strrchr(authority, ':');
    listener->socket = fd;
    listener->url = text_format("%s://%.*s:%s/", listener->key ? "https" : "http",
                                (int)(colon - authority), authority, port);
    return true;
}

bool listener_open(struct listener *listener, const struct console *console, struct error *err)
{
    struct addrinfo *address = resolve(console->listen, err);
    if (!address)
        return false;
    add_hosts(listener, "localhost, 127.0.0.1, [::1]");
    add_host(listener, console->listen);
    if (console->hosts)
        add_hosts(listener, console->hosts);
    bool ok = check_tls(listener, console, address, err) &&
              bind_socket(listener, console->listen, address, err);
    freeaddrinfo(address);
    return ok;
}

void listener_free(struct listener *listener)
{
    free(listener->url);
    texts_free(&listener->hosts);
    free(listener->certificate);
    secret_forget(listener->key);
    X509_free(listener->parsed);
}

bool listener_answers_to(const struct listener *listener, const char *host)
{
    const char *port = NULL;
    char *name = split_authority(host, &port);
    bool known = listener->parsed && (X509_check_host(listener->parsed, name, 0, 0, NULL) == 1 ||
                                      X509_check_ip_asc(listener->parsed, name, 0) == 1);
    for (size_t i = 0; !known && i < listener->hosts.count; i++)
        known = strcasecmp(name, listener->hosts.items[i]) == 0;
    free(name);
    return known && !port[strspn(port, "0123456789")];
}
