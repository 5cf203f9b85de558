#include "eoio/fs/fs.h"

#include "eoio/base/memory.h"
#include "eoio/fs/sftp.h"
#include "eoio/sftp/carrier.h"
#include "eoio/sftp/pool.h"

#include <stdlib.h>

struct fs *fs_new(const struct fs_settings *settings)
{
    if (!settings->remote)
        return fs_local_new();
    return fs_sftp_new(&settings->ssh, settings->ssh.pool ? pool_open : carrier_open);
}

void fs_free(struct fs *fs)
{
    if (fs)
        fs->calls->free(fs);
}

void fs_list_many(struct fs *fs, struct fs_listing *listings, size_t count)
{
    if (fs->calls->list_many && count > 1) {
        fs->calls->list_many(fs, listings, count);
        return;
    }
    for (struct fs_listing *item = listings; item < listings + count; item++)
        fs->calls->list(fs, item->folder, item->visit, item->context, &item->error);
}

void fs_expect_large(struct fs *fs, enum fs_direction direction, uint64_t size)
{
    if (fs->calls->expect_large)
        fs->calls->expect_large(fs, direction, size);
}

void fs_batch_add(struct fs_batch *batch, enum fs_verb verb, char *path, char *to)
{
    batch->requests = memory_grow(batch->requests, batch->count, sizeof *batch->requests);
    batch->requests[batch->count++] = (struct fs_request){.verb = verb, .path = path, .to = to};
}

void fs_batch_run(struct fs_batch *batch, struct fs *fs)
{
    if (batch->count)
        fs->calls->request(fs, batch->requests, batch->count);
}

bool fs_batch_ask(struct fs_batch *batch, struct fs *fs, struct error *err)
{
    fs_batch_run(batch, fs);
    for (size_t i = 0; i < batch->count; i++)
        if (batch->requests[i].error.kind == ERROR_UNREACHABLE)
            return error_copy(err, &batch->requests[i].error);
    return true;
}

void fs_batch_free(struct fs_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        free((char *)batch->requests[i].path);
        free((char *)batch->requests[i].to);
        error_clear(&batch->requests[i].error);
    }
    free(batch->requests);
    *batch = (struct fs_batch){0};
}

bool request_is_settled(const struct fs_request *request)
{
    return request->error.kind == ERROR_NONE || request->error.kind == ERROR_NOT_FOUND;
}
