#include "eoio/content/document.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/content/complaints.h"

#include <libxml/SAX2.h>
#include <libxml/parserInternals.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* These stand in for libxml2's own limits, which come only together with one of 10 MB on a text
 * node: too little for an order with an attachment. */
enum {
    DEPTH_LIMIT = 256,
    ATTRIBUTE_LIMIT = 1000,
    EXPANSION_LIMIT = 1 << 20,
    ENTITY_DEPTH_LIMIT = 16,
};

/* How SAX2 lays out an attribute. */
enum {
    ATTRIBUTE_VALUE = 3,
    ATTRIBUTE_END = 4,
    ATTRIBUTE_SLOTS = 5,
};

/* What a tree takes of memory. A text's room doubles as it grows. */
enum {
    NODE_WEIGHT = sizeof(xmlNode) + 16,
    BYTE_WEIGHT = 2,
};

struct reading {
    const struct source *source;
    uint64_t offset;
    struct document_watcher *watcher; /* May be NULL. */
    struct error failure;             /* Of the source or the watcher. */
    xmlParserCtxt *parser;            /* The outermost; each entity gets one of its own. */
    struct complaints complaints;
    int depth;
    size_t expanded;
};

static const char too_many_attributes[] =
    "an element has more than 1000 attributes or namespaces, which is the limit";
static const char too_much_expansion[] =
    "its entities and defaults expand past the limit of 1 MiB or 16 levels";

static void note(struct reading *reading, const char *why)
{
    if (!reading->complaints.errors)
        complaints_add(&reading->complaints, xmlSAX2GetLineNumber(reading->parser), why);
}

static void refuse(xmlParserCtxt *parser, const char *why)
{
    note(parser->_private, why);
    parser->wellFormed = 0;
    xmlStopParser(parser);
}

/* Ends the input at the first fault, so that a refusal is quick. */
static int feed(void *context, char *into, int room)
{
    struct reading *reading = context;
    /* The parser compares a tag's attributes in pairs before it reports the tag. Its table of
     * them grows by doubling. */
    if (reading->parser->maxatts > 4 * ATTRIBUTE_SLOTS * ATTRIBUTE_LIMIT ||
        reading->parser->nsNr > 2 * ATTRIBUTE_LIMIT)
        note(reading, too_many_attributes);
    if (reading->complaints.errors || reading->failure.kind)
        return 0;
    const struct source *source = reading->source;
    struct document_watcher *watcher = reading->watcher;
    size_t size = (size_t)MIN(source->size - reading->offset, (uint64_t)room);
    if (watcher) {
        watcher->weight += BYTE_WEIGHT * size;
        if (!watcher->growing(watcher, xmlSAX2GetLineNumber(reading->parser), &reading->failure))
            return 0;
    }
    if (size && !source->read(source, reading->offset, into, size, &reading->failure))
        return 0;
    reading->offset += size;
    return (int)size;
}

/* Only plain text is accepted. What copies of markup cost cannot be told from its length. */
static void on_entity_declared(void *context, const xmlChar *name, int type, const xmlChar *public,
                               const xmlChar *system, xmlChar *content)
{
    const char *kind = "an external entity";
    if (type == XML_INTERNAL_PARAMETER_ENTITY)
        kind = "a parameter entity";
    else if (type == XML_INTERNAL_GENERAL_ENTITY)
        kind = xmlStrchr(content, '<') ? "an entity with markup" : NULL;
    if (!kind) {
        xmlSAX2EntityDecl(context, name, type, public, system, content);
        return;
    }
    char *why =
        text_format("\"%.80s\" is %s, which eoio does not accept", (const char *)name, kind);
    refuse(context, why);
    free(why);
}

/* Counts all that one use of `entity` comes to, before the parser builds any of it. */
// NOLINTNEXTLINE(misc-no-recursion): ENTITY_DEPTH_LIMIT bounds it.
static bool afford(struct reading *reading, const xmlEntity *entity, int depth)
{
    const char *text = entity->content ? (const char *)entity->content : "";
    reading->expanded += strlen(text) + 1;
    bool ok = reading->expanded <= EXPANSION_LIMIT && depth <= ENTITY_DEPTH_LIMIT;
    for (const char *at = strchr(text, '&'); ok && at; at = strchr(at + 1, '&')) {
        char *name = text_slice(at + 1, strcspn(at + 1, "&;"));
        const xmlEntity *inner = xmlGetDocEntity(entity->doc, (const xmlChar *)name);
        free(name);
        if (inner && inner->etype == XML_INTERNAL_GENERAL_ENTITY)
            ok = afford(reading, inner, depth + 1);
    }
    return ok;
}

static xmlEntity *on_entity_used(void *context, const xmlChar *name)
{
    xmlParserCtxt *parser = context;
    xmlEntity *entity = xmlGetDocEntity(parser->myDoc, name);
    if (!entity || afford(parser->_private, entity, 1))
        return entity;
    refuse(parser, too_much_expansion);
    return NULL;
}

static size_t own_weight(const xmlNode *node)
{
    size_t nodes = 1;
    if (node->type != XML_ELEMENT_NODE)
        return NODE_WEIGHT;
    for (const xmlAttr *at = node->properties; at; at = at->next)
        nodes += 2;
    for (const xmlNs *at = node->nsDef; at; at = at->next)
        nodes++;
    return nodes * NODE_WEIGHT;
}

static size_t weight_if_text(const xmlNode *node)
{
    return node && node->type == XML_TEXT_NODE ? NODE_WEIGHT : 0;
}

static void tell_opened(struct reading *reading, xmlParserCtxt *parser)
{
    struct document_watcher *watcher = reading->watcher;
    xmlNode *element = memory_must(parser->node);
    /* Its own `line` ends at 65535. */
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    element->psvi = (void *)(uintptr_t)(unsigned)xmlSAX2GetLineNumber(parser);
    watcher->weight += own_weight(element) + weight_if_text(element->prev);
    if (reading->failure.kind || !watcher->opened(watcher, element, &reading->failure))
        xmlStopParser(parser);
}

static void tell_closed(struct reading *reading, xmlParserCtxt *parser, xmlNode *element)
{
    struct document_watcher *watcher = reading->watcher;
    watcher->weight += weight_if_text(element->last);
    if (reading->failure.kind || reading->complaints.errors ||
        !watcher->closed(watcher, element, &reading->failure))
        xmlStopParser(parser);
}

static void on_comment(void *context, const xmlChar *text)
{
    struct reading *reading = ((xmlParserCtxt *)context)->_private;
    reading->watcher->weight += 2 * NODE_WEIGHT;
    xmlSAX2Comment(context, text);
}

static void on_instruction(void *context, const xmlChar *target, const xmlChar *text)
{
    struct reading *reading = ((xmlParserCtxt *)context)->_private;
    reading->watcher->weight += 2 * NODE_WEIGHT;
    xmlSAX2ProcessingInstruction(context, target, text);
}

/* The tables of IDs and references to them would grow with the document. */
static void on_document(void *context)
{
    xmlParserCtxt *parser = context;
    parser->loadsubset |= XML_SKIP_IDS;
    xmlSAX2StartDocument(context);
}

static void on_start(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri,
                     int namespace_count, const xmlChar **namespaces, int count, int defaulted,
                     const xmlChar **attributes)
{
    xmlParserCtxt *parser = context;
    struct reading *reading = parser->_private;
    /* A DTD's defaults are written once and copied to every element, as entities are. */
    for (int i = count - defaulted; i < count; i++) {
        const xmlChar **slots = attributes + (ptrdiff_t)i * ATTRIBUTE_SLOTS;
        reading->expanded += (size_t)(slots[ATTRIBUTE_END] - slots[ATTRIBUTE_VALUE]) + 1;
    }
    for (int i = 0; parser->attsDefault && i < 2 * namespace_count; i++)
        reading->expanded += (size_t)xmlStrlen(namespaces[i]) + 1;

    if (++reading->depth > DEPTH_LIMIT)
        refuse(parser, "its elements nest deeper than the limit of 256");
    else if (count + namespace_count > ATTRIBUTE_LIMIT)
        refuse(parser, too_many_attributes);
    else if (reading->expanded > EXPANSION_LIMIT)
        refuse(parser, too_much_expansion);
    else
        xmlSAX2StartElementNs(parser, name, prefix, uri, namespace_count, namespaces, count,
                              defaulted, attributes);
    if (reading->watcher && !reading->complaints.errors)
        tell_opened(reading, parser);
}

static void on_end(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri)
{
    xmlParserCtxt *parser = context;
    struct reading *reading = parser->_private;
    xmlNode *element = parser->node;
    reading->depth--;
    xmlSAX2EndElementNs(context, name, prefix, uri);
    if (reading->watcher && element)
        tell_closed(reading, parser, element);
}

static int options_for(const char *start)
{
    /* A byte-order mark outranks the declaration (RFC 7303): editors change only the former. */
    bool marked = text_starts(start, "\xef\xbb\xbf") || text_starts(start, "\xff\xfe") ||
                  text_starts(start, "\xfe\xff");
    return XML_PARSE_NOENT | XML_PARSE_DTDATTR | XML_PARSE_NONET | XML_PARSE_NOCDATA |
           XML_PARSE_HUGE | XML_PARSE_BIG_LINES | XML_PARSE_COMPACT |
           (marked ? XML_PARSE_IGNORE_ENC : 0);
}

/* The parser takes a NUL behind the root for the end. */
static bool has_unread(const struct reading *reading)
{
    const xmlParserInput *input = reading->parser->input;
    for (const xmlChar *at = input ? input->cur : NULL; at && at < input->end; at++)
        if (*at)
            return true;
    return reading->offset < reading->source->size;
}

xmlDoc *document_watch(const struct source *source, struct document_watcher *watcher,
                       struct error *err)
{
    char start[4] = "";
    if (source->size && !source->read(source, 0, start, MIN(source->size, sizeof start - 1), err))
        return NULL;
    struct reading reading = {.source = source, .watcher = watcher};
    complaints_start(&reading.complaints);
    xmlParserCtxt *parser = reading.parser = memory_must(xmlNewParserCtxt());
    parser->_private = &reading;
    parser->sax->externalSubset = NULL;
    parser->sax->resolveEntity = NULL;
    parser->sax->entityDecl = on_entity_declared;
    parser->sax->getEntity = on_entity_used;
    parser->sax->startElementNs = on_start;
    parser->sax->endElementNs = on_end;
    if (watcher) {
        parser->sax->startDocument = on_document;
        parser->sax->comment = on_comment;
        parser->sax->processingInstruction = on_instruction;
    }
    xmlDoc *document = xmlCtxtReadIO(parser, feed, NULL, &reading, NULL, NULL, options_for(start));
    if (watcher && document && !reading.complaints.errors && has_unread(&reading))
        complaints_add(&reading.complaints, 0, "other bytes follow its end");
    xmlFreeParserCtxt(parser);
    bool ok = document && !reading.complaints.errors;
    ok = complaints_end(&reading.complaints, ok, ERROR_INVALID, "it cannot be read as XML", err);
    if (reading.failure.kind)
        ok = error_copy(err, &reading.failure);
    error_clear(&reading.failure);
    if (ok)
        return document;
    xmlFreeDoc(document);
    return NULL;
}

xmlDoc *document_parse(const struct buffer *bytes, struct error *err)
{
    struct source source = source_of_buffer(bytes);
    return document_watch(&source, NULL, err);
}

static size_t text_weight(const xmlNode *node)
{
    return node && node->content ? BYTE_WEIGHT * strlen((const char *)node->content) : 0;
}

size_t document_weight(xmlDoc *document)
{
    size_t weight = 0;
    if (document->dict)
        weight =
            xmlDictGetUsage(document->dict) + (size_t)xmlDictSize(document->dict) * NODE_WEIGHT;
    for (xmlNode *node = document->children; node; node = document_next(node)) {
        weight += own_weight(node);
        if (node->type == XML_ELEMENT_NODE)
            for (const xmlAttr *at = node->properties; at; at = at->next)
                weight += text_weight(at->children);
        else if (node->type != XML_DTD_NODE)
            weight += text_weight(node);
    }
    return weight;
}

uint64_t document_line(const xmlNode *element)
{
    return (uintptr_t)element->psvi;
}

xmlNode *document_next(xmlNode *node)
{
    if (node->type == XML_ELEMENT_NODE && node->children)
        return node->children;
    while (node && !node->next)
        node = node->parent;
    return node ? node->next : NULL;
}

void document_normalise_text(char *text)
{
    static const char blanks[] = " \t\r\n";
    char *end = text;
    for (const char *at = text + strspn(text, blanks); *at; at += strspn(at, blanks)) {
        size_t size = strcspn(at, blanks);
        if (end > text)
            *end++ = ' ';
        memmove(end, at, size);
        end += size;
        at += size;
    }
    *end = '\0';
}

static void normalise_node(xmlNode *node)
{
    char *text = text_copy(node->content ? (const char *)node->content : "");
    document_normalise_text(text);
    if (!*text) {
        xmlUnlinkNode(node);
        xmlFreeNode(node);
    } else if (!xmlStrEqual(node->content, (const xmlChar *)text)) {
        xmlNodeSetContent(node, (const xmlChar *)text);
    }
    free(text);
}

void document_normalise(xmlDoc *document)
{
    for (xmlNode *node = xmlDocGetRootElement(document), *next = NULL; node; node = next) {
        next = document_next(node);
        if (node->type == XML_TEXT_NODE)
            normalise_node(node);
    }
}
