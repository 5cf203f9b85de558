#include "eoio/audit/html.h"

#include "eoio/base/text.h"

#include <stdlib.h>
#include <string.h>

void html_element(struct buffer *out, const char *tag, const char *text)
{
    char *shown = text_printable(text ? text : "");
    buffer_format(out, "<%s>", tag);
    for (const char *at = shown; *at;) {
        size_t plain = strcspn(at, "&<>");
        buffer_add(out, at, plain);
        at += plain;
        if (*at)
            buffer_format(out, "&#%d;", *at++);
    }
    buffer_format(out, "</%.*s>", (int)strcspn(tag, " "), tag);
    free(shown);
}
