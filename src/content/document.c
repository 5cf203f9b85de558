#include "eoio/content/document.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/content/complaints.h"

#include <libxml/SAX2.h>
#include <libxml/parserInternals.h>
#include <stdlib.h>
#include <string.h>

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

struct reading {
    const struct buffer *bytes;
    size_t offset;
    xmlParserCtxt *parser; /* The outermost; each entity gets one of its own. */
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
    size_t size = reading->complaints.errors ? 0 : reading->bytes->size - reading->offset;
    if (size > (size_t)room)
        size = (size_t)room;
    if (size)
        memcpy(into, reading->bytes->data + reading->offset, size);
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
}

static void on_end(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri)
{
    struct reading *reading = ((xmlParserCtxt *)context)->_private;
    reading->depth--;
    xmlSAX2EndElementNs(context, name, prefix, uri);
}

static int options_for(const struct buffer *bytes)
{
    /* A byte-order mark outranks the declaration (RFC 7303): editors change only the former. */
    const char *start = bytes->size ? bytes->data : "";
    bool marked = text_starts(start, "\xef\xbb\xbf") || text_starts(start, "\xff\xfe") ||
                  text_starts(start, "\xfe\xff");
    return XML_PARSE_NOENT | XML_PARSE_DTDATTR | XML_PARSE_NONET | XML_PARSE_NOCDATA |
           XML_PARSE_HUGE | XML_PARSE_BIG_LINES | XML_PARSE_COMPACT |
           (marked ? XML_PARSE_IGNORE_ENC : 0);
}

xmlDoc *document_parse(const struct buffer *bytes, struct error *err)
{
    struct reading reading = {.bytes = bytes};
    complaints_start(&reading.complaints);
    xmlParserCtxt *parser = reading.parser = memory_must(xmlNewParserCtxt());
    parser->_private = &reading;
    parser->sax->externalSubset = NULL;
    parser->sax->resolveEntity = NULL;
    parser->sax->entityDecl = on_entity_declared;
    parser->sax->getEntity = on_entity_used;
    parser->sax->startElementNs = on_start;
    parser->sax->endElementNs = on_end;
    xmlDoc *document = xmlCtxtReadIO(parser, feed, NULL, &reading, NULL, NULL, options_for(bytes));
    xmlFreeParserCtxt(parser);
    bool ok = document && !reading.complaints.errors;
    if (complaints_end(&reading.complaints, ok, ERROR_INVALID, "it cannot be read as XML", err))
        return document;
    xmlFreeDoc(document);
    return NULL;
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
