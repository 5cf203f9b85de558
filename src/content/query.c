#include "eoio/content/query.h"

#include "eoio/base/memory.h"
#include "eoio/content/complaints.h"
#include "eoio/content/document.h"

#include <libxml/xpath.h>
#include <libxml/xpathInternals.h>
#include <stdlib.h>
#include <string.h>

struct query {
    char *expression;
    xmlXPathContext *context;
    xmlXPathCompExpr *compiled;
    char *blank;  /* What an empty document gives. */
    bool partial; /* In the last evaluation. */
};

static char *prefix_of(const char *pair)
{
    return text_slice(pair, strcspn(pair, "="));
}

bool query_check_namespaces(const struct texts *namespaces, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < namespaces->count; i++) {
        const char *pair = namespaces->items[i];
        char *prefix = prefix_of(pair);
        size_t size = strlen(prefix);
        if (!pair[size] || xmlValidateNCName((const xmlChar *)prefix, 0) != 0)
            ok = error_set(err, ERROR_USAGE, "\"%s\" cannot be a namespace's prefix", prefix);
        for (size_t j = 0; ok && j < i; j++)
            if (strncmp(namespaces->items[j], pair, size + 1) == 0 &&
                !text_equal(namespaces->items[j], pair))
                ok = error_set(err, ERROR_USAGE, "the prefix %s already stands for %s", prefix,
                               namespaces->items[j] + size + 1);
        free(prefix);
    }
    return ok;
}

static void concat_and_notice(xmlXPathParserContext *parser, int count)
{
    struct query *query = parser->context->funcLookupData;
    for (int i = 1; i <= count && i <= parser->valueNr; i++) {
        xmlChar *part = xmlXPathCastToString(parser->valueTab[parser->valueNr - i]);
        query->partial = query->partial || !part || !*part;
        xmlFree(part);
    }
    xmlXPathConcatFunction(parser, count);
}

static xmlXPathFunction find_function(void *query, const xmlChar *name, const xmlChar *uri)
{
    (void)query;
    return !uri && text_equal((const char *)name, "concat") ? concat_and_notice : NULL;
}

bool query_was_partial(const struct query *query)
{
    return query->partial;
}

static char *evaluate(struct query *query, xmlDoc *document)
{
    query->partial = false;
    query->context->doc = document;
    query->context->node = (xmlNode *)document;
    xmlXPathObject *result = xmlXPathCompiledEval(query->compiled, query->context);
    xmlChar *string = result ? xmlXPathCastToString(result) : NULL;
    char *value = text_copy((const char *)string);
    xmlFree(string);
    xmlXPathFreeObject(result);
    return value;
}

static void compile(struct query *query, const struct texts *namespaces)
{
    query->context = memory_must(xmlXPathNewContext(NULL));
    query->context->flags = XML_XPATH_CHECKNS | XML_XPATH_NOVAR;
    xmlXPathRegisterFuncLookup(query->context, find_function, query);
    for (size_t i = 0; i < namespaces->count; i++) {
        char *prefix = prefix_of(namespaces->items[i]);
        xmlXPathRegisterNs(query->context, (const xmlChar *)prefix,
                           (const xmlChar *)namespaces->items[i] + strlen(prefix) + 1);
        free(prefix);
    }
    query->compiled = xmlXPathCtxtCompile(query->context, (const xmlChar *)query->expression);
    xmlDoc *empty = memory_must(xmlNewDoc(NULL));
    query->blank = query->compiled ? evaluate(query, empty) : NULL;
    xmlFreeDoc(empty);
}

struct query *query_new(const char *expression, const struct texts *namespaces, struct error *err)
{
    struct query *query = memory_new(1, sizeof *query);
    query->expression = text_copy(expression);
    struct complaints complaints;
    complaints_start(&complaints);
    compile(query, namespaces);
    if (complaints.text.size && strstr(complaints.text.data, "namespace prefix"))
        complaints_add_prose(&complaints, "(declare it as namespace.PREFIX = URI)");
    bool ok = query->blank && !complaints.errors;
    if (complaints_end(&complaints, ok, ERROR_USAGE, "it is not a valid XPath 1.0 expression", err))
        return query;
    query_free(query);
    return NULL;
}

void query_free(struct query *query)
{
    if (!query)
        return;
    xmlXPathFreeCompExpr(query->compiled);
    xmlXPathFreeContext(query->context);
    free(query->expression);
    free(query->blank);
    free(query);
}

bool query_run(struct query *query, xmlDoc *document, char **value, struct error *err)
{
    struct complaints complaints;
    complaints_start(&complaints);
    *value = evaluate(query, document);
    bool ok = *value && !complaints.errors;
    if (!ok || !**value || text_equal(*value, query->blank))
        text_replace(value, NULL);
    return complaints_end(&complaints, ok, ERROR_INVALID, query->expression, err);
}

/* Takes elements out of their default namespaces, and returns the first of those. */
static const char *drop_default_namespaces(xmlDoc *document)
{
    const char *first = NULL;
    for (xmlNode *node = xmlDocGetRootElement(document); node; node = document_next(node)) {
        if (node->type != XML_ELEMENT_NODE || !node->ns || node->ns->prefix)
            continue;
        if (!first)
            first = (const char *)node->ns->href;
        node->ns = NULL;
    }
    return first;
}

char *query_require(struct query *query, xmlDoc *document, struct error *err)
{
    char *value = NULL;
    if (!query_run(query, document, &value, err) || value)
        return value;
    const char *uri = drop_default_namespaces(document);
    if (uri && query_run(query, document, &value, err) && value)
        error_set(
            err, ERROR_INVALID,
            "%s finds nothing, because the document has a default namespace; add "
            "\"namespace.d = %.200s\" to [duplicates], and write d: before each element's name",
            query->expression, uri);
    else
        error_set(err, ERROR_INVALID, "%s finds nothing in it", query->expression);
    free(value);
    return NULL;
}
