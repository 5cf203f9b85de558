#ifndef EOIO_CONTENT_QUERY_H
#define EOIO_CONTENT_QUERY_H

/* An XPath 1.0 expression that gives a string. */

#include "eoio/base/error.h"
#include "eoio/base/text.h"

#include <libxml/tree.h>

struct query;

/* `namespaces` are "prefix=uri" here and below. Mistakes are ERROR_USAGE. */
bool query_check_namespaces(const struct texts *namespaces, struct error *err);
struct query *query_new(const char *expression, const struct texts *namespaces, struct error *err);
/* Takes NULL. */
void query_free(struct query *query);

/* *value is NULL when the document adds nothing: when the string is empty, or the one that an
 * empty document gives too. A failure is ERROR_INVALID. */
bool query_run(struct query *query, xmlDoc *document, char **value, struct error *err);

/* Whether the last value was put together by concat() from parts of which one was empty. */
bool query_was_partial(const struct query *query);

/* The value, or ERROR_INVALID with the cause of its absence. A failure spoils the document. */
char *query_require(struct query *query, xmlDoc *document, struct error *err);

#endif
