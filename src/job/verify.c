#include "eoio/job/contents.h"
#include "eoio/job/job.h"
#include "eoio/target/database.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void verify_file(struct page page, const char *key, const char *path)
{
    struct stat info;
    struct error err = {0};
    if (path && (stat(path, &info) != 0 || eaccess(path, R_OK) != 0))
        error_system(&err, errno, "cannot read %s", path);
    else if (path && S_ISDIR(info.st_mode))
        error_set(&err, ERROR_USAGE, "%s is a folder", path);
    page_blame(page, key, &err);
}

static void verify_secret(struct page page, const char *stem, const struct secret *secret)
{
    char *value = NULL;
    struct error err = {0};
    char *key = text_format("%s_%s", stem, secret->file ? "file" : "env");
    if (secret_read(secret, &value, &err))
        secret_forget(value);
    page_blame(page, key, &err);
    free(key);
}

static void verify_folder(struct page page, const struct fs_settings *folder)
{
    verify_file(page, "key", folder->ssh.key);
    verify_secret(page, "passphrase", &folder->ssh.passphrase);
    verify_secret(page, "password", &folder->ssh.password);
}

static void verify_access(struct page page, const struct http_access *access)
{
    verify_secret(page, "password", &access->password);
    verify_secret(page, "token", &access->token);
    verify_secret(page, "client_secret", &access->client_secret);
    verify_file(page, "client_cert", access->client_cert);
    verify_file(page, "client_key", access->client_key);
    verify_file(page, "ca_file", access->ca_file);
}

static void verify_database(struct page page, const struct database_settings *database)
{
    verify_secret(page, "password", &database->password);
    struct error err = {0};
    verify_file(page, "sql", database->sql);
    database_verify(database, &err);
    page_blame(page, "sql", &err);
}

static void verify_target(struct page page, const struct settings *view)
{
    verify_folder(page, &view->target.folder);
    verify_access(page, &view->target.http.access);
    if (view->target.database)
        verify_database(page, view->target.database);
    if (view->content.transform)
        contents_try(contents_source(page, "transform"), "transform",
                     (struct content_settings){.transform = view->content.transform});
}

static void verify_key(struct page page, const char *name, enum packing_key key,
                       const struct settings *job)
{
    struct error err = {0};
    if (page_find(page, name))
        packing_verify_key(settings_keyed_packing(job), key, &err);
    page_blame(page, name, &err);
}

static void verify_contents(struct form *form, const struct settings *job)
{
    struct page content = page_of(form, SECTION_CONTENT);
    struct page pgp = page_of(form, SECTION_PGP);
    contents_try(content, "schema", (struct content_settings){.schema = job->content.schema});
    contents_try(content, "check", (struct content_settings){.check = job->content.check});
    if (job->packing.passphrase_file && !strstr(job->packing.passphrase_file, "{lane}"))
        verify_secret(pgp, "passphrase", &job->pgp_passphrase);
    verify_key(pgp, "secret_key", PACKING_SECRET_KEY, job);
    verify_key(pgp, "sender_key", PACKING_SENDER_KEY, job);
    verify_key(pgp, "recipient_key", PACKING_RECIPIENT_KEY, job);
}

bool job_verify(const struct settings *job, struct error *err)
{
    /* A copy, for an error of its own. */
    struct form form = *job->form;
    verify_secret(page_of(&form, SECTION_JOB), "password", &job->state_password);
    verify_folder(page_of(&form, SECTION_STAGING), &job->staging.folder);
    struct page target = page_of(&form, SECTION_TARGET);
    const struct settings *view = job;
    do
        verify_target(target, view);
    while ((view = view->next) && page_turn(&target));
    verify_folder(page_of(&form, SECTION_ACK), &job->ack);
    verify_folder(page_of(&form, SECTION_DEAD), &job->dead_copy);
    verify_access(page_of(&form, SECTION_ALERT), &job->alert.webhook);
    verify_secret(page_of(&form, SECTION_ALERT), "smtp_password", &job->alert.smtp_password);
    verify_contents(&form, job);
    bool ok = !form.error.kind || error_copy(err, &form.error);
    error_clear(&form.error);
    return ok;
}
