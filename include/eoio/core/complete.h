#ifndef EOIO_CORE_COMPLETE_H
#define EOIO_CORE_COMPLETE_H

/* Whether a file's end is there, judged from its bytes as they stream past, in bounded memory.
 * Nothing else is asked: a whole file that is malformed inside passes.
 *
 *   Format    Declared by                                       Its end
 *   XML       "<?xml"; or "<" with xmlns or a name in .xml      The root element is closed.
 *   JSON      {"name": or [{"name":; or a bracket with a name   Every bracket is closed.
 *             in .json, .jsonl or .ndjson
 *   gzip      its first bytes                                   The last member's checksum.
 *   zip       its first bytes                                   The directory's last record.
 *   OpenPGP   armour, a public-key session key, or a name in    The END line, or the end of a last
 *             .pgp or .gpg                                      packet that states its length.
 *   EDIFACT   UNA or UNB+UNO                                    The UNZ segment.
 *   X12       ISA                                               The IEA segment.
 *
 * A byte-order mark, UTF-16, and blank lines, comments, padding or Ctrl-Z after the end make no
 * difference. Binary data is never XML or JSON. */

#include "eoio/base/error.h"

#include <stdbool.h>
#include <stddef.h>

struct trailer;

/* Start as {0}, which is `complete = auto`. Safe to share between threads. */
struct complete_rule {
    bool any;                /* No file is incomplete. */
    bool not_empty;          /* An empty one is. */
    struct trailer *trailer; /* Unless NULL, the last line decides in place of the format. */
};

/* A wrong expression is ERROR_USAGE. */
struct trailer *complete_trailer_new(const char *regex, struct error *err);
/* Takes NULL. */
void complete_trailer_free(struct trailer *trailer);

struct complete;

/* Borrows both. The extension of `name` may declare a format. */
struct complete *complete_begin(const struct complete_rule *rule, const char *name);
void complete_add(struct complete *check, const void *bytes, size_t size);
/* Frees the check. Returns what the file lacks, as a literal, or NULL if it is whole. */
const char *complete_end(struct complete *check);

#endif
