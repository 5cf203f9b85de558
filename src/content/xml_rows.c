/* The tree grows as the document is read. From time to time, the rows that are complete are
 * visited, and all that no XPath can reach any more is dropped. An element that loses children so
 * is "split". No XPath ever gives another value for that: where one might, nothing is dropped, or
 * the document is refused. */

#include "eoio/base/memory.h"
#include "eoio/content/complaints.h"
#include "eoio/content/document.h"
#include "eoio/content/query.h"
#include "eoio/content/row_formats.h"
#include "eoio/content/xml_column.h"

#include <inttypes.h>
#include <libxml/xpathInternals.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Weights, as in document.h. */
enum {
    BATCH = 256 << 10,
    /* Where there are landmarks, one may follow its rows in an element that weighs less. */
    PATIENCE = 8 << 20,
    LIMIT = 34 << 20,
    DEEPEST = 256,
};

struct xml_rows {
    struct row_reader reader;
    xmlXPathContext *context;
    struct reach reach;
    xmlXPathCompExpr *path;
    xmlXPathCompExpr *candidates; /* NULL if `path` finds the same. */
    xmlXPathCompExpr *loose;
    xmlXPathCompExpr *root; /* May be NULL. */
    struct xml_column **columns;
    size_t count;
};

struct pass {
    struct document_watcher watcher;
    struct xml_rows *xml;
    size_t due; /* The weight at which to drop again. */
    size_t depth;
    size_t before[DEEPEST + 1]; /* The weight when the open element of each depth began. */
    bool has_candidates;
    bool mixes_namespaces;  /* An element within the root declares a default namespace. */
    struct error lookalike; /* Why there may be no rows. */
};

/* What `_private` says of an element. */
static char split;
static char bearing; /* It is a candidate or holds one. */

static const char *name_of(const xmlNode *node)
{
    return (const char *)node->name;
}

static xmlXPathObject *find(const struct xml_rows *xml, xmlXPathCompExpr *path, xmlDoc *document)
{
    xml->context->doc = document;
    xml->context->node = (xmlNode *)document;
    xml->context->contextSize = xml->context->proximityPosition = 1;
    return xmlXPathCompiledEval(path, xml->context);
}

static int count_of(const xmlXPathObject *found)
{
    return found ? xmlXPathNodeSetGetLength(found->nodesetval) : 0;
}

static bool visit_row(struct xml_rows *xml, xmlNode *row, int count, struct error *err)
{
    if (row->type != XML_ELEMENT_NODE)
        return error_set(err, ERROR_INVALID, "rows finds something that is not an element");
    xml->context->proximityPosition = (int)MIN(xml->reader.count + 1, INT_MAX);
    xml->context->contextSize = count;
    for (size_t i = 0; i < xml->count; i++)
        if (!xml_column_read(xml->columns[i], row, &xml->reader.cells[i], err))
            return false;
    return row_reader_add(&xml->reader, document_line(row), err);
}

static void look_for_lookalike(struct pass *pass, xmlDoc *document)
{
    xmlXPathObject *found = find(pass->xml, pass->xml->loose, document);
    const xmlNode *first = count_of(found) ? found->nodesetval->nodeTab[0] : NULL;
    if (first && first->type == XML_ELEMENT_NODE)
        xml_column_blame_namespace("rows", first, &pass->lookalike);
    xmlXPathFreeObject(found);
}

/* Else a part that was written with another default namespace would be left out in silence. Both
 * lists are in the document's order. */
static bool misses_no_row(struct pass *pass, xmlDoc *document, const xmlXPathObject *candidates,
                          struct error *err)
{
    xmlXPathObject *found = find(pass->xml, pass->xml->loose, document);
    const xmlNode *missed = NULL;
    for (int i = 0, next = 0; !missed && i < count_of(found); i++) {
        const xmlNode *node = found->nodesetval->nodeTab[i];
        if (next < count_of(candidates) && node == candidates->nodesetval->nodeTab[next])
            next++;
        else if (node->type == XML_ELEMENT_NODE && (!node->ns || !node->ns->prefix))
            missed = node;
    }
    xmlXPathFreeObject(found);
    return !missed ||
           error_set(err, ERROR_INVALID,
                     "line %" PRIu64 ": rows misses this <%.80s>, because of its namespace. Write "
                     "*[local-name() = '%.80s'] to take it too, and add a test of namespace-uri() "
                     "to leave it out",
                     document_line(missed), name_of(missed), name_of(missed));
}

static bool visit_rows(struct pass *pass, xmlDoc *document, const xmlXPathObject *candidates,
                       struct error *err)
{
    struct xml_rows *xml = pass->xml;
    pass->has_candidates |= count_of(candidates) > 0;
    if (!pass->has_candidates && !pass->lookalike.kind)
        look_for_lookalike(pass, document);
    if (pass->has_candidates && pass->lookalike.kind && pass->mixes_namespaces)
        return error_copy(err, &pass->lookalike);
    if (pass->has_candidates && pass->mixes_namespaces &&
        !misses_no_row(pass, document, candidates, err))
        return false;
    xmlXPathObject *fewer = xml->candidates ? find(xml, xml->path, document) : NULL;
    const xmlXPathObject *found = xml->candidates ? fewer : candidates;
    bool ok = found != NULL;
    for (int i = 0; ok && i < count_of(found); i++)
        ok = visit_row(xml, found->nodesetval->nodeTab[i], count_of(found), err);
    for (size_t i = 0; i < xml->count; i++)
        xml_column_forget(xml->columns[i]);
    xmlXPathFreeObject(fewer);
    return ok;
}

static bool holds_landmark(const struct reach *reach, const xmlNode *parent)
{
    for (const xmlNode *node = parent->children; node; node = node->next) {
        if (node->type != XML_ELEMENT_NODE)
            continue;
        const struct landmark *landmark = reach_find(reach, name_of(node));
        if ((landmark && landmark->anywhere) || holds_landmark(reach, node))
            return true;
    }
    return false;
}

/* Of a split element's child. */
static bool is_reachable(const struct reach *reach, const xmlNode *node)
{
    if (node->type != XML_ELEMENT_NODE)
        return false;
    bool anywhere = false;
    for (size_t i = 0; i < reach->count; i++)
        anywhere |= reach->landmarks[i].anywhere;
    return reach_find(reach, name_of(node)) || (anywhere && holds_landmark(reach, node));
}

static bool encloses(const xmlNode *element, const xmlNode *open)
{
    while (open && open != element)
        open = open->parent;
    return open != NULL;
}

/* `open` is the innermost element that has not ended. */
static bool may_split(const struct reach *reach, const xmlNode *element, const xmlNode *open)
{
    const struct landmark *landmark = reach_find(reach, name_of(element));
    if (landmark && landmark->valued)
        return false;
    for (const xmlNode *node = element->children; node; node = node->next) {
        if (node->_private == &split || encloses(node, open)) {
            if (!may_split(reach, node, open))
                return false;
        } else if (node->_private == &bearing && is_reachable(reach, node)) {
            return false;
        }
    }
    return true;
}

static void drop_within(const struct reach *reach, xmlNode *element, const xmlNode *open)
{
    element->_private = &split;
    for (xmlNode *node = element->children, *next = NULL; node; node = next) {
        next = node->next;
        bool is_open = encloses(node, open);
        if (is_open || node->_private == &split)
            drop_within(reach, node, open);
        if (!is_open && !is_reachable(reach, node)) {
            xmlUnlinkNode(node);
            xmlFreeNode(node);
        }
    }
}

/* Returns whether all of them have ended. */
static bool mark_candidates(const xmlXPathObject *candidates, const xmlNode *open)
{
    for (int i = 0; i < count_of(candidates); i++) {
        xmlNode *node = candidates->nodesetval->nodeTab[i];
        if (encloses(node, open))
            return false;
        for (; node->type == XML_ELEMENT_NODE && !node->_private; node = node->parent)
            node->_private = &bearing;
    }
    return true;
}

/* Visits the rows so far and drops them, if that can be done. At the end, `open` is NULL. */
static bool advance(struct pass *pass, xmlDoc *document, const xmlNode *open, struct error *err)
{
    struct xml_rows *xml = pass->xml;
    xmlNode *root = xmlDocGetRootElement(document);
    struct complaints complaints;
    complaints_start(&complaints);
    xmlXPathOrderDocElems(document);
    xmlXPathObject *found = find(xml, xml->candidates ? xml->candidates : xml->path, document);
    bool drops = open && mark_candidates(found, open) && may_split(&xml->reach, root, open);
    bool ok = found && ((open && !drops) || visit_rows(pass, document, found, err));
    xmlXPathFreeObject(found);
    if (ok && drops) {
        drop_within(&xml->reach, root, open);
        pass->watcher.weight = document_weight(document);
    }
    pass->due = pass->watcher.weight + MAX(BATCH, pass->watcher.weight / 4);
    bool broken = complaints.errors || (!ok && !err->kind);
    return complaints_end(&complaints, !broken, ERROR_INVALID, "an XPath fails on it", err) && ok;
}

static bool on_opened(struct document_watcher *watcher, xmlNode *element, struct error *err)
{
    struct pass *pass = (struct pass *)watcher;
    pass->before[++pass->depth] = watcher->weight;
    for (const xmlNs *ns = element->nsDef; ns && pass->depth > 1; ns = ns->next)
        pass->mixes_namespaces |= !ns->prefix;
    const struct landmark *landmark =
        pass->has_candidates ? reach_find(&pass->xml->reach, name_of(element)) : NULL;
    if (!landmark || !landmark->ahead ||
        (!landmark->anywhere && element->parent->_private != &split))
        return true;
    return error_set(err, ERROR_INVALID,
                     "line %" PRIu64 ": <%.80s> comes after rows whose XPaths may look at it. In a "
                     "file this large, that must come first; let each path lead only to the row, "
                     "its ancestors' attributes, and fields before it",
                     document_line(element), name_of(element));
}

static bool on_closed(struct document_watcher *watcher, xmlNode *element, struct error *err)
{
    struct pass *pass = (struct pass *)watcher;
    const struct reach *reach = &pass->xml->reach;
    xmlNode *open = element->parent;
    if (!--pass->depth || reach->whole || watcher->weight < pass->due)
        return true;
    size_t own = watcher->weight - MIN(watcher->weight, pass->before[pass->depth]);
    if (open->_private != &split && own < (reach->count ? PATIENCE : BATCH))
        return true;
    return advance(pass, element->doc, open, err);
}

static bool on_growing(struct document_watcher *watcher, int line, struct error *err)
{
    return watcher->weight <= LIMIT ||
           error_set(err, ERROR_INVALID,
                     "line %d: too much of it would have to be held in memory at once. Either one "
                     "row is over 16 MiB, or the XPaths count rows or look from one at others",
                     line);
}

/* Even where a file may have no rows, one of another kind is not such a file. */
static bool is_rightly_empty(struct pass *pass, xmlDoc *document, struct error *err)
{
    struct xml_rows *xml = pass->xml;
    if (pass->has_candidates)
        return true;
    if (pass->lookalike.kind)
        return error_copy(err, &pass->lookalike);
    if (!xml->root)
        return true;
    struct complaints complaints;
    complaints_start(&complaints);
    xmlXPathObject *found = find(xml, xml->root, document);
    bool expected = count_of(found);
    xmlXPathFreeObject(found);
    complaints_end(&complaints, true, ERROR_INVALID, "", err);
    const xmlNode *root = xmlDocGetRootElement(document);
    return expected || error_set(err, ERROR_INVALID,
                                 "line %" PRIu64 ": its root is <%.80s>%s%.200s, and rows starts "
                                 "with another",
                                 document_line(root), name_of(root), root->ns ? " in " : "",
                                 root->ns ? (const char *)root->ns->href : "");
}

static bool each(struct row_reader *reader, const struct source *payload, struct error *err)
{
    struct xml_rows *xml = (struct xml_rows *)reader;
    struct pass pass = {.watcher = {on_opened, on_closed, on_growing, 0}, .xml = xml};
    for (size_t i = 0; i < xml->count; i++)
        xml_column_reset(xml->columns[i]);
    xmlDoc *document = document_watch(payload, &pass.watcher, err);
    bool ok =
        document && advance(&pass, document, NULL, err) && is_rightly_empty(&pass, document, err);
    xmlFreeDoc(document);
    error_clear(&pass.lookalike);
    return ok;
}

static void free_reader(struct row_reader *reader)
{
    struct xml_rows *xml = (struct xml_rows *)reader;
    for (size_t i = 0; i < xml->count; i++)
        xml_column_free(xml->columns[i]);
    free(xml->columns);
    xmlXPathFreeCompExpr(xml->path);
    xmlXPathFreeCompExpr(xml->candidates);
    xmlXPathFreeCompExpr(xml->loose);
    xmlXPathFreeCompExpr(xml->root);
    xmlXPathFreeContext(xml->context);
    reach_free(&xml->reach);
    free(xml);
}

static bool is_valid(const char *expression, const struct texts *namespaces, struct error *err)
{
    struct query *query = query_new(expression, namespaces, err);
    query_free(query);
    return query != NULL;
}

static xmlXPathCompExpr *compile(const struct xml_rows *xml, const char *expression)
{
    return expression ? xmlXPathCtxtCompile(xml->context, (const xmlChar *)expression) : NULL;
}

/* Returns whether it finds nodes. */
static bool compile_path(struct xml_rows *xml, const char *path)
{
    struct reach_rows made = reach_add_rows(&xml->reach, path);
    char *loose = reach_loosen(made.candidates);
    xml->path = compile(xml, path);
    xml->candidates = text_equal(made.candidates, path) ? NULL : compile(xml, made.candidates);
    xml->loose = compile(xml, loose);
    xml->root = compile(xml, made.root);
    free(loose);
    free(made.candidates);
    free(made.root);

    xmlDoc *empty = memory_must(xmlNewDoc(NULL));
    xmlXPathObject *found = find(xml, xml->path, empty);
    bool nodes = found && found->type == XPATH_NODESET && !count_of(found);
    xmlXPathFreeObject(found);
    xmlFreeDoc(empty);
    return nodes;
}

struct row_reader *xml_rows_new(const struct row_settings *settings, struct error *err)
{
    static const struct row_format format = {each, free_reader};
    const struct texts *columns = &settings->columns;
    bool ok = query_check_namespaces(&settings->namespaces, err) &&
              is_valid(settings->path, &settings->namespaces, err);
    for (size_t i = 0; ok && i < columns->count; i++)
        ok = is_valid(strchr(columns->items[i], '=') + 1, &settings->namespaces, err);
    if (!ok)
        return NULL;

    struct complaints complaints;
    complaints_start(&complaints);
    struct xml_rows *xml = memory_new(1, sizeof *xml);
    xml->reader.format = &format;
    xml->context = query_context(&settings->namespaces);
    xmlXPathContextSetCache(xml->context, 1, -1, 0);
    ok = compile_path(xml, settings->path);
    xml->columns = memory_new(columns->count, sizeof(struct xml_column *));
    for (; xml->count < columns->count; xml->count++)
        xml->columns[xml->count] =
            xml_column_new(columns->items[xml->count], xml->context, &xml->reach);
    if (complaints_end(&complaints, ok && !complaints.errors, ERROR_USAGE,
                       ok ? "eoio cannot follow this XPath"
                          : "expected csv, or an XPath that finds elements, such as /Orders/Order",
                       err))
        return &xml->reader;
    free_reader(&xml->reader);
    return NULL;
}
