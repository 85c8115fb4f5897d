/* Reading what record/descriptor.h lays out. */
#pragma once

#include "decode/value.h"

/* Returns false if the bytes, which are untrusted, name nothing. The result points into them. */
static inline bool descriptor_unpack(const void *data, size_t length,
                                     struct decoded_descriptor *descriptor)
{
    const struct descriptor_info *info = data;
    const struct socket_info *socket = NULL;
    size_t fixed = sizeof(*info);

    if (length < fixed || info->kind > DESCRIPTOR_NAMESPACE ||
        (info->flags & DESCRIPTOR_CUT && length == fixed))
        return false;
    if (info->kind == DESCRIPTOR_SOCKET) {
        socket = (const void *)(info + 1);
        fixed += sizeof(*socket);
        if (length < fixed || !memchr(socket->protocol_name, 0, sizeof(socket->protocol_name)))
            return false;
    }
    *descriptor =
        (struct decoded_descriptor){*info, socket, (const char *)info + fixed, length - fixed};
    return true;
}
