#ifndef EOIO_CONTENT_XML_COLUMN_H
#define EOIO_CONTENT_XML_COLUMN_H

/* One column of rows in XML: an XPath from the row, and its value there. Calls stand within
 * complaints_start() and complaints_end(). */

#include "eoio/content/reach.h"
#include "eoio/content/rows.h"

#include <libxml/xpath.h>

struct xml_column;

/* `pair` is "name=XPath", with a valid one. Adds to `reach`. Borrows `context`, which columns may
 * share. */
struct xml_column *xml_column_new(const char *pair, xmlXPathContext *context, struct reach *reach);
void xml_column_free(struct xml_column *column);

/* `cell` lasts until the next call. It is absent where a path finds nothing, or an element that
 * xsi:nil marks. Different values, and a number that is none, are ERROR_INVALID. Where libxml2
 * fails, `err` is left as it is. */
bool xml_column_read(struct xml_column *column, xmlNode *row, struct cell *cell, struct error *err);

/* Call it before nodes are freed. */
void xml_column_forget(struct xml_column *column);
/* Call it before another document. */
void xml_column_reset(struct xml_column *column);

/* For a path that misses `element` only by its namespace: ERROR_INVALID, with the remedy. */
bool xml_column_blame_namespace(const char *key, const xmlNode *element, struct error *err);

#endif
