#ifndef EOIO_BASE_FILE_H
#define EOIO_BASE_FILE_H

/* Local files and paths. */

#include "eoio/base/buffer.h"
#include "eoio/base/error.h"

#include <stdint.h>

/* Appends the file to `into`. One larger than `limit` bytes is ERROR_INVALID. */
bool file_read(const char *path, size_t limit, struct buffer *into, struct error *err);

/* A small file that a person saved: without its byte-order mark, and refused if it holds a NUL. */
char *file_read_text(const char *path, struct error *err);

/* A file that is going to be synced. Start with its descriptor. */
struct file_output {
    int descriptor;
    size_t unstarted;
};

/* A sink's call for such an `output`. It starts the disk on the bytes as they come, which leaves
 * the sync little to wait for. */
bool file_write_through(void *output, const void *bytes, size_t size, struct error *err);
/* For each piece of a file that is read or written in order, and for the last time. A large one
 * then goes through the same few pages of the system's cache, and pushes nothing else out of it. */
void file_pass(int descriptor, uint64_t offset, size_t size);

/* FOLDER/NAME, or NAME if that is absolute. */
char *file_join(const char *folder, const char *name);

/* Follows links. */
bool file_is_folder(const char *path);

#endif
