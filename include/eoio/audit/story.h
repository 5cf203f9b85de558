#ifndef EOIO_AUDIT_STORY_H
#define EOIO_AUDIT_STORY_H

/* One file's records, for reading. */

#include "eoio/audit/search.h"
#include "eoio/ledger/settings.h"

/* An array of all records of the files that were staged under this name or unpacked to it, oldest
 * first, as search_read() gives them. The latest of those by which a file began to wait are
 * explained by wait_explain(). Without any, it fails with ERROR_NOT_FOUND. *pruned is the time up
 * to which records may be missing from it, or 0. */
json_t *story_of_file(const struct settings *job, struct store *store, const char *name,
                      int64_t now, int64_t *pruned, struct error *err);

#endif
