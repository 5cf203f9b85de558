#include "eoio/base/message.h"

#include <string.h>
#include <sys/param.h>

enum {
    PIECE = 256 * 1024
};

bool message_receive(struct message *message, message_reader *reader, void *context)
{
    uint64_t left = 0;
    while (!left)
        if (!reader(context, &left, sizeof left))
            return false;
    buffer_add(&message->bytes, &left, sizeof left);
    message->offset = sizeof left;
    for (size_t size = 0; left; left -= size) {
        size = (size_t)MIN(left, PIECE);
        if (!reader(context, buffer_extend(&message->bytes, size), size))
            return false;
    }
    return true;
}

static void put(struct message *message, const void *bytes, size_t size)
{
    uint64_t total = 0;
    if (!message->bytes.size)
        buffer_extend(&message->bytes, sizeof total);
    buffer_add(&message->bytes, bytes, size);
    total = message->bytes.size - sizeof total;
    memcpy(message->bytes.data, &total, sizeof total);
}

/* NULL if it has fewer. */
static const char *take(struct message *message, uint64_t size)
{
    message->broken |= size > message->bytes.size - message->offset;
    if (message->broken)
        return NULL;
    message->offset += (size_t)size;
    return message->bytes.data + message->offset - size;
}

uint64_t message_number(struct message *message, uint64_t value)
{
    if (!message->offset) {
        put(message, &value, sizeof value);
        return value;
    }
    const char *bytes = take(message, sizeof value);
    if (bytes)
        memcpy(&value, bytes, sizeof value);
    return bytes ? value : 0;
}

/* Threads share what they write into messages, so that is never assigned to. */
void message_carry_number(struct message *message, uint64_t *value)
{
    uint64_t carried = message_number(message, *value);
    if (message->offset)
        *value = carried;
}

void message_carry_bytes(struct message *message, struct buffer *buffer)
{
    uint64_t size = message_number(message, buffer->size);
    const char *bytes = message->offset ? take(message, size) : NULL;
    if (bytes)
        buffer_add(buffer, bytes, (size_t)size);
    else if (!message->offset)
        put(message, buffer->data, buffer->size);
}

void message_carry_text(struct message *message, char **text)
{
    if (!message_number(message, *text != NULL))
        return;
    struct buffer bytes = {*text, *text ? strlen(*text) : 0, 0};
    message_carry_bytes(message, &bytes);
    if (message->offset)
        *text = buffer_take(&bytes);
}

void message_carry_texts(struct message *message, struct texts *texts)
{
    uint64_t count = message_number(message, texts->count);
    for (size_t i = 0; i < count && !message->broken; i++) {
        if (message->offset)
            texts_add(texts, NULL);
        message_carry_text(message, &texts->items[i]);
    }
}

void message_carry_error(struct message *message, struct error *error)
{
    error->kind = (enum error_kind)message_number(message, error->kind);
    message_carry_text(message, &error->text);
}
