#ifndef EOIO_AUDIT_HTML_H
#define EOIO_AUDIT_HTML_H

#include "eoio/base/buffer.h"

/* <TAG>text</TAG>, where `tag` may carry attributes and `text` is any bytes or NULL. */
void html_element(struct buffer *out, const char *tag, const char *text);

#endif
