#ifndef EOIO_CORE_DEFLATED_H
#define EOIO_CORE_DEFLATED_H

/* Expands one stream of deflated data, which comes in pieces of any size. */

#include <stddef.h>

enum deflated_wrapper {
    DEFLATED_BARE,
    DEFLATED_ZLIB,
    DEFLATED_GZIP, /* One member. */
};

enum deflated_state {
    DEFLATED_GOES_ON,
    DEFLATED_ENDED,
    DEFLATED_FOLLOWED, /* It has ended, and has taken some of what follows it. Never of gzip. */
    DEFLATED_DAMAGED,
};

struct deflated;

/* Free it with free(). */
struct deflated *deflated_new(enum deflated_wrapper wrapper);

/* Takes bytes off *size at `in`, until they are used up, `room` is full or the stream has ended.
 * So after a call that filled `room`, another may give more without any input. */
enum deflated_state deflated_expand(struct deflated *stream, const unsigned char *in, size_t *size,
                                    unsigned char *into, size_t room, size_t *got);

#endif
