/* The data of CHUNK_NETLINK_FAMILIES: the generic netlink families at the time of a call. */
#pragma once

#include <stdint.h>

struct netlink_family {
    uint16_t id;
    char name[16]; /* padded with zeros */
};

/* As in linux/netlink.h, whose macros mix signs. */
enum {
    ATTRIBUTE_HEADER_SIZE = 4,
    ATTRIBUTE_TYPE_MASK = 0x3fff,
};

static inline uint64_t netlink_align(uint64_t length)
{
    return (length + 3) & ~UINT64_C(3);
}
