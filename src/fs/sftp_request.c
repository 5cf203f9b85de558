#include "eoio/base/memory.h"
#include "eoio/fs/sftp.h"

#include <stdlib.h>
#include <sys/stat.h>

struct fs_info fs_sftp_describe(const struct attributes *attributes)
{
    struct fs_info info = {FS_SPECIAL, attributes->size, attributes->modified,
                           attributes->modified * INT64_C(1000)};
    if (attributes->type == S_IFREG || attributes->type == 0)
        info.type = FS_FILE;
    else if (attributes->type == S_IFDIR)
        info.type = FS_FOLDER;
    return info;
}

static void send_request(struct client *client, struct fs_request *item)
{
    static const enum request_kind kinds[] = {[FS_STAT] = REQUEST_LSTAT,
                                              [FS_RENAME] = REQUEST_RENAME,
                                              [FS_REMOVE] = REQUEST_REMOVE,
                                              [FS_MAKE_FOLDER] = REQUEST_MKDIR,
                                              [FS_REMOVE_FOLDER] = REQUEST_RMDIR};
    struct request request = {.kind = kinds[item->verb], .object = packet_text(item->path)};
    if (item->verb == FS_RENAME) {
        if (client_offer(client)->posix_rename)
            request.kind = REQUEST_POSIX_RENAME;
        request.to = packet_text(item->to);
    }
    client_send(client, 0, &request, item);
}

static void take(struct client *client, const struct answer *answer)
{
    struct fs_request *item = answer->subject;
    const struct reply *reply = &answer->reply;
    if (reply->type == REPLY_ATTRIBUTES)
        item->info = fs_sftp_describe(&reply->attributes);
    else if (reply->status != STATUS_OK)
        packet_refusal(reply, answer->kind, item->path, &item->error);
    /* Offered and then refused. Repeating this one would put it out of order. */
    if (answer->kind == REQUEST_POSIX_RENAME && reply->status == STATUS_UNSUPPORTED)
        client_offer(client)->posix_rename = false;
}

void fs_sftp_request(struct client *client, struct fs_request *requests, size_t count)
{
    bool *answered = memory_new(count, sizeof *answered);
    struct answer answer;
    for (size_t sent = 0, done = 0; done < count;) {
        while (sent < count && client_has_room(client, 0))
            send_request(client, &requests[sent++]);
        if (!client_step(client, &answer))
            break;
        if (answer.reply.type == REPLY_NONE)
            continue;
        take(client, &answer);
        answered[(struct fs_request *)answer.subject - requests] = true;
        done++;
    }
    for (size_t i = 0; i < count; i++)
        if (!answered[i])
            client_lost(client, &requests[i].error);
    free(answered);
}
