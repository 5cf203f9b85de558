#ifndef EOIO_BASE_MESSAGE_H
#define EOIO_BASE_MESSAGE_H

/* What eoio and a subprocess say to each other. A message is its size, as a uint64_t, and that
 * many bytes. One function serves to write a kind of message and to read it, so the two agree. */

#include "eoio/base/buffer.h"
#include "eoio/base/error.h"
#include "eoio/base/text.h"

/* Start as {0} to write one. */
struct message {
    struct buffer bytes; /* With the size in front. */
    size_t offset;       /* 0 in one that is being written. */
    bool broken;         /* It ended too soon. */
};

/* Fills all of `into`. */
typedef bool message_reader(void *context, void *into, size_t size);

/* Reads the next one that is not empty. */
bool message_receive(struct message *message, message_reader *reader, void *context);

/* Returns the number that the message has in this place: `value`, in a new one. */
uint64_t message_number(struct message *message, uint64_t value);
/* Each of these writes its argument into a new message, or fills it, as {0} at first, from one
 * that was received. */
void message_carry_number(struct message *message, uint64_t *value);
void message_carry_bytes(struct message *message, struct buffer *buffer);
void message_carry_text(struct message *message, char **text);
void message_carry_texts(struct message *message, struct texts *texts);
void message_carry_error(struct message *message, struct error *error);

#endif
