#ifndef EOIO_BASE_NEW_FILE_H
#define EOIO_BASE_NEW_FILE_H

/* A local file that gets its name only once it is whole and durable. Until then it lies beside that
 * under a dot name, which the next attempt takes over after a crash. */

#include "eoio/base/source.h"

#include <stdio.h>

struct new_file {
    char *path;
    char *draft;
    FILE *stream;
    struct sink sink;
};

/* ERROR_BUSY while another process writes one of this name. Close it either way, and do not move
 * it. */
bool new_file_open(struct new_file *file, const char *path, struct error *err);
/* Unless it may `replace` one, a file of its name is ERROR_EXISTS. */
bool new_file_publish(struct new_file *file, bool replace, struct error *err);
/* Removes it if it was not published. Takes {0}. */
void new_file_close(struct new_file *file);

/* Makes a file that is there, and its name, durable. */
bool new_file_sync(const char *path, struct error *err);

#endif
