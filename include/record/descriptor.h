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
    DESCRIPTOR_CUT = 2, /* the path lacks its first components */
};

/* Followed by text without a terminator, up to the chunk's end. */
struct descriptor_info {
    uint8_t kind;
    uint8_t flags;
    uint16_t mode;                       /* st_mode */
    uint32_t process;                    /* that a pidfd refers to; or 0 */
    uint32_t device_major, device_minor; /* st_rdev */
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
