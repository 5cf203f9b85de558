#ifndef EOIO_FS_SFTP_H
#define EOIO_FS_SFTP_H

/* A server's folders. Requests about paths all go down one stream, in order; only downloads and
 * uploads spread.
 *
 * OpenSSH takes only 2 MiB ahead on a channel, so a large file is spread over several. AES-GCM
 * takes far less of a processor than the other ciphers, but libssh2 lacks it before 1.11 and ssh
 * prefers another. So a folder that moves much logs in once more, through ssh and with that. */

#include "eoio/fs/fs.h"
#include "eoio/sftp/client.h"

enum {
    SFTP_RUN_STREAMS = 4,               /* For uploads of small files. */
    SFTP_SPREAD_SIZE = 8 * 1024 * 1024, /* A smaller file stays on one stream. */
};

/* Each connect() that needs a transport gets it from `open`. Borrows `settings`. */
struct fs *fs_sftp_new(const struct ssh_settings *settings, transport_opener *open);

/* Its parts, which do what fs_calls says. */
void fs_sftp_request(struct client *client, struct fs_request *requests, size_t count);
bool fs_sftp_list(struct client *client, const char *folder, fs_visitor *visit, void *context,
                  struct error *err);
void fs_sftp_list_many(struct client *client, struct fs_listing *listings, size_t count);
void fs_sftp_download(struct client *client, struct fs_download *downloads, size_t count);
void fs_sftp_upload(struct client *client, struct fs_upload *uploads, size_t count);

/* Whether the server is known to let several streams work on one file, at any offset. */
bool fs_sftp_can_spread(struct client *client);

struct fs_info fs_sftp_describe(const struct attributes *attributes);

#endif
