#ifndef EOIO_CONTENT_DOCUMENT_H
#define EOIO_CONTENT_DOCUMENT_H

/* XML that somebody else wrote. */

#include "eoio/base/source.h"

#include <libxml/tree.h>

/* Reads nothing but `bytes`: an external DTD is passed over, and an external entity refused. Depth,
 * attributes and expansion have limits. A fault is ERROR_INVALID. Release with xmlFreeDoc(). */
xmlDoc *document_parse(const struct buffer *bytes, struct error *err);

/* Sees a document grow, and may take from it what has been read to its end. Failing ends the
 * reading with that error. */
struct document_watcher {
    bool (*opened)(struct document_watcher *watcher, xmlNode *element, struct error *err);
    bool (*closed)(struct document_watcher *watcher, xmlNode *element, struct error *err);
    /* Before more is read. */
    bool (*growing)(struct document_watcher *watcher, int line, struct error *err);
    size_t weight; /* About the tree's memory. The reading adds to it, and the watcher takes off. */
};

/* As document_parse(), and gives what the watcher has left. */
xmlDoc *document_watch(const struct source *source, struct document_watcher *watcher,
                       struct error *err);
/* Of a watched document: the weight of all that is left, and the line of an element. */
size_t document_weight(xmlDoc *document);
uint64_t document_line(const xmlNode *element);

/* The node after `node` in document order, or NULL. */
xmlNode *document_next(xmlNode *node);

/* Does to every text node what XPath's normalize-space() does, and drops those left empty. */
void document_normalise(xmlDoc *document);
/* The same for a string, in place. */
void document_normalise_text(char *text);

#endif
