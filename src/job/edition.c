#include "eoio/job/edition.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/content/snapshot.h"
#include "eoio/content/uri.h"
#include "eoio/job/form.h"
#include "eoio/job/job.h"
#include "eoio/target/database.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

static void add_file(struct texts *files, const char *path)
{
    for (size_t i = 0; i < files->count; i++)
        if (text_equal(files->items[i], path))
            return;
    if (path)
        texts_add(files, path);
}

static struct texts files_of(const struct settings *job, const struct snapshot *compiled)
{
    struct texts files = {0};
    char *rules = page_path(page_of(job->form, SECTION_RETRY), "rules");
    add_file(&files, rules);
    free(rules);
    add_file(&files, job->holidays_file);
    for (const struct settings *view = job; view; view = view->next)
        add_file(&files, view->target.database ? view->target.database->sql : NULL);
    for (size_t i = 0; i < compiled->count; i++) {
        char *path = uri_path(compiled->files[i].location);
        add_file(&files, path);
        free(path);
    }
    return files;
}

/* One that cannot be read counts as empty. */
static struct digest contents_of(const struct texts *files)
{
    struct digester *all = digester_new();
    for (size_t i = 0; i < files->count; i++) {
        struct buffer bytes = {0};
        struct error unread = {0};
        file_read(files->items[i], INT_MAX, &bytes, &unread);
        digester_add(all, &bytes.size, sizeof bytes.size);
        digester_add(all, bytes.data, bytes.size);
        error_clear(&unread);
        buffer_free(&bytes);
    }
    struct digest contents = digester_result(all);
    digester_free(all);
    return contents;
}

struct edition *edition_new(struct settings *job, struct error *err)
{
    struct snapshot compiled = {0};
    struct edition *edition = NULL;
    snapshot_use(&compiled);
    bool sound = job_verify(job, err);
    snapshot_use(NULL);
    if (sound && job_may_use_store(job, err)) {
        edition = memory_new(1, sizeof *edition);
        *edition = (struct edition){job, files_of(job, &compiled), .users = 1};
        edition->contents = contents_of(&edition->files);
    }
    snapshot_free(&compiled);
    return edition;
}

struct edition *edition_share(struct edition *edition)
{
    if (edition)
        edition->users++;
    return edition;
}

void edition_free(struct edition *edition)
{
    if (!edition || --edition->users)
        return;
    job_free(edition->job);
    texts_free(&edition->files);
    free(edition);
}

/* A key that the fingerprint leaves out still counts here. */
static bool says_all_of(const struct form *form, const struct form *other)
{
    for (const struct answer *at = other->answers; at < other->answers + other->count; at++) {
        bool said = !at->left_out;
        for (const struct answer *own = form->answers; own < form->answers + form->count; own++)
            said |= own->key == at->key && text_equal(own->value, at->value);
        if (!said)
            return false;
    }
    return true;
}

/* Relative paths start at the folder where the file really lies. */
bool edition_is_current(const struct edition *edition, const struct settings *job)
{
    const struct settings *former = edition->job;
    if (!digest_equal(&former->fingerprint, &job->fingerprint) ||
        !text_equal(former->file, job->file) || !says_all_of(former->form, job->form) ||
        !says_all_of(job->form, former->form))
        return false;
    struct digest contents = contents_of(&edition->files);
    return digest_equal(&contents, &edition->contents);
}

/* These refuse leases for reasons of their own. */
static bool is_on_network(int file)
{
    struct statfs disk;
    return fstatfs(file, &disk) != 0 || disk.f_type == NFS_SUPER_MAGIC ||
           disk.f_type == CIFS_SUPER_MAGIC || disk.f_type == SMB2_SUPER_MAGIC;
}

/* The kernel refuses a read lease on such a file, but answers only its owner. Whoever opens it in
 * the instant of the lease causes a signal, so that is made one which does nothing. */
static bool is_open_for_writing(const char *path)
{
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return false;
    bool written = fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_RDLCK) != 0 &&
                   errno == EAGAIN && !is_on_network(file);
    fcntl(file, F_SETLEASE, F_UNLCK);
    close(file);
    return written;
}

static bool breaks_off(const char *start, const char *former)
{
    size_t size = strlen(start);
    return size && text_starts(former, start) && !strchr("\r\n", former[size]) &&
           !strchr("\r\n", start[size - 1]);
}

bool edition_check_saved(const struct edition *former, const struct settings *job,
                         struct error *err)
{
    if (is_open_for_writing(job->path))
        return error_set(err, ERROR_USAGE,
                         "%s is still open for writing; reload again once it is saved", job->path);
    return !former || !breaks_off(job->form->text, former->job->form->text) ||
           error_set(err, ERROR_USAGE,
                     "%s breaks off within a line, as if it were half saved. If it is whole, end "
                     "it with a line break",
                     job->path);
}
