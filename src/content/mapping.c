#include "eoio/content/mapping.h"

#include "eoio/base/memory.h"
#include "eoio/content/complaints.h"
#include "eoio/content/document.h"

#include <libxml/uri.h>
#include <libxslt/imports.h>
#include <libxslt/security.h>
#include <libxslt/transform.h>
#include <libxslt/variables.h>
#include <libxslt/xsltutils.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHATTER_KEPT = 300
};

static const char report_start[] = "runtime error: ";

struct mapping {
    xsltStylesheet *style;
    xsltSecurityPrefs *rights;
    struct texts readable; /* The paths that document() may open. */
};

struct run {
    const struct mapping *mapping;
    xsltTransformContext *context;
    struct complaints complaints;
    int reports; /* Of errors by libxslt, which follow from the first. */
};

static void allow(struct mapping *mapping, xmlNode *node, const char *name)
{
    xmlChar *base = xmlNodeGetBase(node->doc, node);
    xmlChar *whole = xmlBuildURI((const xmlChar *)name, base);
    xmlURI *uri = whole ? xmlParseURI((const char *)whole) : NULL;
    if (uri && uri->path)
        texts_add(&mapping->readable, uri->path);
    xmlFreeURI(uri);
    xmlFree(whole);
    xmlFree(base);
}

static void allow_literals(struct mapping *mapping, xmlNode *node, const char *expression)
{
    for (const char *at = strstr(expression, "document"); at; at = strstr(at, "document")) {
        at += strlen("document");
        at += strspn(at, " ");
        if (*at != '(')
            continue;
        at += 1 + strspn(at + 1, " ");
        const char *end = *at == '\'' || *at == '"' ? strchr(at + 1, *at) : NULL;
        if (!end)
            continue;
        char *name = text_slice(at + 1, (size_t)(end - at - 1));
        allow(mapping, node, name);
        free(name);
    }
}

static void allow_named_in(struct mapping *mapping, xmlDoc *sheet)
{
    for (xmlNode *node = xmlDocGetRootElement(sheet); node; node = document_next(node)) {
        if (node->type != XML_ELEMENT_NODE)
            continue;
        for (const xmlAttr *attribute = node->properties; attribute; attribute = attribute->next)
            if (attribute->children && attribute->children->content)
                allow_literals(mapping, node, (const char *)attribute->children->content);
    }
}

static int may_read(xsltSecurityPrefs *rights, xsltTransformContext *context, const char *path)
{
    (void)rights;
    struct run *run = context->_private;
    for (size_t i = 0; i < run->mapping->readable.count; i++)
        if (text_equal(run->mapping->readable.items[i], path))
            return 1;
    complaints_add(&run->complaints, 0,
                   "document() opens only files that the stylesheet spells out:");
    return 0;
}

static void set_rights(struct mapping *mapping)
{
    static const xsltSecurityOption forbidden[] = {
        XSLT_SECPREF_WRITE_FILE, XSLT_SECPREF_CREATE_DIRECTORY, XSLT_SECPREF_READ_NETWORK,
        XSLT_SECPREF_WRITE_NETWORK};
    mapping->rights = memory_must(xsltNewSecurityPrefs());
    for (size_t i = 0; i < COUNT_OF(forbidden); i++)
        xsltSetSecurityPrefs(mapping->rights, forbidden[i], xsltSecurityForbid);
    xsltSetSecurityPrefs(mapping->rights, XSLT_SECPREF_READ_FILE, may_read);
    for (xsltStylesheet *style = mapping->style; style; style = xsltNextImport(style)) {
        allow_named_in(mapping, style->doc);
        for (const xsltDocument *included = style->docList; included; included = included->next)
            allow_named_in(mapping, included->doc);
    }
}

struct mapping *mapping_load(const char *path, struct error *err)
{
    struct mapping *mapping = memory_new(1, sizeof *mapping);
    struct complaints complaints;
    complaints_start(&complaints);
    xmlChar *uri = complaints_uri(&complaints, path);
    mapping->style = uri ? xsltParseStylesheetFile(uri) : NULL;
    xmlFree(uri);
    bool ok = mapping->style && !mapping->style->errors;
    if (ok)
        set_rights(mapping);
    if (complaints_end(&complaints, ok, ERROR_USAGE, path, err))
        return mapping;
    error_wrap(err, "cannot use the stylesheet");
    mapping_free(mapping);
    return NULL;
}

void mapping_free(struct mapping *mapping)
{
    if (!mapping)
        return;
    xsltFreeStylesheet(mapping->style);
    xsltFreeSecurityPrefs(mapping->rights);
    texts_free(&mapping->readable);
    free(mapping);
}

/* Takes xsl:message as well as errors. Earlier messages give way, so that the cause has room. */
__attribute__((format(printf, 2, 3))) static void on_message(void *context, const char *format, ...)
{
    struct run *run = context;
    va_list arguments;
    va_start(arguments, format);
    char *piece = text_vformat(format, arguments);
    va_end(arguments);
    if (run->context->state == XSLT_STATE_OK && !run->complaints.errors &&
        run->complaints.text.size > CHATTER_KEPT && !text_equal(piece, "\n"))
        buffer_cut(&run->complaints.text, 0);
    bool place = run->context->state != XSLT_STATE_OK && text_starts(piece, report_start);
    run->reports += place;
    if (run->reports <= 1)
        complaints_add_prose(&run->complaints, piece + (place ? strlen(report_start) : 0));
    free(piece);
}

/* As a string, never as an expression, and with only such characters as XML allows. */
static void pass(xsltTransformContext *context, const char *name, const char *bytes)
{
    char *value = text_printable(bytes ? bytes : "");
    xsltQuoteOneUserParam(context, (const xmlChar *)name, (const xmlChar *)value);
    free(value);
}

static bool serialise(struct run *run, xmlDoc *result, struct buffer *output)
{
    xmlChar *bytes = NULL;
    int size = 0;
    bool ok = xsltSaveResultToString(&bytes, &size, result, run->mapping->style) == 0;
    if (ok && size > 0)
        buffer_add(output, bytes, (size_t)size);
    else
        complaints_add(&run->complaints, 0, "the stylesheet made nothing of it");
    xmlFree(bytes);
    return !run->complaints.errors;
}

bool mapping_apply(struct mapping *mapping, xmlDoc *document, const struct content_facts *facts,
                   struct buffer *output, struct error *err)
{
    struct run run = {.mapping = mapping};
    complaints_start(&run.complaints);
    xsltTransformContext *context = memory_must(xsltNewTransformContext(mapping->style, document));
    run.context = context;
    context->_private = &run;
    xsltSetCtxtSecurityPrefs(mapping->rights, context);
    xsltSetTransformErrorFunc(context, &run, on_message);
    pass(context, "file", facts->file);
    pass(context, "lane", facts->lane);
    pass(context, "period", facts->period);
    pass(context, "seq", facts->seq);
    xmlDoc *result = xsltApplyStylesheetUser(mapping->style, document, NULL, NULL, NULL, context);
    bool ok = result && context->state == XSLT_STATE_OK && serialise(&run, result, output);
    xmlFreeDoc(result);
    xsltFreeTransformContext(context);
    return complaints_end(&run.complaints, ok, ERROR_INVALID, MAPPING_FAILED, err);
}
