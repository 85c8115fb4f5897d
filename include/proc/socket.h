/* Finds the protocol and the addresses of another task's socket. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "record/descriptor.h"

struct socket_place {
    uint32_t pid, tid;
    int fd;
    uint64_t inode;
};

struct socket_details {
    struct socket_info info;
    char path[108]; /* a unix socket's own address */
    size_t path_length;
};

struct socket_lookup;

struct socket_lookup *socket_lookup_new(void);
void socket_lookup_free(struct socket_lookup *lookup);

/* What cannot be found is left zero. */
void socket_describe(struct socket_lookup *lookup, const struct socket_place *place,
                     struct socket_details *details);

/* Whether SO_RCVTIMEO or SO_SNDTIMEO is set: 1 or 0; or -1 if the socket cannot be asked. */
int socket_has_timeout(const struct socket_lookup *lookup, const struct socket_place *place,
                       int option);

/* Fills in the rest from /proc/TID/net, given the protocol's name. Slow with many sockets. */
void socket_search_tables(const struct socket_place *place, struct socket_details *details);

/* The inode of the other end of a TCP connection, if that is in the task's namespace; or 0. */
uint64_t socket_find_tcp_peer(uint32_t tid, const struct socket_info *info);

struct socket_holder {
    uint64_t inode; /* 0 if no process has it any more */
    unsigned state; /* TCP_LISTEN and its kin, for any protocol */
};

/* Finds a socket in the task's namespace that is bound to the same address; at best, a listener. */
bool socket_find_holder(uint32_t tid, const struct socket_details *wanted,
                        struct socket_holder *holder);
