#include "eoio/content/xml_column.h"

#include "eoio/base/memory.h"
#include "eoio/content/document.h"
#include "eoio/content/operands.h"
#include "eoio/content/query.h"

#include <float.h>
#include <inttypes.h>
#include <libxml/xpathInternals.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* So many absent values of a path are looked into, for a mistake in its namespace. */
    DOUBTS = 100,
};

/* An expression, whose result is kept for the rows that share it. Without that, each row would
 * search all of its siblings for their header. */
struct term {
    xmlXPathCompExpr *compiled;
    enum reach_scope scope;
    xmlXPathObject *result;
    const xmlNode *parent; /* Of the row that gave it. */
};

/* A path of which the column takes one node. */
struct operand {
    struct term term;
    xmlXPathCompExpr *loose;
    int doubts;
};

struct xml_column {
    char *key;
    xmlXPathContext *context;
    struct term frame; /* The expression, with variables for the operands. */
    bool is_path;      /* It is its one operand, and nothing more. */
    struct operand *operands;
    size_t count;
    char *text; /* Of the last cell, unless that lies in the tree. */
};

static xmlNode *first_of(const xmlXPathObject *result)
{
    return xmlXPathNodeSetIsEmpty(result->nodesetval) ? NULL : result->nodesetval->nodeTab[0];
}

static xmlXPathObject *find_variable(void *context, const xmlChar *name, const xmlChar *uri)
{
    (void)uri;
    const struct xml_column *column = context;
    const struct operand *operand = &column->operands[strtoul((const char *)name + 1, NULL, 10)];
    return xmlXPathNewNodeSet(first_of(operand->term.result));
}

static xmlXPathCompExpr *compile(const struct xml_column *column, const char *expression)
{
    return xmlXPathCtxtCompile(column->context, (const xmlChar *)expression);
}

struct xml_column *xml_column_new(const char *pair, xmlXPathContext *context, struct reach *reach)
{
    const char *expression = strchr(pair, '=') + 1;
    struct xml_column *column = memory_new(1, sizeof *column);
    column->key = text_format("column.%.*s", (int)(expression - 1 - pair), pair);
    column->context = context;
    xmlXPathRegisterFunc(context, (const xmlChar *)OPERANDS_CONCAT, xmlXPathConcatFunction);

    struct texts paths = {0};
    char *frame = operands_split(expression, &paths);
    column->frame.compiled = compile(column, frame);
    column->frame.scope = reach_add_column(reach, expression);
    column->is_path = paths.count == 1 && text_equal(paths.items[0], expression);
    column->operands = memory_new(paths.count, sizeof *column->operands);
    column->count = paths.count;
    for (size_t i = 0; i < paths.count; i++) {
        struct reach own = {0};
        char *loose = reach_loosen(paths.items[i]);
        column->operands[i] = (struct operand){
            .term = {compile(column, paths.items[i]), reach_add_column(&own, paths.items[i])},
            .loose = compile(column, loose),
        };
        free(loose);
        reach_free(&own);
    }
    texts_free(&paths);
    free(frame);
    return column;
}

static void term_forget(struct term *term)
{
    xmlXPathFreeObject(term->result);
    term->result = NULL;
}

void xml_column_forget(struct xml_column *column)
{
    term_forget(&column->frame);
    for (size_t i = 0; i < column->count; i++)
        term_forget(&column->operands[i].term);
    text_replace(&column->text, NULL);
}

void xml_column_reset(struct xml_column *column)
{
    for (size_t i = 0; i < column->count; i++)
        column->operands[i].doubts = DOUBTS;
}

void xml_column_free(struct xml_column *column)
{
    for (size_t i = 0; i < column->count; i++) {
        xmlXPathFreeCompExpr(column->operands[i].term.compiled);
        xmlXPathFreeCompExpr(column->operands[i].loose);
    }
    xmlXPathFreeCompExpr(column->frame.compiled);
    free(column->operands);
    free(column->key);
    free(column);
}

static bool term_holds(const struct term *term, const xmlNode *row)
{
    return term->result && (term->scope == REACH_DOCUMENT ||
                            (term->scope == REACH_PARENT && term->parent == row->parent));
}

static xmlXPathObject *apply(struct xml_column *column, xmlXPathCompExpr *compiled, xmlNode *row)
{
    column->context->node = row;
    return xmlXPathCompiledEval(compiled, column->context);
}

static bool term_apply(struct xml_column *column, struct term *term, xmlNode *row,
                       struct error *err)
{
    term_forget(term);
    term->result = apply(column, term->compiled, row);
    term->parent = row->parent;
    if (!term->result)
        return false;
    const xmlNodeSet *nodes = term->result->nodesetval;
    for (int i = 1; i < xmlXPathNodeSetGetLength(nodes); i++)
        if (!query_have_one_value(nodes->nodeTab[0], nodes->nodeTab[i]))
            return error_set(err, ERROR_INVALID,
                             "line %" PRIu64 ": %s finds different values for one row; let it find "
                             "one, by a path from the row or by a predicate such as [1]",
                             document_line(row), column->key);
    return true;
}

bool xml_column_blame_namespace(const char *key, const xmlNode *element, struct error *err)
{
    if (!element->ns)
        return error_set(err, ERROR_INVALID,
                         "line %" PRIu64 ": %s misses <%.80s>, which has no namespace; write its "
                         "name without a prefix",
                         document_line(element), key, (const char *)element->name);
    return error_set(
        err, ERROR_INVALID,
        "line %" PRIu64 ": %s misses <%.80s>, because of its namespace; add "
        "\"namespace.d = %.200s\" to [content], and write d: before each element's name",
        document_line(element), key, (const char *)element->name, (const char *)element->ns->href);
}

static const xmlChar *namespace_of(const xmlNode *element)
{
    return element->ns ? element->ns->href : NULL;
}

/* Else a forgotten prefix would load a column of nulls. An element in a third namespace is
 * somebody's extension, which may well have the same name. */
static bool is_truly_absent(struct xml_column *column, struct operand *operand, xmlNode *row,
                            struct error *err)
{
    xmlXPathObject *loose = apply(column, operand->loose, row);
    const xmlNode *found = loose ? first_of(loose) : NULL;
    if (found && found->type != XML_ELEMENT_NODE)
        found = found->type == XML_NAMESPACE_DECL ? NULL : found->parent;
    bool missed =
        found && found->type == XML_ELEMENT_NODE &&
        (!found->ns || !found->ns->prefix || xmlStrEqual(namespace_of(found), namespace_of(row)));
    xmlXPathFreeObject(loose);
    return !missed || xml_column_blame_namespace(column->key, found, err);
}

static bool read_operand(struct xml_column *column, struct operand *operand, xmlNode *row,
                         struct error *err)
{
    if (term_holds(&operand->term, row))
        return true;
    if (!term_apply(column, &operand->term, row, err))
        return false;
    if (first_of(operand->term.result))
        operand->doubts = 0;
    if (!operand->doubts)
        return true;
    operand->doubts--;
    return is_truly_absent(column, operand, row, err);
}

static bool is_nil(const xmlNode *node)
{
    if (node->type != XML_ELEMENT_NODE || node->children || !node->properties)
        return false;
    xmlChar *nil = xmlGetNsProp(node, (const xmlChar *)"nil",
                                (const xmlChar *)"http://www.w3.org/2001/XMLSchema-instance");
    bool is = text_equal((char *)nil, "true") || text_equal((char *)nil, "1");
    xmlFree(nil);
    return is;
}

static const char *keep_text(struct xml_column *column, xmlChar *text)
{
    text_replace(&column->text, memory_must(text));
    xmlFree(text);
    return column->text;
}

static const char *text_of_node(struct xml_column *column, xmlNode *node)
{
    if (!node || is_nil(node))
        return NULL;
    bool parent = node->type == XML_ELEMENT_NODE || node->type == XML_ATTRIBUTE_NODE;
    const xmlNode *child = parent ? node->children : NULL;
    if (child && !child->next && child->type == XML_TEXT_NODE)
        return (const char *)child->content;
    return keep_text(column, xmlXPathCastNodeToString(node));
}

static bool has_absent_operand(const struct xml_column *column)
{
    for (size_t i = 0; i < column->count; i++) {
        const xmlNode *node = first_of(column->operands[i].term.result);
        if (!node || is_nil(node))
            return true;
    }
    return false;
}

/* libxml2 would write 2000000000 as 2e+09, which is no integer to a database. */
static bool read_number(struct xml_column *column, const xmlNode *row, struct cell *cell,
                        struct error *err)
{
    double number = column->frame.result->floatval;
    if (isnan(number) && has_absent_operand(column))
        return true;
    char *text = text_format("%.*g", DBL_DIG, number + 0.0);
    free(column->text);
    cell->text = column->text = text;
    if (isfinite(number) && !strstr(text, "e+"))
        return true;
    return error_set(err, ERROR_INVALID, "line %" PRIu64 ": %s gives %s", document_line(row),
                     column->key,
                     isfinite(number) ? "a number of more than 15 digits, which XPath cannot keep"
                                      : "something that is not a number");
}

bool xml_column_read(struct xml_column *column, xmlNode *row, struct cell *cell, struct error *err)
{
    *cell = (struct cell){0};
    for (size_t i = 0; i < column->count; i++)
        if (!read_operand(column, &column->operands[i], row, err))
            return false;
    if (!column->is_path && !term_holds(&column->frame, row)) {
        xmlXPathRegisterVariableLookup(column->context, find_variable, column);
        if (!term_apply(column, &column->frame, row, err))
            return false;
    }
    xmlXPathObject *result = column->is_path ? column->operands->term.result : column->frame.result;
    if (result->type == XPATH_NODESET)
        cell->text = text_of_node(column, first_of(result));
    else if (result->type == XPATH_STRING)
        cell->text = (const char *)result->stringval;
    else if (result->type == XPATH_BOOLEAN)
        cell->text = result->boolval ? "true" : "false";
    else if (!read_number(column, row, cell, err))
        return false;
    cell->size = cell->text ? strlen(cell->text) : 0;
    return true;
}
