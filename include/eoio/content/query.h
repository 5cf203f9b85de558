#ifndef EOIO_CONTENT_QUERY_H
#define EOIO_CONTENT_QUERY_H

/* An XPath 1.0 expression that gives a string. */

#include "eoio/base/error.h"
#include "eoio/base/text.h"

#include <libxml/xpath.h>

struct query;

/* `namespaces` are "prefix=uri" here and below. Mistakes are ERROR_USAGE. */
bool query_check_namespaces(const struct texts *namespaces, struct error *err);
struct query *query_new(const char *expression, const struct texts *namespaces, struct error *err);
/* Takes NULL. */
void query_free(struct query *query);

/* One that knows these prefixes. Release with xmlXPathFreeContext(). */
xmlXPathContext *query_context(const struct texts *namespaces);

/* Whether two nodes have the same string. */
bool query_have_one_value(xmlNode *a, xmlNode *b);

/* *value is NULL when the document adds nothing: when the string is empty, or the one that an
 * empty document gives too. A failure is ERROR_INVALID. */
bool query_run(struct query *query, xmlDoc *document, char **value, struct error *err);

/* Adds the value for each order in the document, of which there are as many as a path of the
 * expression finds nodes; "" for one that adds nothing. Sets *partial if a value or an argument of
 * concat() is empty, or if it is unclear which nodes go together. No value at all is ERROR_INVALID
 * with the cause, and spoils the document. */
bool query_each(struct query *query, xmlDoc *document, struct texts *values, bool *partial,
                struct error *err);

/* Whether two of its paths reach below the children of the root, where orders repeat. */
bool query_may_span_orders(const struct query *query);

#endif
