#include "eoio/content/message.h"

void message_rules(struct message *message, struct content_settings *settings,
                   struct snapshot *snapshot)
{
    message_carry_text(message, &settings->schema);
    message_carry_text(message, &settings->check);
    message_carry_text(message, &settings->transform);
    message_carry_text(message, &settings->name);
    message_carry_number(message, &settings->max_size);
    message_carry_number(message, &settings->timeout);
    message_carry_number(message, &settings->memory);
    message_carry_text(message, &settings->key);
    message_carry_text(message, &settings->key_regex);
    message_carry_text(message, &settings->seq_from);
    message_carry_text(message, &settings->lane_from);
    settings->placing = message_number(message, settings->placing);
    message_carry_texts(message, &settings->namespaces);
    message_carry_texts(message, &settings->fields);
    uint64_t count = message_number(message, snapshot->count);
    for (size_t i = 0; i < count && !message->broken; i++) {
        struct snapshot_file *file = message->offset ? snapshot_add(snapshot) : &snapshot->files[i];
        message_carry_text(message, &file->name);
        message_carry_text(message, &file->location);
        message_carry_number(message, &file->size);
        message_carry_bytes(message, &file->packed);
    }
}

void message_request(struct message *message, struct message_request *request)
{
    message_carry_text(message, &request->scheme);
    message_carry_text(message, &request->file);
    message_carry_text(message, &request->lane);
    message_carry_text(message, &request->period);
    message_carry_text(message, &request->seq);
    message_carry_number(message, &request->size);
}

void message_answer(struct message *message, struct content_result *result, uint64_t *output_size,
                    struct error *error)
{
    message_carry_error(message, error);
    message_carry_texts(message, &result->keys);
    message_carry_text(message, &result->key);
    result->key_is_partial = message_number(message, result->key_is_partial);
    message_carry_text(message, &result->unsplit_key);
    message_carry_text(message, &result->fields);
    message_carry_text(message, &result->name);
    message_carry_text(message, &result->seq);
    message_carry_text(message, &result->lane);
    result->mapped = message_number(message, result->mapped);
    message_carry_number(message, output_size);
}
