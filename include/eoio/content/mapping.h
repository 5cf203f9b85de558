#ifndef EOIO_CONTENT_MAPPING_H
#define EOIO_CONTENT_MAPPING_H

/* An XSLT 1.0 stylesheet, with EXSLT. It can write no file and reach no network, and document()
 * opens only the files that the stylesheet spells out as document('NAME'). */

#include "eoio/content/content.h"

#include <libxml/tree.h>

/* How the error of mapping_apply() starts. */
#define MAPPING_FAILED "the mapping failed"

struct mapping;

/* Reads local imports too. A fault is ERROR_USAGE. */
struct mapping *mapping_load(const char *path, struct error *err);
/* Takes NULL. */
void mapping_free(struct mapping *mapping);

/* May strip blank text from `document`. A failure, or an empty result, is ERROR_INVALID. */
bool mapping_apply(struct mapping *mapping, xmlDoc *document, const struct content_facts *facts,
                   struct buffer *output, struct error *err);

#endif
