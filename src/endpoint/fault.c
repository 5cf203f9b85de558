#include "eoio/endpoint/fault.h"

#include "eoio/base/json.h"
#include "eoio/base/text.h"

#include <libxml/parser.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char blanks[] = " \t\r\n";

/* The local name, even under a prefix that nobody declared. */
static const char *name_of(const xmlNode *node)
{
    const char *colon = strchr((const char *)node->name, ':');
    return colon ? colon + 1 : (const char *)node->name;
}

static xmlNode *child(xmlNode *parent, const char *name)
{
    xmlNode *node = xmlFirstElementChild(parent);
    while (node && !text_equal(name_of(node), name))
        node = xmlNextElementSibling(node);
    return node;
}

/* The node after `node` in document order, within `root`. Entities are not entered. */
static xmlNode *next_within(const xmlNode *root, xmlNode *node)
{
    if (node->type == XML_ELEMENT_NODE && node->children)
        return node->children;
    while (node != root && !node->next)
        node = node->parent;
    return node == root ? NULL : node->next;
}

/* Appends the text below `root`, if there is any, after `lead`. */
static void add_text(struct buffer *words, const char *lead, xmlNode *root)
{
    for (xmlNode *node = root; node; node = next_within(root, node)) {
        const char *text = node->type == XML_TEXT_NODE ? (const char *)node->content : NULL;
        if (text && text[strspn(text, blanks)]) {
            buffer_format(words, "%s%s", lead, text + strspn(text, blanks));
            lead = " ";
        }
    }
}

static void read_soap(struct reply_fault *fault, xmlNode *node)
{
    xmlNode *code = child(node, "faultcode");
    buffer_text(&fault->words, "SOAPFaultException:");
    add_text(&fault->words, " ", code ? code : child(node, "Code"));
    add_text(&fault->words, " - ", child(node, code ? "faultstring" : "Reason"));
    add_text(&fault->words, " - ", child(node, code ? "detail" : "Detail"));
}

/* The type of a row of a RETURN table or structure, or 0. SAP writes names in capitals, or in mixed
 * case for generated services. A mere <return><type> is some other service's data. */
static char bapi_type(xmlNode *row)
{
    if (row->type != XML_ELEMENT_NODE)
        return 0;
    const xmlNode *table = row->parent;
    if (!text_ends(name_of(row), "return") &&
        !(table->type == XML_ELEMENT_NODE && text_ends(name_of(table), "return")))
        return 0;
    struct buffer type = {0};
    add_text(&type, "", child(row, "Message") ? child(row, "Type") : child(row, "TYPE"));
    char letter = 0;
    if (type.size && strcspn(type.data, blanks) == 1)
        letter = type.data[0];
    buffer_free(&type);
    return letter;
}

static void read_bapi_rows(struct reply_fault *fault, xmlNode *root, const char *types)
{
    static const char *const fields[] = {"ID", "Id", "NUMBER", "Number", "MESSAGE", "Message"};
    for (xmlNode *row = root; row; row = next_within(root, row)) {
        char type = bapi_type(row);
        if (!type || !strchr(types, type))
            continue;
        buffer_format(&fault->words, "%sRETURN TYPE=%c", fault->words.size ? "; " : "BAPI ", type);
        for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
            add_text(&fault->words, " ", child(row, fields[i]));
    }
}

/* After an error nothing is booked, whatever else was said. After a mere warning it may be. */
static void read_bapi(struct reply_fault *fault, xmlNode *root)
{
    read_bapi_rows(fault, root, "EAX");
    if (fault->words.size)
        return;
    read_bapi_rows(fault, root, "W");
    fault->unknown = fault->words.size > 0;
}

static void read_root(struct reply_fault *fault, xmlNode *root, bool odata)
{
    const char *name = name_of(root);
    if (!strcasecmp(name, "html")) {
        fault->shape = REPLY_PAGE;
        return;
    }
    fault->shape = text_equal(name, "Envelope") ? REPLY_ENVELOPE : REPLY_XML;
    xmlNode *soap = fault->shape == REPLY_ENVELOPE ? child(child(root, "Body"), "Fault") : NULL;
    if (soap) {
        read_soap(fault, soap);
    } else if (odata && text_equal(name, "error")) {
        buffer_text(&fault->words, "error");
        add_text(&fault->words, " ", child(root, "code"));
        add_text(&fault->words, ": ", child(root, "message"));
    } else if (!odata) {
        read_bapi(fault, root);
    }
}

static void keep_quiet(void *context, const char *format, ...)
{
    (void)context, (void)format;
}

static void read_xml(struct reply_fault *fault, const char *bytes, size_t size,
                     const char *encoding, bool odata)
{
    /* Encoding errors bypass the parser's options. This handler belongs to our thread. */
    xmlGenericErrorFunc handler = xmlGenericError;
    void *handler_context = xmlGenericErrorContext;
    xmlSetGenericErrorFunc(NULL, keep_quiet);
    xmlParserCtxt *parser = xmlNewParserCtxt();
    xmlDoc *document = xmlCtxtReadMemory(parser, bytes, (int)size, NULL, encoding,
                                         XML_PARSE_RECOVER | XML_PARSE_NONET | XML_PARSE_NOCDATA |
                                             XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    xmlNode *root = xmlDocGetRootElement(document);
    if (root) {
        fault->well_formed = parser->wellFormed;
        read_root(fault, root, odata);
    } else if (*bytes == '<') {
        fault->shape = REPLY_XML;
    }
    xmlFreeDoc(document);
    xmlFreeParserCtxt(parser);
    xmlSetGenericErrorFunc(handler_context, handler);
}

/* The message is a string in version 4, and an object with a value before that. */
static void read_odata_json(struct reply_fault *fault, const struct buffer *body)
{
    json_t *answer = json_loadb(body->data, body->size, 0, NULL);
    const json_t *error = json_object_get(answer, "error");
    error = error ? error : json_object_get(answer, "odata.error");
    if (json_is_object(error)) {
        const char *code = json_get_text(error, "code");
        const char *message = json_get_text(error, "message");
        message = message ? message : json_get_text(json_object_get(error, "message"), "value");
        buffer_format(&fault->words, "error %s: %s", code ? code : "", message ? message : "");
    }
    json_decref(answer);
}

/* A $batch is accepted as a whole, while some of its parts fail and others do not. */
static void read_odata_batch(struct reply_fault *fault, const struct buffer *body)
{
    static const char start[] = "\nHTTP/1.1 ";
    for (const char *at = body->data; !fault->unknown && (at = strstr(at, start)); at++) {
        fault->unknown = at[strlen(start)] >= '3';
        if (fault->unknown)
            buffer_format(&fault->words, "a part of the batch failed: %s", at + strlen(start));
    }
}

/* Under MTOM the envelope is the first part. */
static void read_first_part(struct reply_fault *fault, const struct buffer *body)
{
    const char *start = strstr(body->data, "\r\n\r\n");
    const char *end = start ? strstr(start + 4, "\r\n--") : NULL;
    if (end)
        read_xml(fault, start + 4, (size_t)(end - start - 4), NULL, false);
    else
        fault->shape = REPLY_ENVELOPE;
}

struct reply_fault fault_find(const struct buffer *body, const char *content_type, bool odata)
{
    struct reply_fault fault = {.shape = REPLY_BLANK};
    size_t lead = body->size ? strspn(body->data, blanks) : 0;
    if (lead == body->size)
        return fault;
    fault.shape = REPLY_OTHER;
    const char *type = content_type ? content_type : "";
    /* The one encoding that servers name in the header alone, and libxml2 cannot see. */
    const char *encoding = strcasestr(type, "iso-8859-1") ? "ISO-8859-1" : NULL;
    if (odata && strcasestr(type, "multipart/mixed"))
        read_odata_batch(&fault, body);
    else if (strcasestr(type, "multipart/related"))
        read_first_part(&fault, body);
    else if (odata && body->data[lead] == '{')
        read_odata_json(&fault, body);
    else
        read_xml(&fault, body->data + lead, body->size - lead, encoding, odata);
    return fault;
}
