#ifndef EOIO_CONTENT_DOCUMENT_H
#define EOIO_CONTENT_DOCUMENT_H

/* XML that somebody else wrote. */

#include "eoio/base/buffer.h"
#include "eoio/base/error.h"

#include <libxml/tree.h>

/* Reads nothing but `bytes`: an external DTD is passed over, and an external entity refused. Depth,
 * attributes and expansion have limits. A fault is ERROR_INVALID. Release with xmlFreeDoc(). */
xmlDoc *document_parse(const struct buffer *bytes, struct error *err);

/* The node after `node` in document order, or NULL. */
xmlNode *document_next(xmlNode *node);

/* Does to every text node what XPath's normalize-space() does, and drops those left empty. */
void document_normalise(xmlDoc *document);
/* The same for a string, in place. */
void document_normalise_text(char *text);

#endif
