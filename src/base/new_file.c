#include "eoio/base/new_file.h"

#include "eoio/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_bytes(void *context, const void *bytes, size_t size, struct error *err)
{
    const struct new_file *file = context;
    return fwrite(bytes, 1, size, file->stream) == size ||
           error_system(err, errno, "cannot write %s", file->path);
}

/* Whoever had the lock before may have published it, by a rename or by a link. */
static bool is_draft(int descriptor, const char *draft)
{
    struct stat opened;
    struct stat named;
    if (fstat(descriptor, &opened) != 0 || lstat(draft, &named) != 0 ||
        opened.st_ino != named.st_ino)
        return false;
    if (opened.st_nlink > 1)
        unlink(draft);
    return opened.st_nlink == 1;
}

bool new_file_open(struct new_file *file, const char *path, struct error *err)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    *file = (struct new_file){text_copy(path),
                              text_format("%.*s.%s.part", (int)(name - path), path, name),
                              .sink = {write_bytes, file}};
    if (!*name || text_equal(path, "-"))
        return error_set(err, ERROR_USAGE, "'%s' is not the name of a file", path);
    int descriptor = open(file->draft, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return error_system(err, errno, "cannot create %s", path);
    if ((flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        !is_draft(descriptor, file->draft))
        error_set(err, ERROR_BUSY, "another process was writing %s; try again", path);
    else if (ftruncate(descriptor, 0) != 0 || !(file->stream = fdopen(descriptor, "wb")))
        error_system(err, errno, "cannot create %s", path);
    if (!file->stream)
        close(descriptor);
    return file->stream;
}

static bool sync_path(const char *path, struct error *err)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = (descriptor >= 0 && fsync(descriptor) == 0) ||
              error_system(err, errno, "cannot sync %s", path);
    if (descriptor >= 0)
        close(descriptor);
    return ok;
}

bool new_file_sync(const char *path, struct error *err)
{
    char *folder = text_copy(path);
    bool ok = sync_path(path, err) && sync_path(dirname(folder), err);
    free(folder);
    return ok;
}

/* NFS has no such rename. */
static bool move_to_free_name(const char *from, const char *to)
{
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0 ||
           (errno == EINVAL && link(from, to) == 0 && unlink(from) == 0);
}

bool new_file_publish(struct new_file *file, bool replace, struct error *err)
{
    if (fflush(file->stream) != 0 || fsync(fileno(file->stream)) != 0)
        return error_system(err, errno, "cannot write %s", file->path);
    if (replace ? rename(file->draft, file->path) != 0
                : !move_to_free_name(file->draft, file->path))
        return error_system(err, errno, "cannot create %s", file->path);
    text_replace(&file->draft, NULL);
    return new_file_sync(file->path, err);
}

void new_file_close(struct new_file *file)
{
    if (file->stream && file->draft)
        unlink(file->draft);
    if (file->stream)
        fclose(file->stream);
    free(file->draft);
    free(file->path);
    *file = (struct new_file){0};
}
