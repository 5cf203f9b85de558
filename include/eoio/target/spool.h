#ifndef EOIO_TARGET_SPOOL_H
#define EOIO_TARGET_SPOOL_H

/* A command's input, and the sign that the command or anything that it started is still running.
 * That sign outlives eoio.
 *
 * Without a fence it is a lock on the input, which even a program that closes all other descriptors
 * keeps. But eoio shares that lock, and a frozen eoio would pass for a running command. So under a
 * fence the sign is a FIFO that only the command opens, and without which it cannot start. */

#include "eoio/target/target.h"

struct spool {
    char *input;
    char *fifo; /* NULL without a fence. */
};

/* Only names it. */
struct spool spool_of(const char *folder, const struct parcel *parcel, bool fenced);
void spool_free(struct spool *spool);

/* Removes what an earlier send left, unless that is still going on, which is ERROR_BUSY. */
bool spool_clear(const struct spool *spool, struct error *err);
/* Returns the command's standard input, which the caller closes, or -1. */
int spool_fill(const struct spool *spool, const struct source *body, struct error *err);
/* Whatever is still running. */
void spool_remove(const struct spool *spool);

#endif
