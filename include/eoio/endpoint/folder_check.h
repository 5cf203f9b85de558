#ifndef EOIO_ENDPOINT_FOLDER_CHECK_H
#define EOIO_ENDPOINT_FOLDER_CHECK_H

#include "eoio/base/text.h"
#include "eoio/endpoint/fs.h"

/* What follows if a folder forbids renames. */
enum renaming {
    RENAMING_NEEDED,
    RENAMING_OR_DIRECT, /* A target can be told to do without. */
    RENAMING_OPTIONAL,  /* Staging does without by itself. */
};

/* Logs in, then creates a dot file in `temporary`, renames it into `folder` under another dot name
 * and removes it. A NULL `temporary` means that the job never renames. */
bool folder_check(struct fs *fs, const char *folder, const char *temporary, enum renaming renaming,
                  struct texts *notes, struct error *err);

#endif
