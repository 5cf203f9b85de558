#include "eoio/sftp/transport.h"

bool transport_send(struct transport *transport, size_t stream, struct backlog *from, size_t *size,
                    struct error *err)
{
    *size = backlog_size(from);
    if (*size == 0)
        return true;
    if (transport->calls->give)
        return transport->calls->give(transport, stream, from, size, err);
    if (!transport->calls->write(transport, stream, backlog_front(from), size, err))
        return false;
    backlog_use(from, *size);
    return true;
}

bool transport_receive(struct transport *transport, size_t stream, struct backlog *into,
                       size_t *size, struct error *err)
{
    if (transport->calls->take)
        return transport->calls->take(transport, stream, into, size, err);
    struct buffer *end = backlog_end(into);
    size_t start = end->size;
    bool ok = transport->calls->read(transport, stream, buffer_extend(end, *size), size, err);
    buffer_cut(end, start + (ok ? *size : 0));
    return ok;
}
