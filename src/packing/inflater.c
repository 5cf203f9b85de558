#include "eoio/packing/inflater.h"

#include "eoio/base/memory.h"

#include <stdlib.h>

/* These two take what they can of the ready bytes, and return whether those are sound. */
static bool run_deflated(struct inflater *inflater, unsigned char *into, size_t room, size_t *got)
{
    struct inlet *in = inflater->in;
    size_t left = in->ready;
    enum deflated_state state =
        deflated_expand(inflater->deflated, in->next, &left, into, room, got);
    inlet_skip(in, in->ready - left);
    inflater->ended = state == DEFLATED_ENDED;
    inflater->followed = state == DEFLATED_FOLLOWED;
    return state != DEFLATED_DAMAGED;
}

static bool run_bzip2(struct inflater *inflater, unsigned char *into, size_t room, size_t *got)
{
    bz_stream *stream = &inflater->bzip2;
    stream->next_in = (char *)inflater->in->next;
    stream->avail_in = (unsigned)inflater->in->ready;
    stream->next_out = (char *)into;
    stream->avail_out = (unsigned)room;
    int result = BZ2_bzDecompress(stream);
    if (result == BZ_MEM_ERROR)
        memory_must(NULL);
    inlet_skip(inflater->in, inflater->in->ready - stream->avail_in);
    *got = room - stream->avail_out;
    inflater->ended = result == BZ_STREAM_END;
    return inflater->ended || result == BZ_OK;
}

static bool fill(void *context, unsigned char *into, size_t room, size_t *got, struct error *err)
{
    struct inflater *inflater = context;
    for (*got = 0; !*got && !inflater->ended;) {
        if (!inlet_want(inflater->in, 1, err))
            return false;
        bool starved = !inflater->in->ready;
        if (!(inflater->deflated ? run_deflated : run_bzip2)(inflater, into, room, got))
            return error_set(err, ERROR_INVALID, "its compressed data is damaged");
        if (inflater->followed)
            return error_set(err, ERROR_INVALID, "other data follows its compressed data");
        if (starved && !*got && !inflater->ended)
            return error_set(err, ERROR_INVALID, "its compressed data breaks off");
    }
    return true;
}

void inflater_open(struct inflater *inflater, struct inlet *in, enum compression compression)
{
    *inflater = (struct inflater){inlet_open(fill, inflater), .in = in};
    if (compression != COMPRESSION_BZIP2)
        inflater->deflated = deflated_new((enum deflated_wrapper)compression);
    else if (BZ2_bzDecompressInit(&inflater->bzip2, 0, 0) != BZ_OK)
        memory_must(NULL);
}

void inflater_close(struct inflater *inflater)
{
    if (!inflater->deflated)
        BZ2_bzDecompressEnd(&inflater->bzip2);
    free(inflater->deflated);
    inlet_close(&inflater->out);
}
