#ifndef EOIO_CONTENT_SCHEMA_H
#define EOIO_CONTENT_SCHEMA_H

/* Validation by XML Schema. */

#include "eoio/base/error.h"

#include <libxml/xmlschemas.h>

/* Reads local imports too. A fault is ERROR_USAGE. Release with xmlSchemaFree(). */
xmlSchema *schema_load(const char *path, struct error *err);

/* Passes over the document's own xsi:schemaLocation. A fault is ERROR_INVALID. */
bool schema_validate(xmlSchema *schema, xmlDoc *document, struct error *err);

#endif
