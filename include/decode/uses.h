/* The files and sockets that a call uses, and the bytes that it moves, by its roles. */
#pragma once

#include <sys/socket.h>

#include "decode/descriptor.h"
#include "decode/pool.h"

enum {
    MAX_MESSAGES = 1024, /* that the kernel takes in one call */
};

/* Zeroed is none. An IPv4-mapped address is given as IPv4, and unused bytes are zero. */
struct socket_address {
    uint16_t family, port;
    uint8_t host[16];
    uint8_t path_length;
    char path[109]; /* of a unix socket; an abstract one starts with a NUL */
};

void socket_address_set(struct socket_address *address, uint16_t family, const uint8_t *host,
                        uint16_t port);
void socket_address_set_path(struct socket_address *address, const void *path, size_t length);
/* Returns false unless `value` is an IP or unix address. */
bool socket_address_of(const struct value *value, struct socket_address *address);

/* `socket` may be NULL. */
static inline bool socket_is_ip(const struct socket_info *socket)
{
    return socket && (socket->family == AF_INET || socket->family == AF_INET6);
}

/* With neither a descriptor's name nor a path, it is a file that the source could not name. */
struct call_use {
    int fd; /* or -1 */
    bool is_named, reads, writes;
    bool is_new;    /* the call opened or accepted it */
    uint16_t needs; /* of `path`: enum path_use */
    struct decoded_descriptor descriptor;
    const struct text *path; /* that was looked up, absolute if its directory is known; or NULL */
    const struct value *address; /* of the other end, where the call has one; or NULL */
    uint64_t bytes;
};

/* Valid until the next call_uses_find(). */
struct call_uses {
    const struct syscall *syscall; /* whose roles apply; or NULL */
    struct call_use *list;         /* one for each message of a call that has several */
    size_t count;
    uint64_t read, written;
    bool lacks_bytes; /* it moved some that were not captured */
    bool accepts;     /* the first use is of a listening socket */

    /* The rest is private. */
    size_t capacity;
    struct text paths[2];
    struct call_decoder *decoder;
};

void call_uses_init(struct call_uses *uses, struct decoders *decoders);
void call_uses_destroy(struct call_uses *uses);
/* For an ITEM_FINISHED. */
void call_uses_find(struct call_uses *uses, const struct item *item);

/* What the bytes take; and with `names`, the files and sockets too. */
static inline struct capture_wants call_uses_wants(bool names)
{
    return (struct capture_wants){.paths = names,
                                  .memory = true,
                                  .descriptors = names,
                                  .bare_polls = true,
                                  .working_directory = names,
                                  .array_limit = MAX_MESSAGES};
}
