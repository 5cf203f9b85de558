#ifndef EOIO_ENDPOINT_FOLDER_CHECK_H
#define EOIO_ENDPOINT_FOLDER_CHECK_H

#include "eoio/base/text.h"
#include "eoio/endpoint/fs.h"

/* Logs in, then creates a dot file in `temporary`, renames it into `folder` under another dot name
 * and removes it. A NULL `temporary` means that the job never renames. */
bool folder_check(struct fs *fs, const char *folder, const char *temporary, struct texts *notes,
                  struct error *err);

#endif
