#ifndef EOIO_ENDPOINT_ERRANDS_H
#define EOIO_ENDPOINT_ERRANDS_H

/* Gathers requests to a file system, and owns their paths. Start as {0}. */

#include "eoio/endpoint/fs.h"

struct errands {
    struct fs_request *requests;
    size_t count;
};

/* Takes over `path` and `to`. */
void errands_add(struct errands *batch, enum fs_verb verb, char *path, char *to);
void errands_run(struct errands *batch, struct fs *fs);
void errands_free(struct errands *batch);

/* Whether a request succeeded, or found that there is no such name. */
bool request_is_settled(const struct fs_request *request);

#endif
