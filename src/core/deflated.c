#include "eoio/core/deflated.h"

#include "eoio/base/memory.h"

#include <isa-l/igzip_lib.h>
#include <limits.h>
#include <stdbool.h>

/* ISA-L is about three times as quick as zlib. */
struct deflated {
    struct inflate_state state;
    struct isal_gzip_header header;
    bool in_header;
};

struct deflated *deflated_new(enum deflated_wrapper wrapper)
{
    static const uint32_t flags[] = {[DEFLATED_BARE] = ISAL_DEFLATE,
                                     [DEFLATED_ZLIB] = ISAL_ZLIB,
                                     [DEFLATED_GZIP] = ISAL_GZIP_NO_HDR_VER};
    struct deflated *stream = memory_new(1, sizeof *stream);
    isal_inflate_init(&stream->state);
    isal_gzip_header_init(&stream->header);
    stream->state.crc_flag = flags[wrapper];
    stream->in_header = wrapper == DEFLATED_GZIP;
    return stream;
}

enum deflated_state deflated_expand(struct deflated *stream, const unsigned char *in, size_t *size,
                                    unsigned char *into, size_t room, size_t *got)
{
    struct inflate_state *state = &stream->state;
    state->next_in = (uint8_t *)in;
    state->avail_in = (uint32_t)*size;
    state->next_out = into;
    state->avail_out = (uint32_t)room;
    /* isal_inflate() would forget the part of a header that it has read. */
    int result = stream->in_header ? isal_read_gzip_header(state, &stream->header) : ISAL_DECOMP_OK;
    stream->in_header = result != ISAL_DECOMP_OK;
    if (!stream->in_header)
        result = isal_inflate(state);
    *size = state->avail_in;
    *got = room - state->avail_out;
    if (result != ISAL_DECOMP_OK && result != ISAL_END_INPUT)
        return DEFLATED_DAMAGED;
    if (state->block_state != ISAL_BLOCK_FINISH)
        return DEFLATED_GOES_ON;
    /* It reads up to 8 bytes ahead, which only gzip's trailer is sure to use up. */
    return state->read_in_length < CHAR_BIT ? DEFLATED_ENDED : DEFLATED_FOLLOWED;
}
