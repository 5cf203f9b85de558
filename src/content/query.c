#include "eoio/content/query.h"

#include "eoio/base/memory.h"
#include "eoio/content/complaints.h"
#include "eoio/content/document.h"
#include "eoio/content/operands.h"

#include <ctype.h>
#include <float.h>
#include <libxml/xpath.h>
#include <libxml/xpathInternals.h>
#include <stdlib.h>
#include <string.h>

/* A node-set of which the expression takes one node. */
struct operand {
    xmlXPathCompExpr *path;
    xmlXPathObject *found; /* These two last for one document. */
    xmlNode **picks;       /* Its node in each order. */
};

struct query {
    char *expression;
    xmlXPathContext *context;
    xmlXPathCompExpr *compiled;
    char *blank; /* What an empty document gives. */

    xmlXPathCompExpr *frame; /* The same, with variables for the operands. */
    struct operand *operands;
    size_t operand_count;
    size_t deep_count; /* Of operands that may lie in an order among several. */
    int order;         /* For which the frame is being evaluated. */
    bool partial;
};

/* A part belongs to all the orders under its nearest ancestor that has any. While match_orders()
 * works,
 * `_private` is NULL in a node with no order under it. In the others it is the part that belongs
 * there, or the node `vacant`. */

static xmlNode *in_tree(xmlNode *node)
{
    /* XPath gives a namespace as a copy, whose `next` is its element. */
    return node->type == XML_NAMESPACE_DECL ? (xmlNode *)((xmlNs *)node)->next : node;
}

static void mark(const xmlNodeSet *orders, xmlNode *with)
{
    for (int i = 0; i < orders->nodeNr; i++)
        for (xmlNode *at = in_tree(orders->nodeTab[i]); at && at->_private != with; at = at->parent)
            at->_private = with;
}

bool query_have_one_value(xmlNode *a, xmlNode *b)
{
    xmlChar *left = xmlXPathCastNodeToString(a);
    xmlChar *right = xmlXPathCastNodeToString(b);
    bool equal = xmlStrEqual(left, right);
    xmlFree(left);
    xmlFree(right);
    return equal;
}

/* `orders` has one node of each order. Sets picks[n] to the node of `parts` that goes with the
 * nth: the order's own, else one of a header above it, else NULL. Returns false if that leaves a
 * choice between different values. */
static bool match_orders(const xmlNodeSet *orders, const xmlNodeSet *parts, xmlNode **picks)
{
    xmlNode vacant;
    bool clear = true;
    mark(orders, &vacant);
    for (int i = 0; i < parts->nodeNr; i++) {
        xmlNode *home = in_tree(parts->nodeTab[i]);
        while (!home->_private)
            home = home->parent;
        if (home->_private == &vacant)
            home->_private = parts->nodeTab[i];
        else
            clear = clear && query_have_one_value(home->_private, parts->nodeTab[i]);
    }
    /* Orders without an element of their own can still be told apart by counting. */
    bool counted = !clear && parts->nodeNr == orders->nodeNr;
    for (int i = 0; i < orders->nodeNr; i++) {
        const xmlNode *home = in_tree(orders->nodeTab[i]);
        while (home && home->_private == &vacant)
            home = home->parent;
        picks[i] = counted ? parts->nodeTab[i] : home ? home->_private : NULL;
    }
    mark(orders, NULL);
    return clear || counted;
}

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
    return !uri && text_equal((const char *)name, OPERANDS_CONCAT) ? concat_and_notice : NULL;
}

static xmlXPathObject *find_variable(void *context, const xmlChar *name, const xmlChar *uri)
{
    (void)uri;
    const struct query *query = context;
    const struct operand *operand = &query->operands[strtoul((const char *)name + 1, NULL, 10)];
    return xmlXPathNewNodeSet(operand->picks[query->order]);
}

static xmlXPathObject *apply(struct query *query, xmlXPathCompExpr *compiled, xmlDoc *document)
{
    query->context->doc = document;
    query->context->node = (xmlNode *)document;
    return xmlXPathCompiledEval(compiled, query->context);
}

static char *evaluate(struct query *query, xmlXPathCompExpr *compiled, xmlDoc *document)
{
    xmlXPathObject *result = apply(query, compiled, document);
    xmlChar *string = result ? xmlXPathCastToString(result) : NULL;
    char *value = text_copy((const char *)string);
    xmlFree(string);
    xmlXPathFreeObject(result);
    return value;
}

/* All but /ROOT/CHILD and /ROOT/@ATTRIBUTE. */
static bool is_deep(const char *path)
{
    path += *path == '/';
    const char *slash = strchr(path, '/');
    return slash == path || slash != strrchr(path, '/') || strpbrk(path, "(|") ||
           strstr(path, "::");
}

static void compile_frame(struct query *query)
{
    struct texts paths = {0};
    char *frame = operands_split(query->expression, &paths);
    query->operands = memory_new(paths.count, sizeof *query->operands);
    query->operand_count = paths.count;
    for (size_t i = 0; i < paths.count; i++) {
        query->operands[i].path = xmlXPathCtxtCompile(query->context, (xmlChar *)paths.items[i]);
        query->deep_count += is_deep(paths.items[i]);
    }
    query->context->flags &= ~XML_XPATH_NOVAR;
    xmlXPathRegisterFuncLookup(query->context, find_function, query);
    xmlXPathRegisterVariableLookup(query->context, find_variable, query);
    query->frame = xmlXPathCtxtCompile(query->context, (xmlChar *)frame);
    texts_free(&paths);
    free(frame);
}

xmlXPathContext *query_context(const struct texts *namespaces)
{
    xmlXPathContext *context = memory_must(xmlXPathNewContext(NULL));
    context->flags = XML_XPATH_CHECKNS;
    context->contextSize = context->proximityPosition = 1;
    for (size_t i = 0; i < namespaces->count; i++) {
        char *prefix = prefix_of(namespaces->items[i]);
        xmlXPathRegisterNs(context, (const xmlChar *)prefix,
                           (const xmlChar *)namespaces->items[i] + strlen(prefix) + 1);
        free(prefix);
    }
    return context;
}

static void compile(struct query *query, const struct texts *namespaces)
{
    query->context = query_context(namespaces);
    query->context->flags |= XML_XPATH_NOVAR;
    query->compiled = xmlXPathCtxtCompile(query->context, (const xmlChar *)query->expression);
    xmlDoc *empty = memory_must(xmlNewDoc(NULL));
    query->blank = query->compiled ? evaluate(query, query->compiled, empty) : NULL;
    xmlFreeDoc(empty);
    if (query->blank)
        compile_frame(query);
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
    for (size_t i = 0; i < query->operand_count; i++)
        xmlXPathFreeCompExpr(query->operands[i].path);
    free(query->operands);
    xmlXPathFreeCompExpr(query->frame);
    xmlXPathFreeCompExpr(query->compiled);
    xmlXPathFreeContext(query->context);
    free(query->expression);
    free(query->blank);
    free(query);
}

bool query_may_span_orders(const struct query *query)
{
    return query->deep_count > 1;
}

static bool adds_nothing(const struct query *query, const char *value)
{
    return !value || !*value || text_equal(value, query->blank);
}

bool query_run(struct query *query, xmlDoc *document, char **value, struct error *err)
{
    struct complaints complaints;
    complaints_start(&complaints);
    *value = evaluate(query, query->compiled, document);
    bool ok = *value && !complaints.errors;
    if (!ok || adds_nothing(query, *value))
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

static bool explain_absence(struct query *query, xmlDoc *document, struct error *err)
{
    char *value = NULL;
    const char *uri = drop_default_namespaces(document);
    if (uri && query_run(query, document, &value, err) && value)
        error_set(err, ERROR_INVALID,
                  "%s finds nothing, because the document has a default namespace; add "
                  "\"namespace.d = %.200s\" to [content], and write d: before each element's name",
                  query->expression, uri);
    else
        error_set(err, ERROR_INVALID, "%s finds nothing in it", query->expression);
    free(value);
    return false;
}

static const xmlNodeSet *nodes_of(const struct operand *operand)
{
    return operand->found ? operand->found->nodesetval : NULL;
}

/* Gives each operand its picks. Returns how many orders there are: at least one. */
static int find_orders(struct query *query, xmlDoc *document)
{
    const xmlNodeSet *most = NULL;
    for (size_t i = 0; i < query->operand_count; i++) {
        struct operand *operand = &query->operands[i];
        operand->found = apply(query, operand->path, document);
        if (xmlXPathNodeSetGetLength(nodes_of(operand)) > xmlXPathNodeSetGetLength(most))
            most = nodes_of(operand);
    }
    int count = most ? most->nodeNr : 1;
    for (size_t i = 0; i < query->operand_count; i++) {
        struct operand *operand = &query->operands[i];
        operand->picks = memory_new((size_t)count, sizeof(xmlNode *));
        if (most && nodes_of(operand) && !match_orders(most, nodes_of(operand), operand->picks))
            query->partial = true;
    }
    return count;
}

/* A number keeps 15 digits, so longer ones that differ give one text. */
static bool has_lost_digits(const char *value)
{
    const char *exponent = strstr(value, "e+");
    return exponent && exponent > value && isdigit((unsigned char)exponent[-1]) &&
           strtol(exponent + 2, NULL, 10) >= DBL_DIG;
}

bool query_each(struct query *query, xmlDoc *document, struct texts *values, bool *partial,
                struct error *err)
{
    struct complaints complaints;
    complaints_start(&complaints);
    query->partial = false;
    bool any = false;
    int count = find_orders(query, document);
    for (query->order = 0; query->order < count && !complaints.errors; query->order++) {
        char *value = evaluate(query, query->frame, document);
        bool empty = adds_nothing(query, value);
        texts_add(values, empty ? "" : value);
        query->partial = query->partial || empty || has_lost_digits(value);
        any = any || !empty;
        free(value);
    }
    for (size_t i = 0; i < query->operand_count; i++) {
        xmlXPathFreeObject(query->operands[i].found);
        free(query->operands[i].picks);
    }
    *partial = query->partial;
    return complaints_end(&complaints, !complaints.errors, ERROR_INVALID, query->expression, err) &&
           (any || explain_absence(query, document, err));
}
