#include "eoio/job/endpoints.h"

#include "eoio/base/memory.h"
#include "eoio/core/marker.h"
#include "eoio/core/schedule.h"
#include "eoio/job/databases.h"
#include "eoio/job/location.h"
#include "eoio/job/value.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    PARALLEL_LIMIT = 256,
    CONNECTIONS_LIMIT = 1000,
};

void endpoints_read_folder(struct page page, const char *name, struct fs_settings *folder)
{
    const char *text = page_text(page, name);
    if (!text) {
        page_points_at(page, PLACE_NOWHERE);
        return;
    }
    struct error err = {0};
    location_folder(page.form->folder, text, folder, &err);
    page_blame(page, name, &err);
    page_points_at(page, folder->remote ? PLACE_SFTP : PLACE_LOCAL);
    folder->ssh.carrier = page_choice(page, "ssh", "auto|libssh2|openssh");
    folder->ssh.key = page_path(page, "key");
    folder->ssh.password = page_secret(page, "password");
    folder->ssh.passphrase = page_secret(page, "passphrase");
    folder->ssh.connections = (size_t)page_count(page, "connections", 1, CONNECTIONS_LIMIT);
    folder->ssh.known_hosts = page_path(page, "known_hosts");
    folder->ssh.timeout = page_duration(page, "timeout", 1);
}

static char *read_url(struct page page, const char *name, const char *scheme)
{
    const char *text = page_text(page, name);
    struct error err = {0};
    if (text)
        free(location_label(text, scheme, &err));
    page_blame(page, name, &err);
    return text_copy(text);
}

/* By RFC 9110. */
static bool is_token(const char *text)
{
    for (; *text; text++)
        if (!isalnum((unsigned char)*text) && !strchr("!#$%&'*+-.^_`|~", *text))
            return false;
    return true;
}

static void read_headers(struct page page, struct texts *headers)
{
    static const char *const ours[] = {"Idempotency-Key", "Content-Length", "Transfer-Encoding"};
    for (const struct answer *at = page_next(page, "header.", NULL); at;
         at = page_next(page, "header.", at)) {
        const char *name = at->name + strlen("header.");
        bool taken = strncasecmp(name, "EOIO-", strlen("EOIO-")) == 0;
        for (size_t i = 0; i < COUNT_OF(ours); i++)
            taken = taken || strcasecmp(name, ours[i]) == 0;
        if (taken)
            page_fail(page, at->name, "eoio sets this header itself");
        if (!is_token(name))
            page_fail(page, at->name, "is not a header's name");
    }
    page_family(page, "header.", headers);
}

static void read_access(struct page page, const char *name, struct http_access *access)
{
    access->url = read_url(page, name, "http");
    page_points_at(page, access->url ? PLACE_HTTP : PLACE_NOWHERE);
    read_headers(page, &access->headers);
    access->user = text_copy(page_text(page, "user"));
    access->password = page_secret(page, "password");
    if (secret_is_set(&access->password) && !access->user)
        page_fail(page, access->password.env ? "password_env" : "password_file",
                  "needs user as well");
    access->token = page_secret(page, "token");
    access->oauth_url = read_url(page, "oauth_url", "http");
    access->client_id = text_copy(page_text(page, "client_id"));
    access->client_secret = page_secret(page, "client_secret");
    access->scope = text_copy(page_text(page, "scope"));
    access->audience = text_copy(page_text(page, "audience"));
    access->resource = text_copy(page_text(page, "resource"));
    access->client_auth = page_choice(page, "client_auth", "basic|unencoded|form");
    access->client_cert = page_path(page, "client_cert");
    access->client_key = page_path(page, "client_key");
    access->ca_file = page_path(page, "ca_file");
    access->timeout = page_duration(page, "timeout", 1);
}

static char *read_method(struct page page)
{
    char *method = text_copy(page_text(page, "method"));
    for (char *at = method; at && *at; at++)
        *at = (char)toupper((unsigned char)*at);
    if (method && (!is_token(method) || text_equal(method, "GET") || text_equal(method, "HEAD")))
        page_fail(page, "method", "expected one that carries a body, such as POST or PUT");
    return method;
}

static void only_with(struct page page, const char *name, bool fits, const char *protocols)
{
    if (!fits && page_find(page, name))
        page_fail(page, name, "needs protocol = %s", protocols);
}

static void read_http(struct page page, struct target_settings *target)
{
    static const enum http_protocol protocols[] = {HTTP_PLAIN, HTTP_SOAP_11, HTTP_SOAP_12,
                                                   HTTP_ODATA};
    struct http_settings *http = &target->http;
    read_access(page, "url", &http->access);
    struct error err = {0};
    target->label = location_label(http->access.url, "http", &err);
    page_blame(page, "url", &err);

    http->protocol = protocols[page_choice(page, "protocol", "plain|soap1.1|soap1.2|odata")];
    bool soap = http->protocol == HTTP_SOAP_11 || http->protocol == HTTP_SOAP_12;
    only_with(page, "envelope", soap, "soap1.1 or soap1.2");
    only_with(page, "action", soap, "soap1.1 or soap1.2");
    only_with(page, "csrf_url", http->protocol == HTTP_ODATA, "odata");
    http->method = read_method(page);
    http->content_type = text_copy(page_text(page, "content_type"));
    http->envelope = page_choice(page, "envelope", "no|yes");
    http->action = text_copy(page_text(page, "action"));
    http->csrf_url = read_url(page, "csrf_url", "http");
    http->probe = read_url(page, "probe", "http");
    if (http->probe && !strstr(http->probe, "{key}"))
        page_fail(page, "probe", "needs {key}, or it would give one answer for every file");
}

/* A path on the target's side, or a URL of that same side. */
static char *read_temp_dir(struct page page, const struct fs_settings *folder)
{
    const char *text = page_text(page, "temp_dir");
    if (!text || !folder->path)
        return NULL;
    if (folder->remote && !strstr(text, "://"))
        return location_remote_path(text);
    struct fs_settings temp = {0};
    struct error err = {0};
    location_folder(page.form->folder, text, &temp, &err);
    char *path = temp.path;
    temp.path = text_copy(folder->path);
    if (path && !location_same(&temp, folder))
        page_fail(page, "temp_dir", "must be on the same server as the target folder");
    page_blame(page, "temp_dir", &err);
    endpoints_free_folder(&temp);
    return path;
}

char *endpoints_read_marker(struct page page, const char *name, const char *rule)
{
    struct error err = {0};
    bool sound = rule && marker_check(rule, &err);
    page_blame(page, name, &err);
    return sound ? text_copy(rule) : NULL;
}

static void read_target_folder(struct page page, struct target_settings *target)
{
    endpoints_read_folder(page, "url", &target->folder);
    target->label = text_copy(target->folder.url);
    target->temp_dir = read_temp_dir(page, &target->folder);
    if (!page_says_none(page, "marker"))
        target->marker = endpoints_read_marker(page, "marker", page_text(page, "marker"));
    unsigned publish = page_choice(page, "publish", "rename|direct|chain");
    target->direct = publish == 1;
    target->chain = publish == 2;
    if (page_find(page, "atomic"))
        target->atomic = page_choice(page, "atomic", "no|yes") ? ATOMIC_YES : ATOMIC_NO;
    target->write_only = page_choice(page, "write_only", "no|yes");
    if (target->direct && target->temp_dir)
        page_fail(page, "temp_dir", "has no meaning with publish = direct");
}

void endpoints_read_target(struct page page, const struct settings *job,
                           struct target_settings *target)
{
    target->name = text_copy(page_heading(page)->name);
    target->command = text_copy(page_text(page, "command"));
    bool database = page_find(page, "odbc");
    const char *url =
        target->command || database
            ? NULL
            : page_required(page, "url", "give a folder, an HTTP URL, command or odbc");
    target->parallel = (size_t)page_count(page, "parallel", 1, PARALLEL_LIMIT);
    if (target->command) {
        target->kind = TARGET_COMMAND;
        target->label = text_copy("command");
        page_points_at(page, PLACE_COMMAND);
    } else if (database) {
        target->kind = TARGET_DATABASE;
        databases_read_target(page, job, target);
    } else if (url && location_has_scheme(url, "http")) {
        target->kind = TARGET_HTTP;
        read_http(page, target);
    } else {
        target->kind = TARGET_FOLDER;
        read_target_folder(page, target);
    }
    target->idempotent = page_choice(page, "idempotent", "no|yes");
    target->directory = text_copy(page.form->folder);
    target->timeout = page_duration(page, "timeout", 1);
}

static void check_address(struct page page, const char *name, const char *address)
{
    if (!strchr(address, '@') || strpbrk(address, " \t<>,;\""))
        page_fail(page, name, "\"%s\" is not a plain address such as ops@example.com", address);
}

void endpoints_read_alert(struct page page, struct alert_settings *alert)
{
    alert->command = text_copy(page_text(page, "command"));
    alert->directory = text_copy(page.form->folder);
    read_access(page, "webhook", &alert->webhook);
    alert->smtp = read_url(page, "smtp", "smtp");
    alert->from = text_copy(page_text(page, "from"));
    if (alert->smtp) {
        check_address(page, "from", alert->from);
        value_list(page_text(page, "to"), &alert->to);
        if (!alert->to.count)
            page_fail(page, "to", "names no address");
    }
    for (size_t i = 0; i < alert->to.count; i++)
        check_address(page, "to", alert->to.items[i]);
    alert->smtp_user = text_copy(page_text(page, "smtp_user"));
    if (alert->smtp_user && !alert->smtp)
        page_fail(page, "smtp_user", "needs smtp as well");
    alert->smtp_password = page_secret(page, "smtp_password");
    alert->waiting = page_duration(page, "waiting", 0);
}

void endpoints_free_folder(struct fs_settings *folder)
{
    free(folder->url);
    free(folder->path);
    free(folder->ssh.host);
    free(folder->ssh.user);
    free(folder->ssh.key);
    secret_free(&folder->ssh.password);
    secret_free(&folder->ssh.passphrase);
    free(folder->ssh.known_hosts);
}

static void free_access(struct http_access *access)
{
    free(access->url);
    texts_free(&access->headers);
    free(access->user);
    secret_free(&access->password);
    secret_free(&access->token);
    free(access->oauth_url);
    free(access->client_id);
    secret_free(&access->client_secret);
    free(access->scope);
    free(access->audience);
    free(access->resource);
    free(access->client_cert);
    free(access->client_key);
    free(access->ca_file);
}

void endpoints_free_target(struct target_settings *target)
{
    free(target->name);
    free(target->label);
    schedule_free(target->hours);
    free(target->marker);
    endpoints_free_folder(&target->folder);
    free(target->temp_dir);
    free_access(&target->http.access);
    free(target->http.method);
    free(target->http.content_type);
    free(target->http.action);
    free(target->http.csrf_url);
    free(target->http.probe);
    databases_free_target(target->database);
    free(target->command);
    free(target->directory);
}

void endpoints_free_alert(struct alert_settings *alert)
{
    free(alert->command);
    free(alert->directory);
    free_access(&alert->webhook);
    free(alert->smtp);
    free(alert->from);
    texts_free(&alert->to);
    free(alert->smtp_user);
    secret_free(&alert->smtp_password);
}
