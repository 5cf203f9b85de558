#include "eoio/base/file.h"

#include "eoio/base/memory.h"
#include "eoio/base/source.h"
#include "eoio/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
    PIECE = 64 * 1024,
    DISK_PIECE = 4 * 1024 * 1024,
    /* At a file's start, and behind the place in hand, where the disk may not have them yet. */
    KEPT = 4 * DISK_PIECE,
    TEXT_LIMIT = 1024 * 1024,
};

bool file_read(const char *path, size_t limit, struct buffer *into, struct error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_system(err, errno, "cannot read %s", path);
    size_t start = into->size;
    size_t got = PIECE;
    while (got == PIECE && into->size - start <= limit) {
        got = fread(buffer_extend(into, PIECE), 1, PIECE, file);
        buffer_cut(into, into->size - PIECE + got);
    }
    bool ok = true;
    if (ferror(file))
        ok = error_system(err, errno, "cannot read %s", path);
    else if (into->size - start > limit)
        ok = error_set(err, ERROR_INVALID, "%s is larger than %zu bytes", path, limit);
    fclose(file);
    return ok;
}

char *file_read_text(const char *path, struct error *err)
{
    struct buffer bytes = {0};
    char *text = NULL;
    if (file_read(path, TEXT_LIMIT, &bytes, err)) {
        if (strlen(bytes.data) != bytes.size)
            error_set(err, ERROR_INVALID, "%s is UTF-16 or not text; save it as UTF-8", path);
        else
            text = text_copy(bytes.data + (text_starts(bytes.data, "\xef\xbb\xbf") ? 3 : 0));
        explicit_bzero(bytes.data, bytes.size);
    }
    buffer_free(&bytes);
    return text;
}

bool file_write_through(void *output, const void *bytes, size_t size, struct error *err)
{
    struct file_output *file = output;
    struct sink plain = sink_to_descriptor(&file->descriptor);
    if (!plain.write(plain.context, bytes, size, err))
        return false;
    file->unstarted += size;
    if (file->unstarted >= DISK_PIECE) {
        sync_file_range(file->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
        file->unstarted = 0;
    }
    return true;
}

void file_pass(int descriptor, uint64_t offset, size_t size)
{
    uint64_t end = (offset + size) / DISK_PIECE * DISK_PIECE;
    if (end > offset && end > 2 * (uint64_t)KEPT)
        posix_fadvise(descriptor, KEPT, (off_t)(end - 2 * (uint64_t)KEPT), POSIX_FADV_DONTNEED);
}

char *file_join(const char *folder, const char *name)
{
    if (name[0] == '/')
        return text_copy(name);
    char *path = memory_new(strlen(folder) + strlen(name) + sizeof "/", 1);
    stpcpy(stpcpy(stpcpy(path, folder), text_ends(folder, "/") ? "" : "/"), name);
    return path;
}

bool file_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}
