#include "eoio/fs/fenced.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/base/watchdog.h"

#include <stdlib.h>
#include <string.h>

struct fenced {
    struct fs fs;
    struct fs *inner;
    struct fence *fence;
};

static struct fs *inner_of(const struct fs *fs)
{
    return ((const struct fenced *)fs)->inner;
}

static bool is_open(struct fs *fs, struct error *err)
{
    if (fence_holds(((struct fenced *)fs)->fence, err))
        return true;
    if (err)
        err->kind = ERROR_UNREACHABLE;
    return false;
}

static bool fenced_connect(struct fs *fs, struct error *err)
{
    return is_open(fs, err) && inner_of(fs)->calls->connect(inner_of(fs), err);
}

static unsigned fenced_features(const struct fs *fs)
{
    return inner_of(fs)->calls->features(inner_of(fs));
}

static bool fenced_list(struct fs *fs, const char *folder, fs_visitor *visit, void *context,
                        struct error *err)
{
    return is_open(fs, err) && inner_of(fs)->calls->list(inner_of(fs), folder, visit, context, err);
}

static void fenced_list_many(struct fs *fs, struct fs_listing *listings, size_t count)
{
    bool open = is_open(fs, NULL);
    if (open)
        fs_list_many(inner_of(fs), listings, count);
    for (size_t i = 0; !open && i < count; i++)
        is_open(fs, &listings[i].error);
}

/* eoio uses none of its own names twice. Any other may be a newer file's by the time of the
 * request. */
static bool removes_by_name(const struct fs_request *requests, size_t count)
{
    bool any = false;
    for (size_t i = 0; i < count; i++)
        any |= requests[i].verb == FS_REMOVE && !strstr(requests[i].path, "/.eoio-") &&
               !text_starts(requests[i].path, ".eoio-");
    return any;
}

static void fenced_request(struct fs *fs, struct fs_request *requests, size_t count)
{
    struct watchdog *watchdog =
        removes_by_name(requests, count) ? watchdog_start(((struct fenced *)fs)->fence) : NULL;
    bool open = is_open(fs, NULL);
    if (open)
        inner_of(fs)->calls->request(inner_of(fs), requests, count);
    watchdog_stop(watchdog);
    for (size_t i = 0; !open && i < count; i++)
        is_open(fs, &requests[i].error);
}

static void fenced_download(struct fs *fs, struct fs_download *downloads, size_t count)
{
    bool open = is_open(fs, NULL);
    if (open)
        inner_of(fs)->calls->download(inner_of(fs), downloads, count);
    for (size_t i = 0; !open && i < count; i++)
        is_open(fs, &downloads[i].error);
}

static bool is_temporary(const char *path)
{
    const char *slash = strrchr(path, '/');
    return text_starts(slash ? slash + 1 : path, ".eoio-") && text_ends(path, ".tmp");
}

/* Uploads that a freeze has outlasted may end after the successor has cleaned up. */
static void withdraw(struct fs *fs, struct fs_upload *uploads, size_t count)
{
    struct fs_batch batch = {0};
    for (struct fs_upload *upload = uploads; upload < uploads + count; upload++) {
        if (!upload->touched || !is_temporary(upload->path))
            continue;
        is_open(fs, &upload->error);
        fs_batch_add(&batch, FS_REMOVE, text_copy(upload->path), NULL);
    }
    fs_batch_run(&batch, inner_of(fs));
    fs_batch_free(&batch);
}

static void fenced_upload(struct fs *fs, struct fs_upload *uploads, size_t count)
{
    bool open = is_open(fs, NULL);
    if (open)
        inner_of(fs)->calls->upload(inner_of(fs), uploads, count);
    if (open && !is_open(fs, NULL))
        withdraw(fs, uploads, count);
    for (size_t i = 0; !open && i < count; i++)
        is_open(fs, &uploads[i].error);
}

/* It changes nothing, and lets what has been done be recorded. */
static bool fenced_sync(struct fs *fs, const char *folder, struct error *err)
{
    return inner_of(fs)->calls->sync(inner_of(fs), folder, err);
}

static struct fs *fenced_another(struct fs *fs)
{
    return fs_fenced(inner_of(fs)->calls->another(inner_of(fs)), ((struct fenced *)fs)->fence);
}

static void fenced_expect_large(struct fs *fs, enum fs_direction direction, uint64_t size)
{
    if (is_open(fs, NULL))
        fs_expect_large(inner_of(fs), direction, size);
}

static void fenced_free(struct fs *fs)
{
    fs_free(fs_unfenced(fs));
}

static const struct fs_calls calls = {
    .connect = fenced_connect,
    .features = fenced_features,
    .list = fenced_list,
    .list_many = fenced_list_many,
    .request = fenced_request,
    .download = fenced_download,
    .upload = fenced_upload,
    .sync = fenced_sync,
    .another = fenced_another,
    .free = fenced_free,
    .expect_large = fenced_expect_large,
};

struct fs *fs_fenced(struct fs *fs, struct fence *fence)
{
    struct fenced *fenced = memory_new(1, sizeof *fenced);
    *fenced = (struct fenced){{&calls}, fs, fence};
    return &fenced->fs;
}

struct fs *fs_unfenced(struct fs *fenced)
{
    struct fs *inner = inner_of(fenced);
    free(fenced);
    return inner;
}
