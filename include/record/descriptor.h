/* The data of CHUNK_DESCRIPTOR: what a descriptor was at the moment of the call. */
#pragma once

#include <stdint.h>

enum descriptor_kind {
    DESCRIPTOR_PATH,      /* the text is an absolute path */
    DESCRIPTOR_PIPE,      /* no text */
    DESCRIPTOR_SOCKET,    /* a struct socket_info comes before the text, a unix socket's address */
    DESCRIPTOR_ANONYMOUS, /* the text is as after "anon_inode:" in /proc: "[eventpoll]" */
    DESCRIPTOR_NAMESPACE, /* the text is its type: "mnt" */
};

enum {
    DESCRIPTOR_DELETED = 1,
    DESCRIPTOR_CUT = 2, /* the path lacks its first components, or all */
    /* With either of these, `filesystem` and `generation` take the place of st_rdev. */
    DESCRIPTOR_HAS_GENERATION = 4, /* the superblock's device, and the inode's generation */
    DESCRIPTOR_HAS_BIRTH = 8, /* st_dev, and the low bits of the time of birth in nanoseconds */
};

enum {
    DEVICE_MINOR_BITS = 20,
};

/* Followed by text without a terminator, up to the chunk's end. */
struct descriptor_info {
    uint8_t kind;
    uint8_t flags;
    uint16_t mode;    /* st_mode */
    uint32_t process; /* that a pidfd refers to; or 0 */
    union {
        struct {
            uint32_t device_major, device_minor; /* st_rdev */
        };
        struct {
            uint32_t filesystem; /* major << DEVICE_MINOR_BITS | minor */
            uint32_t generation; /* tells apart the files that have had this inode; or 0 */
        };
    };
    uint64_t inode;
};

/* Zero where unknown. An abstract unix address starts with a NUL. */
struct socket_info {
    char protocol_name[16];           /* terminated: "TCP", "UDPv6", "UNIX-STREAM", "NETLINK" */
    uint16_t family, protocol;        /* as given to socket() */
    uint16_t local_port, remote_port; /* in host order */
    uint8_t local_address[16], remote_address[16];
    uint64_t peer; /* a unix peer's inode, or a netlink socket's own port id */
};

enum {
    DNS_PORT = 53,
    DNS_COPY = 1232, /* the least string limit of a call on that port: a usual datagram's most */
};

static inline int socket_is_on_dns_port(const struct socket_info *socket)
{
    return socket->remote_port == DNS_PORT || socket->local_port == DNS_PORT;
}
