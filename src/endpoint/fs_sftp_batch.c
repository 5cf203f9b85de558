#include "eoio/endpoint/fs_sftp_batch.h"

#include "eoio/base/world.h"

static void push(struct transfer_queue *queue, struct transfer *transfer)
{
    transfer->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = transfer;
    queue->last = transfer;
}

void batch_retire(struct batch *batch, struct transfer *transfer)
{
    batch->active[transfer->stream].first = transfer->next;
}

struct request batch_request(const struct transfer *transfer, enum request_kind kind)
{
    return (struct request){.kind = kind, .object = {transfer->handle.data, transfer->handle.size}};
}

void batch_close(struct batch *batch, struct transfer *transfer)
{
    struct request request = batch_request(transfer, REQUEST_CLOSE);
    client_send(batch->client, transfer->stream, &request, transfer);
    buffer_free(&transfer->handle);
}

void batch_check(struct transfer *transfer, const struct answer *answer)
{
    if (answer->reply.status != STATUS_OK && transfer->error->kind == ERROR_NONE)
        packet_refusal(&answer->reply, answer->kind, transfer->path, transfer->error);
}

static void open_more(struct batch *batch)
{
    while (batch->waiting.first && batch->held < batch->limit) {
        struct transfer *transfer = batch->waiting.first;
        transfer->stream = batch->turn % batch->streams;
        if (!client_has_room(batch->client, transfer->stream))
            return;
        batch->waiting.first = transfer->next;
        batch->turn++;
        batch->held++;
        transfer->touched = true;
        struct request request = {.kind = batch->opening, .object = packet_text(transfer->path)};
        client_send(batch->client, transfer->stream, &request, transfer);
    }
}

static void advance_all(struct batch *batch)
{
    for (size_t stream = 0; stream < batch->streams; stream++) {
        const struct transfer_queue *active = &batch->active[stream];
        while (active->first && client_has_room(batch->client, stream) &&
               batch->advance(batch, active->first))
            continue;
    }
}

static void finish(struct batch *batch, struct transfer *transfer)
{
    transfer->finished = true;
    batch->unfinished--;
}

static void take_handle(struct batch *batch, struct transfer *transfer, struct bytes handle)
{
    /* Opening it with fewer others has worked, so the lower limit is real. */
    if (transfer->put_off)
        client_offer(batch->client)->handles = batch->limit;
    buffer_add(&transfer->handle, handle.data, handle.size);
    batch->open++;
    push(&batch->active[transfer->stream], transfer);
}

/* No status means "too many handles", so a vague refusal counts only when no other file is open.
 * One that is put off twice lowers the limit again, which brings the trying to an end. */
static void take_refusal(struct batch *batch, struct transfer *transfer,
                         const struct answer *answer)
{
    batch->held--;
    batch_check(transfer, answer);
    transfer->touched = transfer->error->kind == ERROR_UNREACHABLE;
    if (transfer->error->kind != ERROR_FAILED || batch->open == 0) {
        finish(batch, transfer);
        return;
    }
    error_clear(transfer->error);
    if (batch->limit > batch->open)
        batch->limit = batch->open;
    transfer->put_off = true;
    push(&batch->waiting, transfer);
}

static void take(struct batch *batch, const struct answer *answer)
{
    if (answer->reply.type == REPLY_HANDLE) {
        take_handle(batch, answer->subject, answer->reply.bytes);
    } else if (answer->kind == batch->opening) {
        take_refusal(batch, answer->subject, answer);
    } else if (answer->kind == REQUEST_CLOSE) {
        batch_check(answer->subject, answer);
        batch->held--;
        batch->open--;
        finish(batch, answer->subject);
    } else {
        batch->take(batch, answer);
    }
}

void batch_run(struct batch *batch, struct transfer *transfers, size_t count)
{
    batch->limit = (size_t)client_offer(batch->client)->handles;
    batch->unfinished = count;
    batch->round_trip = -1;
    int64_t start = world_ticks();
    for (size_t i = 0; i < count; i++)
        push(&batch->waiting, &transfers[i]);
    while (batch->unfinished > 0 || client_unanswered(batch->client) > 0) {
        open_more(batch);
        advance_all(batch);
        struct answer answer;
        if (!client_step(batch->client, &answer))
            break;
        if (answer.reply.type == REPLY_NONE)
            continue;
        if (batch->round_trip < 0)
            batch->round_trip = world_ticks() - start;
        take(batch, &answer);
    }
    for (size_t i = 0; i < count; i++) {
        if (!transfers[i].finished && transfers[i].error->kind == ERROR_NONE)
            client_lost(batch->client, transfers[i].error);
        buffer_free(&transfers[i].handle);
    }
}
