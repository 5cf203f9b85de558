#include "eoio/store/payload_files.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/store/home.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* Files are synced before they are closed, or a failure of the disk could go unheard. */
    MOST_OPEN = 16,
    PIECE = 256 * 1024,
};

struct open_file {
    int64_t id;
    struct file_output output;
};

struct payload_files {
    const char *home;
    struct open_file open[MOST_OPEN];
    size_t count;
    bool created;
};

static char *folder_in(const char *home)
{
    return file_join(home, "payloads");
}

static char *path_of(const char *home, int64_t id)
{
    return text_format("%s/payloads/%" PRId64, home, id);
}

/* Frees `path`. */
static bool fail(struct error *err, const char *verb, char *path)
{
    error_set(err, ERROR_STORE, "cannot %s %s: %s", verb, path, strerror(errno));
    free(path);
    return false;
}

struct payload_files *payload_files_new(const char *home)
{
    struct payload_files *files = memory_new(1, sizeof *files);
    files->home = home;
    return files;
}

static void close_all(struct payload_files *files)
{
    while (files->count)
        close(files->open[--files->count].output.descriptor);
}

static bool sync_open(struct payload_files *files, struct error *err)
{
    bool ok = true;
    for (const struct open_file *file = files->open; ok && file < files->open + files->count;
         file++)
        ok = fsync(file->output.descriptor) == 0 ||
             fail(err, "sync", path_of(files->home, file->id));
    close_all(files);
    return ok;
}

/* An older payloads.db that was put back gives out ids whose files may still lie there. */
static int create(struct payload_files *files, const char *path)
{
    char *folder = folder_in(files->home);
    bool there = mkdir(folder, 0700) == 0 || errno == EEXIST;
    free(folder);
    files->created = true;
    return there ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
}

static struct file_output *output_of(struct payload_files *files, int64_t id, bool first,
                                     struct error *err)
{
    for (struct open_file *file = files->open; file < files->open + files->count; file++)
        if (file->id == id)
            return &file->output;
    if (files->count == MOST_OPEN && !sync_open(files, err))
        return NULL;
    char *path = path_of(files->home, id);
    int descriptor = first ? create(files, path) : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (descriptor < 0) {
        fail(err, "write", path);
        return NULL;
    }
    free(path);
    files->open[files->count] = (struct open_file){id, {.descriptor = descriptor}};
    return &files->open[files->count++].output;
}

bool payload_files_add(struct payload_files *files, int64_t id, uint64_t offset, const void *bytes,
                       size_t size, struct error *err)
{
    struct file_output *output = output_of(files, id, offset == PAYLOAD_HEAD, err);
    if (!output || file_write_through(output, bytes, size, err))
        return output != NULL;
    char *path = path_of(files->home, id);
    error_wrap(err, "%s", path);
    err->kind = ERROR_STORE;
    free(path);
    return false;
}

bool payload_files_sync(struct payload_files *files, struct error *err)
{
    char *folder = folder_in(files->home);
    bool ok = sync_open(files, err) &&
              (!files->created || (home_sync(folder, err) && home_sync(files->home, err)));
    files->created = false;
    free(folder);
    return ok;
}

void payload_files_free(struct payload_files *files)
{
    close_all(files);
    free(files);
}

/* Gives less than `size` only at the file's end, and -1 on failure. */
static ssize_t read_at(const char *home, int64_t id, int *descriptor, uint64_t offset, void *into,
                       size_t size)
{
    if (*descriptor < 0) {
        char *path = path_of(home, id);
        *descriptor = open(path, O_RDONLY | O_CLOEXEC);
        free(path);
    }
    if (*descriptor < 0)
        return errno == ENOENT ? 0 : -1;
    size_t done = 0;
    for (ssize_t got = 1; got && done < size; done += (size_t)got)
        if ((got = pread(*descriptor, (char *)into + done, size - done,
                         (off_t)(offset - PAYLOAD_HEAD + done))) < 0)
            return -1;
    return (ssize_t)done;
}

bool payload_file_read(const char *home, int64_t id, int *descriptor, uint64_t offset, void *into,
                       size_t size, struct error *err)
{
    ssize_t got = read_at(home, id, descriptor, offset, into, size);
    if (got < 0)
        return fail(err, "read", path_of(home, id));
    if ((size_t)got == size)
        return true;
    char *path = path_of(home, id);
    error_set(err, ERROR_INVALID, "the stored payload is damaged: a part is missing from %s", path);
    free(path);
    return false;
}

bool payload_files_list(const char *home, int64_t **ids, size_t *count, struct error *err)
{
    *ids = NULL;
    *count = 0;
    char *folder = folder_in(home);
    DIR *names = opendir(folder);
    free(folder);
    if (!names)
        return errno == ENOENT || fail(err, "list", folder_in(home));
    for (const struct dirent *item; errno = 0, (item = readdir(names));) {
        char *end = NULL;
        int64_t id = strtoll(item->d_name, &end, 10);
        if (id <= 0 || *end)
            continue;
        *ids = memory_grow(*ids, *count, sizeof **ids);
        (*ids)[(*count)++] = id;
    }
    bool ok = !errno || fail(err, "list", folder_in(home));
    closedir(names);
    return ok;
}

bool payload_files_remove(const char *home, const int64_t *ids, size_t count, struct error *err)
{
    char *folder = folder_in(home);
    bool any = access(folder, F_OK) == 0;
    free(folder);
    for (size_t i = 0; any && i < count; i++) {
        char *path = path_of(home, ids[i]);
        if (unlink(path) != 0 && errno != ENOENT)
            return fail(err, "remove", path);
        free(path);
    }
    return true;
}

static bool copy(const char *home, int64_t id, struct payload_files *to, struct error *err)
{
    char *piece = memory_new(PIECE, 1);
    int descriptor = -1;
    bool ok = true;
    ssize_t got = PIECE;
    for (uint64_t offset = PAYLOAD_HEAD; ok && got == PIECE; offset += PIECE) {
        got = read_at(home, id, &descriptor, offset, piece, PIECE);
        ok = got < 0 ? fail(err, "read", path_of(home, id))
                     : payload_files_add(to, id, offset, piece, (size_t)got, err);
    }
    if (descriptor >= 0)
        close(descriptor);
    free(piece);
    return ok;
}

bool payload_files_copy(const char *home, const char *to, struct error *err)
{
    int64_t *ids = NULL;
    size_t count = 0;
    struct payload_files *copies = payload_files_new(to);
    bool ok = payload_files_list(home, &ids, &count, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = copy(home, ids[i], copies, err);
    ok = ok && payload_files_sync(copies, err);
    payload_files_free(copies);
    free(ids);
    return ok;
}
