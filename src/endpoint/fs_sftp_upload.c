#include "eoio/base/memory.h"
#include "eoio/endpoint/fs_sftp.h"
#include "eoio/endpoint/fs_sftp_batch.h"

#include <stdlib.h>

static void write_next(struct batch *batch, struct transfer *transfer, const struct source *source)
{
    uint64_t left = source->size - transfer->offset;
    uint64_t most = client_offer(batch->client)->write_size;
    struct request request = batch_request(transfer, REQUEST_WRITE);
    request.offset = transfer->offset;
    request.size = (uint32_t)(left < most ? left : most);
    transfer->offset += request.size;
    client_send_data(batch->client, transfer->stream, &request, transfer, source, transfer->error);
}

/* The sync and the close follow the last write at once; each answer is checked all the same. */
static bool advance(struct batch *batch, struct transfer *transfer)
{
    const struct fs_upload *upload = transfer->item;
    bool sound = transfer->error->kind == ERROR_NONE;
    if (sound && transfer->offset < upload->source->size) {
        write_next(batch, transfer, upload->source);
        return true;
    }
    if (sound && client_offer(batch->client)->fsync) {
        struct request request = batch_request(transfer, REQUEST_FSYNC);
        client_send(batch->client, transfer->stream, &request, transfer);
    }
    batch_retire(batch, transfer);
    batch_close(batch, transfer);
    return true;
}

static void take(struct batch *batch, const struct answer *answer)
{
    if (answer->kind == REQUEST_FSYNC && answer->reply.status == STATUS_UNSUPPORTED)
        client_offer(batch->client)->fsync = false;
    else
        batch_check(answer->subject, answer);
}

void fs_sftp_upload(struct client *client, struct fs_upload *uploads, size_t count)
{
    struct transfer *transfers = memory_new(count, sizeof *transfers);
    for (size_t i = 0; i < count; i++)
        transfers[i] = (struct transfer){
            .path = uploads[i].path, .error = &uploads[i].error, .item = &uploads[i]};
    struct batch batch = {.client = client,
                          .opening = REQUEST_CREATE,
                          .streams = client_streams(client),
                          .advance = advance,
                          .take = take};
    batch_run(&batch, transfers, count);
    for (size_t i = 0; i < count; i++)
        uploads[i].touched = transfers[i].touched;
    free(transfers);
}
