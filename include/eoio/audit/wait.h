#ifndef EOIO_AUDIT_WAIT_H
#define EOIO_AUDIT_WAIT_H

/* Why a file waited between its arrival and its turn, and what went before it. */

#include "eoio/ledger/settings.h"
#include "eoio/store/journal.h"

/* Inside a view. The `index`th of a file's own records is a `received`, which gains `waited`, an
 * array of sentences, and `before`, one of the other records that bear on it, oldest first. */
void wait_explain(const struct settings *job, struct store *store, json_t *story, size_t index,
                  int64_t now);

#endif
