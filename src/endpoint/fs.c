#include "eoio/endpoint/fs.h"

#include "eoio/endpoint/fs_local.h"
#include "eoio/endpoint/fs_sftp.h"
#include "eoio/sftp/carrier.h"

struct fs *fs_new(const struct fs_settings *settings)
{
    return settings->remote ? fs_sftp_new(&settings->ssh, carrier_open) : fs_local_new();
}

void fs_free(struct fs *fs)
{
    if (fs)
        fs->calls->free(fs);
}
