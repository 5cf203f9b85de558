#ifndef EOIO_AUDIT_EXPORT_H
#define EOIO_AUDIT_EXPORT_H

#include "eoio/audit/search.h"
#include "eoio/base/source.h"

enum export_format {
    EXPORT_JSONL, /* The lines exactly as they are chained. */
    EXPORT_CSV,   /* For spreadsheets: no cell is taken for a formula or rounded. */
};

bool export_write(struct store *store, const struct search *search, enum export_format format,
                  const struct sink *sink, struct error *err);

#endif
