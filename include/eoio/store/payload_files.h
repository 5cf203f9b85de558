#ifndef EOIO_STORE_PAYLOAD_FILES_H
#define EOIO_STORE_PAYLOAD_FILES_H

/* What an SQLite store has of a payload past its first PAYLOAD_HEAD bytes: a plain file in
 * `payloads` in the state folder, named by the id. It takes no lock and no commits to write, and
 * its space is free as soon as it is deleted. `home` is the state folder, and
 * failures are ERROR_STORE unless said otherwise. */

#include "eoio/base/error.h"

#include <stddef.h>
#include <stdint.h>

enum {
    PAYLOAD_HEAD = 1024 * 1024
};

/* Those that a writer has not synced yet. */
struct payload_files;

/* Does no I/O. Borrows `home`. */
struct payload_files *payload_files_new(const char *home);
/* A payload's pieces come in order, from the `offset` PAYLOAD_HEAD on. */
bool payload_files_add(struct payload_files *files, int64_t id, uint64_t offset, const void *bytes,
                       size_t size, struct error *err);
/* Makes all that was added durable. */
bool payload_files_sync(struct payload_files *files, struct error *err);
void payload_files_free(struct payload_files *files);

/* Fills all of `into`, or fails with ERROR_INVALID if the file lacks a part. `*descriptor` starts
 * as -1, and is the caller's to close. */
bool payload_file_read(const char *home, int64_t id, int *descriptor, uint64_t offset, void *into,
                       size_t size, struct error *err);

/* The caller frees *ids. */
bool payload_files_list(const char *home, int64_t **ids, size_t *count, struct error *err);
/* Passes over payloads that have none. Hold the lock on payloads.db, which backups rely on. */
bool payload_files_remove(const char *home, const int64_t *ids, size_t count, struct error *err);
/* All of them, durably, into the state folder `to`. */
bool payload_files_copy(const char *home, const char *to, struct error *err);

#endif
