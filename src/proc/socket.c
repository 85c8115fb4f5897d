#include "proc/socket.h"

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

struct socket_lookup {
    int diagnostics; /* a NETLINK_SOCK_DIAG socket; or -1 */
    bool may_borrow;
};

union any_sockaddr {
    struct sockaddr any;
    struct sockaddr_in inet;
    struct sockaddr_in6 inet6;
    struct sockaddr_un local;
    struct sockaddr_nl netlink;
};

/* A socket takes the traffic class of whoever gets a copy of it, where cgroup v1 has classes. */
static bool traffic_classes_are_in_use(void)
{
    AUTO_FREE char *text = file_read(NULL, "/proc/cgroups");
    bool in_use = false;
    unsigned hierarchy, groups;

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (sscanf(line, "net_%*s %u %u", &hierarchy, &groups) == 2 && hierarchy && groups > 1)
            in_use = true;
    return in_use;
}

struct socket_lookup *socket_lookup_new(void)
{
    struct socket_lookup *lookup = xmalloc(sizeof(*lookup));

    lookup->diagnostics = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    lookup->may_borrow = !traffic_classes_are_in_use();
    return lookup;
}

void socket_lookup_free(struct socket_lookup *lookup)
{
    if (lookup && lookup->diagnostics >= 0)
        close(lookup->diagnostics);
    free(lookup);
}

/* The kernel answers only for sockets in the tracer's network namespace. */
static uint64_t find_unix_peer(const struct socket_lookup *lookup, uint64_t inode)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {.nlmsg_len = sizeof(request),
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_UNIX,
         .udiag_ino = (uint32_t)inode,
         .udiag_show = UDIAG_SHOW_PEER,
         .udiag_cookie = {UINT32_MAX, UINT32_MAX}},
    };
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct nlattr first;
        uint32_t peer;
    } reply;

    if (send(lookup->diagnostics, &request, sizeof(request), 0) < 0 ||
        recv(lookup->diagnostics, &reply, sizeof(reply), MSG_DONTWAIT) != sizeof(reply))
        return 0;
    if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY || reply.body.udiag_ino != inode)
        return 0;
    return reply.first.nla_type == UNIX_DIAG_PEER ? reply.peer : 0;
}

/* A copy of the task's descriptor; or -1. */
static int borrow(const struct socket_place *place)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, place->pid, 0);
    struct stat status;

    if (process < 0)
        return -1;

    int copy = (int)syscall(SYS_pidfd_getfd, process, place->fd, 0);

    /* A thread may have other descriptors than its leader. */
    if (copy >= 0 && (fstat(copy, &status) < 0 || status.st_ino != place->inode)) {
        close(copy);
        return -1;
    }
    return copy;
}

static void take_endpoint(const union any_sockaddr *address, uint8_t bytes[16], uint16_t *port)
{
    if (address->any.sa_family == AF_INET) {
        memcpy(bytes, &address->inet.sin_addr, sizeof(address->inet.sin_addr));
        *port = ntohs(address->inet.sin_port);
    } else if (address->any.sa_family == AF_INET6) {
        memcpy(bytes, &address->inet6.sin6_addr, sizeof(address->inet6.sin6_addr));
        *port = ntohs(address->inet6.sin6_port);
    }
}

static uint16_t socket_option(int fd, int name)
{
    int value = 0;

    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof(value)});
    return (uint16_t)value;
}

static void ask_socket(int fd, struct socket_details *details)
{
    struct socket_info *info = &details->info;
    union any_sockaddr local = {.local = {0}}, remote = {.local = {0}};
    socklen_t length = sizeof(local);

    info->family = socket_option(fd, SO_DOMAIN);
    info->protocol = socket_option(fd, SO_PROTOCOL);
    if (getsockname(fd, &local.any, &length) < 0)
        return;
    if (info->family == AF_NETLINK) {
        info->peer = local.netlink.nl_pid;
    } else if (info->family == AF_UNIX) {
        size_t size = MIN(length - offsetof(struct sockaddr_un, sun_path), sizeof(details->path));

        memcpy(details->path, local.local.sun_path, size);
        details->path_length = details->path[0] ? strnlen(details->path, size) : size;
    } else if (info->family == AF_INET || info->family == AF_INET6) {
        take_endpoint(&local, info->local_address, &info->local_port);
        /* Unlike getpeername(), SO_PEERNAME answers while connecting. It needs the exact size. */
        if (getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &remote, &length) == 0)
            take_endpoint(&remote, info->remote_address, &info->remote_port);
    }
}

void socket_describe(struct socket_lookup *lookup, const struct socket_place *place,
                     struct socket_details *details)
{
    int copy = lookup->may_borrow ? borrow(place) : -1;

    memset(details, 0, sizeof(*details));
    getxattr(SHORT_PATH("/proc/%u/fd/%d", place->tid, place->fd), "system.sockprotoname",
             details->info.protocol_name, sizeof(details->info.protocol_name) - 1);
    if (copy >= 0) {
        ask_socket(copy, details);
        close(copy);
    } else {
        socket_search_tables(place, details);
    }
    if (details->info.family == AF_UNIX)
        details->info.peer = find_unix_peer(lookup, place->inode);
}

int socket_has_timeout(const struct socket_lookup *lookup, const struct socket_place *place,
                       int option)
{
    int copy = lookup->may_borrow ? borrow(place) : -1;
    struct timeval timeout = {0};

    if (copy < 0)
        return -1;
    getsockopt(copy, SOL_SOCKET, option, &timeout, &(socklen_t){sizeof(timeout)});
    close(copy);
    return timeout.tv_sec || timeout.tv_usec;
}
