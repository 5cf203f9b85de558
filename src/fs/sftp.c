#include "eoio/fs/sftp.h"

#include "eoio/base/memory.h"

#include <stdlib.h>

/* A server process syncs one file at a time and takes only so many bytes ahead, so uploads are
 * faster over several. Starting those costs nine round trips, which this much work repays. */
enum {
    WIDEN_AT_FILES = 128,
    WIDEN_AT_BYTES = 32 * 1024 * 1024,
};

struct sftp_fs {
    struct fs fs;
    const struct ssh_settings *settings;
    transport_opener *open;
    struct client *client;
    bool narrow; /* This server hangs up when asked for a second stream. */
    /* Of this connection. */
    bool widened;
    size_t files;
    uint64_t bytes;
};

static struct client *client_of(const struct fs *fs)
{
    return ((const struct sftp_fs *)fs)->client;
}

static bool sftp_connect(struct fs *fs, struct error *err)
{
    struct sftp_fs *self = (struct sftp_fs *)fs;
    if (client_alive(self->client))
        return true;
    self->widened = false;
    self->files = 0;
    self->bytes = 0;
    error_clear(err);
    struct transport *transport = self->open(self->settings, err);
    return transport && client_start(self->client, transport, err);
}

static unsigned sftp_features(const struct fs *fs)
{
    const struct offer *offer = client_offer(client_of(fs));
    /* Gateways to object stores offer posix-rename too, and then copy and delete. */
    bool atomic = offer->openssh && offer->posix_rename;
    return (atomic ? FS_ATOMIC_RENAME : 0U) | (offer->fsync ? FS_FSYNC : 0U);
}

static bool sftp_list(struct fs *fs, const char *folder, fs_visitor *visit, void *context,
                      struct error *err)
{
    return fs_sftp_list(client_of(fs), folder, visit, context, err);
}

static void sftp_list_many(struct fs *fs, struct fs_listing *listings, size_t count)
{
    fs_sftp_list_many(client_of(fs), listings, count);
}

static void sftp_request(struct fs *fs, struct fs_request *requests, size_t count)
{
    fs_sftp_request(client_of(fs), requests, count);
}

static void sftp_download(struct fs *fs, struct fs_download *downloads, size_t count)
{
    fs_sftp_download(client_of(fs), downloads, count);
}

static void widen(struct sftp_fs *self)
{
    self->widened = true;
    if (client_widen(self->client))
        return;
    /* Nothing was in flight, so a new connection can stand in for the one that our asking cost. */
    self->narrow = true;
    struct error ignored = {0};
    sftp_connect(&self->fs, &ignored);
    error_clear(&ignored);
}

static void sftp_upload(struct fs *fs, struct fs_upload *uploads, size_t count)
{
    struct sftp_fs *self = (struct sftp_fs *)fs;
    for (size_t i = 0; count > 1 && i < count; i++) {
        self->files++;
        self->bytes += uploads[i].source->size;
    }
    if (!self->widened && !self->narrow &&
        (self->files >= WIDEN_AT_FILES || self->bytes >= WIDEN_AT_BYTES))
        widen(self);
    fs_sftp_upload(self->client, uploads, count);
}

static bool sftp_sync(struct fs *fs, const char *folder, struct error *err)
{
    (void)fs, (void)folder, (void)err;
    return true;
}

static struct fs *sftp_another(struct fs *fs)
{
    const struct sftp_fs *self = (const struct sftp_fs *)fs;
    return fs_sftp_new(self->settings, self->open);
}

static void sftp_free(struct fs *fs)
{
    client_free(client_of(fs));
    free(fs);
}

static const struct fs_calls calls = {
    .connect = sftp_connect,
    .features = sftp_features,
    .list = sftp_list,
    .list_many = sftp_list_many,
    .request = sftp_request,
    .download = sftp_download,
    .upload = sftp_upload,
    .sync = sftp_sync,
    .another = sftp_another,
    .free = sftp_free,
};

struct fs *fs_sftp_new(const struct ssh_settings *settings, transport_opener *open)
{
    struct sftp_fs *self = memory_new(1, sizeof *self);
    *self = (struct sftp_fs){.fs.calls = &calls,
                             .settings = settings,
                             .open = open,
                             .client = client_new(settings->timeout)};
    return &self->fs;
}
