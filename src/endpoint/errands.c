#include "eoio/endpoint/errands.h"

#include "eoio/base/memory.h"

#include <stdlib.h>

void errands_add(struct errands *batch, enum fs_verb verb, char *path, char *to)
{
    batch->requests = memory_grow(batch->requests, batch->count, sizeof *batch->requests);
    batch->requests[batch->count++] = (struct fs_request){.verb = verb, .path = path, .to = to};
}

void errands_run(struct errands *batch, struct fs *fs)
{
    if (batch->count)
        fs->calls->request(fs, batch->requests, batch->count);
}

void errands_free(struct errands *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        free((char *)batch->requests[i].path);
        free((char *)batch->requests[i].to);
        error_clear(&batch->requests[i].error);
    }
    free(batch->requests);
    *batch = (struct errands){0};
}

bool request_is_settled(const struct fs_request *request)
{
    return request->error.kind == ERROR_NONE || request->error.kind == ERROR_NOT_FOUND;
}
