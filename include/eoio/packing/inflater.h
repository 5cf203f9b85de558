#ifndef EOIO_PACKING_INFLATER_H
#define EOIO_PACKING_INFLATER_H

/* Compressed data, as gzip and OpenPGP hold it. */

#include "eoio/core/deflated.h"
#include "eoio/packing/inlet.h"

#include <bzlib.h>

enum compression {
    COMPRESSION_DEFLATE = DEFLATED_BARE,
    COMPRESSION_ZLIB = DEFLATED_ZLIB,
    COMPRESSION_GZIP = DEFLATED_GZIP,
    COMPRESSION_BZIP2,
};

/* It must not move. */
struct inflater {
    struct inlet out; /* Ends with the compressed data, and leaves what follows in `in`. */
    struct inlet *in;
    struct deflated *deflated; /* NULL for ... */
    bz_stream bzip2;
    bool ended;
    bool followed; /* See DEFLATED_FOLLOWED. */
};

void inflater_open(struct inflater *inflater, struct inlet *in, enum compression compression);
void inflater_close(struct inflater *inflater);

#endif
