#ifndef EOIO_OPERATE_CHECK_FOLDER_H
#define EOIO_OPERATE_CHECK_FOLDER_H

/* The parts of check_job() that look at folders. */

#include "eoio/operate/check.h"

/* Logs in, and says what the server supports. */
bool check_folder_reach(struct checker *checker, const char *part, struct fs *fs,
                        const struct fs_settings *folder);
/* Creates, renames and removes a dot file. */
void check_folder_rights(struct checker *checker, const char *part, struct fs *fs,
                         const struct fs_settings *folder, bool needs_rename);

/* Lists staging, and says how its names parse. `fresh` means that no lane has started. */
bool check_folder_names(struct checker *checker, struct fs *fs, bool fresh);

#endif
