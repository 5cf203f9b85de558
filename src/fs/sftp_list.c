#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/fs/sftp.h"
#include "eoio/fs/sftp_transfer.h"

#include <stdlib.h>
#include <string.h>

enum {
    NAME_LIMIT = 1024,
    NAMES_LIMIT = 5 * 1000 * 1000,
    BYTES_LIMIT = 512 * 1024 * 1024,
    JUNK_LIMIT = 10 * 1000, /* Unusable names and empty replies. */
    FIRST_AHEAD = 2,
    MOST_AHEAD = 64,
    VAGUE_BATCH = 1024,
};

/* The names that came without a type, a size or a time. */
struct vagues {
    struct vague {
        struct listing *listing;
        char *name;
        struct fs_info listed;
    } * items;
    size_t count;
};

/* A listing takes one request for every hundred names or so, and its length is not known. So it
 * asks ahead, and the more the longer it goes on. */
struct listing {
    struct client *client;
    const char *folder;
    fs_visitor *visit;
    void *context;
    struct error *err;
    struct vagues *vagues;
    size_t ahead;
    size_t unanswered; /* Among many. */
    bool ended;
    size_t names;
    size_t bytes;
    size_t junk;
};

static bool is_sound(const struct listing *listing)
{
    return listing->err->kind == ERROR_NONE;
}

/* Some servers list whole paths. */
static struct bytes without_folder(const struct listing *listing, struct bytes name)
{
    char *start = file_join(listing->folder, "");
    const char *leads[] = {start, "./"};
    for (size_t i = 0; i < COUNT_OF(leads); i++) {
        size_t size = strlen(leads[i]);
        if (name.size >= size && memcmp(name.data, leads[i], size) == 0)
            name = (struct bytes){name.data + size, name.size - size};
    }
    free(start);
    return name;
}

static void take_name(struct listing *listing, struct bytes raw,
                      const struct attributes *attributes)
{
    if (memchr(raw.data, '/', raw.size))
        raw = without_folder(listing, raw);
    struct fs_info info = fs_sftp_describe(attributes);
    bool dots = raw.size <= 2 && memcmp(raw.data, "..", raw.size) == 0;
    bool usable = !dots && raw.size <= NAME_LIMIT && !memchr(raw.data, '/', raw.size) &&
                  !memchr(raw.data, '\0', raw.size);
    listing->junk += !usable;
    if (dots || (!usable && (info.type == FS_FOLDER || raw.data[raw.size - 1] == '/')))
        return;
    listing->names++;
    listing->bytes += raw.size;
    char name[NAME_LIMIT + 1];
    size_t size = raw.size < NAME_LIMIT ? raw.size : NAME_LIMIT;
    *(char *)mempcpy(name, raw.data, size) = '\0';
    for (char *nul = name; (nul = memchr(nul, '\0', size - (size_t)(nul - name)));)
        *nul = '?';
    if (!usable)
        info.type = FS_MISNAMED;
    if (info.type != FS_FILE || (attributes->type && attributes->has_size && info.modified)) {
        listing->visit(listing->context, name, &info, listing->err);
        return;
    }
    struct vagues *vagues = listing->vagues;
    vagues->items = memory_grow(vagues->items, vagues->count, sizeof *vagues->items);
    vagues->items[vagues->count++] = (struct vague){listing, text_copy(name), info};
}

static void take_names(struct listing *listing, struct reply reply)
{
    listing->junk += reply.count == 0;
    struct bytes name;
    struct attributes attributes;
    while (is_sound(listing) && packet_next_name(&reply, &name, &attributes))
        take_name(listing, name, &attributes);
    bool endless =
        listing->names > NAMES_LIMIT || listing->bytes > BYTES_LIMIT || listing->junk > JUNK_LIMIT;
    if (endless && is_sound(listing))
        error_set(listing->err, ERROR_FAILED,
                  "SFTP: listing too long: %s has more than %d names, %d MiB of names, or %d "
                  "unusable ones",
                  listing->folder, NAMES_LIMIT, BYTES_LIMIT / (1024 * 1024), JUNK_LIMIT);
    if (listing->ahead < MOST_AHEAD)
        listing->ahead++;
}

static void take(struct listing *listing, const struct answer *answer)
{
    if (answer->reply.type == REPLY_NONE || !is_sound(listing))
        return;
    if (answer->kind == REQUEST_CLOSE) {
        if (answer->reply.status != STATUS_OK)
            packet_refusal(&answer->reply, answer->kind, listing->folder, listing->err);
        return;
    }
    /* The end may overtake the last names, and servers differ in what they say past it. */
    if (answer->reply.type == REPLY_NAMES)
        take_names(listing, answer->reply);
    else if (answer->reply.status == STATUS_EOF)
        listing->ended = true;
    else if (!listing->ended)
        packet_refusal(&answer->reply, answer->kind, listing->folder, listing->err);
}

/* OpenSSH answers in order, so no name follows its end, and the close need not wait for what was
 * asked past that. */
static bool may_close(const struct listing *listing)
{
    return client_unanswered(listing->client) == 0 ||
           (listing->ended && client_offer(listing->client)->openssh);
}

static bool read_names(struct listing *listing, const struct buffer *handle)
{
    struct client *client = listing->client;
    struct request request = {.kind = REQUEST_READDIR, .object = {handle->data, handle->size}};
    struct answer answer;
    for (;;) {
        while (!listing->ended && is_sound(listing) && client_unanswered(client) < listing->ahead)
            client_send(client, 0, &request, NULL);
        if (request.kind == REQUEST_READDIR && may_close(listing)) {
            request.kind = REQUEST_CLOSE;
            client_send(client, 0, &request, NULL);
        }
        if (client_unanswered(client) == 0)
            return is_sound(listing);
        if (!client_step(client, &answer))
            return is_sound(listing) && client_lost(client, listing->err);
        take(listing, &answer);
    }
}

/* Where the server will not say more, the listing's word stands. */
static void look_closer(struct client *client, const struct vague *vagues, size_t count)
{
    struct fs_request *requests = memory_new(count, sizeof *requests);
    for (size_t i = 0; i < count; i++)
        requests[i] = (struct fs_request){
            .verb = FS_STAT, .path = file_join(vagues[i].listing->folder, vagues[i].name)};
    fs_sftp_request(client, requests, count);
    for (size_t i = 0; i < count; i++) {
        struct listing *listing = vagues[i].listing;
        enum error_kind kind = requests[i].error.kind;
        if (is_sound(listing) && kind == ERROR_UNREACHABLE)
            error_copy(listing->err, &requests[i].error);
        else if (is_sound(listing))
            listing->visit(listing->context, vagues[i].name,
                           kind ? &vagues[i].listed : &requests[i].info, listing->err);
        error_clear(&requests[i].error);
        free((char *)requests[i].path);
    }
    free(requests);
}

static void visit_vagues(struct client *client, struct vagues *vagues)
{
    for (size_t at = 0; at < vagues->count;) {
        size_t count = vagues->count - at < VAGUE_BATCH ? vagues->count - at : VAGUE_BATCH;
        if (is_sound(vagues->items[at].listing))
            look_closer(client, vagues->items + at, count);
        else
            count = 1;
        for (; count; count--)
            free(vagues->items[at++].name);
    }
    free(vagues->items);
}

bool fs_sftp_list(struct client *client, const char *folder, fs_visitor *visit, void *context,
                  struct error *err)
{
    struct answer answer;
    if (!client_ask(client,
                    &(struct request){.kind = REQUEST_OPENDIR, .object = packet_text(folder)},
                    &answer))
        return client_lost(client, err);
    if (answer.reply.type != REPLY_HANDLE)
        return packet_refusal(&answer.reply, answer.kind, folder, err);

    error_clear(err);
    struct vagues vagues = {0};
    struct listing listing = {client, folder, visit, context, err, &vagues, .ahead = FIRST_AHEAD};
    struct buffer handle = {0};
    buffer_add(&handle, answer.reply.bytes.data, answer.reply.bytes.size);
    read_names(&listing, &handle);
    buffer_free(&handle);
    visit_vagues(client, &vagues);
    return is_sound(&listing);
}

/* Among many folders, each asks in rounds. So nothing is asked past the end of a short one, and it
 * is closed in the round trip after its names have come. */
static bool ask_for_names(struct batch *batch, struct transfer *transfer)
{
    struct listing *listing = transfer->item;
    struct request request = batch_request(transfer, 0, REQUEST_READDIR);
    do
        client_send(batch->client, 0, &request, transfer);
    while (++listing->unanswered < listing->ahead && client_has_room(batch->client, 0));
    batch_retire(batch, transfer);
    return true;
}

static void take_round(struct batch *batch, const struct answer *answer)
{
    struct transfer *transfer = answer->subject;
    struct listing *listing = transfer->item;
    take(listing, answer);
    if (--listing->unanswered)
        return;
    if (listing->ended || !is_sound(listing))
        batch_close(batch, transfer);
    else
        batch_resume(batch, transfer);
}

void fs_sftp_list_many(struct client *client, struct fs_listing *listings, size_t count)
{
    struct vagues vagues = {0};
    struct listing *all = memory_new(count, sizeof *all);
    struct transfer *transfers = memory_new(count, sizeof *transfers);
    for (size_t i = 0; i < count; i++) {
        struct fs_listing *item = &listings[i];
        all[i] = (struct listing){client,       item->folder, item->visit,         item->context,
                                  &item->error, &vagues,      .ahead = FIRST_AHEAD};
        transfers[i] = (struct transfer){item->folder, &item->error, .item = &all[i]};
    }
    struct batch batch = {
        .client = client, .opening = REQUEST_OPENDIR, .advance = ask_for_names, .take = take_round};
    batch_run(&batch, transfers, count);
    visit_vagues(client, &vagues);
    free(transfers);
    free(all);
}
