#ifndef EOIO_AUDIT_STORY_H
#define EOIO_AUDIT_STORY_H

/* Audit records for reading: one file's story, or what a search finds. */

#include "eoio/store/journal.h"

/* The records that `filter` selects, as an array, each with a `summary` in plain words. */
json_t *story_read(struct store *store, const struct journal_filter *filter, struct error *err);

#endif
