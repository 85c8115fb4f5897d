/* The tables in /proc/TID/net, for when a socket cannot be asked directly. */
#include <inttypes.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "proc/socket.h"

/* An address is printed as 32-bit words in host order. */
static void parse_address(const char *digits, uint8_t address[16])
{
    for (size_t i = 0; i < strlen(digits) / 8; i++) {
        uint32_t word = 0;

        sscanf(digits + 8 * i, "%8x", &word);
        memcpy(address + 4 * i, &word, sizeof(word));
    }
}

/* Sets the addresses and ports, and gives the inode; or 0. */
static uint64_t parse_inet(const char *line, struct socket_info *info)
{
    char local[33], remote[33];
    uint64_t inode;

    if (sscanf(line, "%*s %32[0-9A-F]:%hx %32[0-9A-F]:%hx %*s %*s %*s %*s %*s %*s %" SCNu64, local,
               &info->local_port, remote, &info->remote_port, &inode) != 5)
        return 0;
    parse_address(local, info->local_address);
    parse_address(remote, info->remote_address);
    return inode;
}

static bool match_inet(const char *line, uint64_t wanted, struct socket_details *details)
{
    struct socket_info info = details->info;

    if (parse_inet(line, &info) != wanted)
        return false;
    details->info = info;
    return true;
}

static bool match_unix(const char *line, uint64_t wanted, struct socket_details *details)
{
    uint64_t inode;
    int end = 0;

    if (sscanf(line, "%*s %*s %*s %*s %*s %*s %" SCNu64 "%n", &inode, &end) != 1 || inode != wanted)
        return false;
    if (line[end]) {
        details->path_length = strnlen(line + end + 1, sizeof(details->path));
        memcpy(details->path, line + end + 1, details->path_length);
        if (details->path[0] == '@')
            details->path[0] = '\0';
    }
    return true;
}

static bool match_netlink(const char *line, uint64_t wanted, struct socket_details *details)
{
    uint16_t protocol;
    uint32_t port;
    uint64_t inode;

    if (sscanf(line, "%*s %hu %u %*s %*s %*s %*s %*s %*s %" SCNu64, &protocol, &port, &inode) !=
            3 ||
        inode != wanted)
        return false;
    details->info.protocol = protocol;
    details->info.peer = port;
    return true;
}

static const struct socket_table {
    const char *protocol_name, *file;
    uint16_t family, protocol;
    bool (*match)(const char *line, uint64_t wanted, struct socket_details *details);
} tables[] = {
    {"TCP", "tcp", AF_INET, IPPROTO_TCP, match_inet},
    {"TCPv6", "tcp6", AF_INET6, IPPROTO_TCP, match_inet},
    {"UDP", "udp", AF_INET, IPPROTO_UDP, match_inet},
    {"UDPv6", "udp6", AF_INET6, IPPROTO_UDP, match_inet},
    {"RAW", "raw", AF_INET, 0, match_inet},
    {"RAWv6", "raw6", AF_INET6, 0, match_inet},
    {"PING", "icmp", AF_INET, IPPROTO_ICMP, match_inet},
    {"PINGv6", "icmp6", AF_INET6, IPPROTO_ICMPV6, match_inet},
    {"UNIX", "unix", AF_UNIX, 0, match_unix},
    {"UNIX-STREAM", "unix", AF_UNIX, 0, match_unix},
    {"NETLINK", "netlink", AF_NETLINK, 0, match_netlink},
};

void socket_search_tables(const struct socket_place *place, struct socket_details *details)
{
    for (const struct socket_table *table = tables; table < tables + ARRAY_SIZE(tables); table++) {
        if (strcmp(table->protocol_name, details->info.protocol_name) != 0)
            continue;

        AUTO_FREE char *text = file_read(NULL, "/proc/%u/net/%s", place->tid, table->file);

        details->info.family = table->family;
        details->info.protocol = table->protocol;
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
            if (table->match(line, place->inode, details))
                break;
    }
}

/* One end may see as ::ffff:127.0.0.1 what the other sees as 127.0.0.1. */
static bool is_same_address(const uint8_t a[16], uint16_t a_family, const uint8_t b[16],
                            uint16_t b_family)
{
    if (a_family == b_family)
        return memcmp(a, b, 16) == 0;
    return memcmp(a + (a_family == AF_INET6 ? 12 : 0), b + (b_family == AF_INET6 ? 12 : 0), 4) == 0;
}

static uint64_t find_reverse(uint32_t tid, uint16_t family, const struct socket_info *info)
{
    AUTO_FREE char *text =
        file_read(NULL, "/proc/%u/net/%s", tid, family == AF_INET ? "tcp" : "tcp6");
    uint64_t found = 0;

    for (char *rest = text, *line; !found && (line = strsep(&rest, "\n"));) {
        struct socket_info other = {.family = family};
        uint64_t inode = parse_inet(line, &other);

        if (other.local_port == info->remote_port && other.remote_port == info->local_port &&
            is_same_address(other.local_address, family, info->remote_address, info->family))
            found = inode;
    }
    return found;
}

uint64_t socket_find_tcp_peer(uint32_t tid, const struct socket_info *info)
{
    return find_reverse(tid, AF_INET, info) ?: find_reverse(tid, AF_INET6, info);
}

static bool is_any_address(const uint8_t address[16])
{
    return memcmp(address, &in6addr_any, 16) == 0;
}

static bool overlaps(const struct socket_info *a, const struct socket_info *b)
{
    const struct socket_info *v6 = a->family == AF_INET6 ? a : b;

    if (a->local_port != b->local_port ||
        (a->family != b->family && !is_any_address(v6->local_address) &&
         !IN6_IS_ADDR_V4MAPPED(v6->local_address)))
        return false;
    return is_any_address(a->local_address) || is_any_address(b->local_address) ||
           is_same_address(a->local_address, a->family, b->local_address, b->family);
}

static bool holds(const char *line, uint16_t family, const struct socket_details *wanted,
                  struct socket_holder *holder)
{
    struct socket_details found = {.info.family = family};
    unsigned flags;

    if (family != AF_UNIX) {
        holder->inode = parse_inet(line, &found.info);
        return sscanf(line, "%*s %*s %*s %x", &holder->state) == 1 &&
               overlaps(&found.info, &wanted->info);
    }
    if (sscanf(line, "%*s %*s %*s %x %*s %*s %" SCNu64, &flags, &holder->inode) != 2)
        return false;
    holder->state = flags ? TCP_LISTEN : TCP_CLOSE;
    return match_unix(line, holder->inode, &found) && found.path_length == wanted->path_length &&
           memcmp(found.path, wanted->path, found.path_length) == 0;
}

/* The tables leave out a TCP socket that is only bound. Since 6.8, sock_diag lists those. */
static bool find_bound(uint16_t family, const struct socket_info *wanted,
                       struct socket_holder *holder)
{
    enum {
        BOUND_INACTIVE = 13
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{sizeof(request), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
                 {(uint8_t)family, IPPROTO_TCP, .idiag_states = 1 << BOUND_INACTIVE}};
    uint64_t buffer[1024];
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    ssize_t left = fd < 0 ? -1 : send(fd, &request, sizeof(request), 0);

    while (left >= 0 && !holder->state &&
           (left = recv(fd, buffer, sizeof(buffer), MSG_DONTWAIT)) > 0) {
        for (const struct nlmsghdr *reply = (void *)buffer;
             NLMSG_OK(reply, left) && reply->nlmsg_type == SOCK_DIAG_BY_FAMILY;
             reply = NLMSG_NEXT(reply, left)) {
            const struct inet_diag_msg *bound = NLMSG_DATA(reply);
            struct socket_info info = {.family = family,
                                       .local_port = ntohs(bound->id.idiag_sport)};

            memcpy(info.local_address, bound->id.idiag_src, sizeof(info.local_address));
            if (overlaps(&info, wanted))
                *holder = (struct socket_holder){bound->idiag_inode, TCP_CLOSE};
        }
    }
    return holder->state;
}

bool socket_find_holder(uint32_t tid, const struct socket_details *wanted,
                        struct socket_holder *holder)
{
    const char *name = wanted->info.protocol_name;
    struct socket_holder found;

    *holder = (struct socket_holder){0};
    if (!wanted->info.local_port && !wanted->path_length)
        return false;
    for (const struct socket_table *table = tables; table < tables + ARRAY_SIZE(tables); table++) {
        AUTO_FREE char *text = strncmp(table->protocol_name, name, strlen("TCP")) == 0
                                   ? file_read(NULL, "/proc/%u/net/%s", tid, table->file)
                                   : NULL;

        for (char *rest = text, *line; holder->state != TCP_LISTEN && (line = strsep(&rest, "\n"));)
            if (holds(line, table->family, wanted, &found) &&
                (!holder->inode || found.state == TCP_LISTEN))
                *holder = found;
    }
    return holder->state || (starts_with(name, "TCP") && tid == (uint32_t)getpid() &&
                             (find_bound(AF_INET, &wanted->info, holder) ||
                              find_bound(AF_INET6, &wanted->info, holder)));
}
