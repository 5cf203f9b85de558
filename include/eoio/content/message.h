#ifndef EOIO_CONTENT_MESSAGE_H
#define EOIO_CONTENT_MESSAGE_H

/* What an examiner and its process say to each other, over one socket. Both are the same program.
 *
 *     examiner                       process
 *     rules                     ->
 *                               <-   answer: they compile
 *     request, then the payload ->                            \  for each
 *                               <-   answer, then the output  /  payload
 *
 * While the process gets on with its work, it sends an empty message now and then. A payload past
 * max_size is not sent. */

#include "eoio/base/message.h"
#include "eoio/content/content.h"
#include "eoio/content/snapshot.h"

struct message_request {
    char *scheme;
    char *file, *lane, *period, *seq;
    uint64_t size;
};

/* Each of these writes its arguments into a new message, or fills them, as {0} at first, from one
 * that was received. */
void message_rules(struct message *message, struct content_settings *settings,
                   struct snapshot *snapshot);
void message_request(struct message *message, struct message_request *request);
/* Of the result's output, only the size is in it. */
void message_answer(struct message *message, struct content_result *result, uint64_t *output_size,
                    struct error *error);

#endif
