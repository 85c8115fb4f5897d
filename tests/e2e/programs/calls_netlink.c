/* Netlink messages, of which only queries reach the kernel. */
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "harness.h"

struct request {
    struct nlmsghdr header;
    uint8_t body[256];
};

static int open_netlink(int protocol)
{
    int fd = (int)MUST(CALL(socket, AF_NETLINK, SOCK_RAW, protocol));

    MUST(CALL(bind, fd, (&(struct sockaddr_nl){AF_NETLINK, .nl_pid = 0}), 12));
    return fd;
}

static struct request begin(int type, int flags, const void *body, size_t size)
{
    struct request request = {{NLMSG_LENGTH(size), type, NLM_F_REQUEST | flags, 1, 0}, {0}};

    memcpy(request.body, body, size);
    return request;
}

static void add(struct request *request, int type, const void *data, size_t size)
{
    uint8_t *end = (uint8_t *)request + NLMSG_ALIGN(request->header.nlmsg_len);

    memcpy(end, &(struct nlattr){NLA_HDRLEN + size, type}, NLA_HDRLEN);
    memcpy(end + NLA_HDRLEN, data, size);
    request->header.nlmsg_len = end - (uint8_t *)request + NLA_HDRLEN + NLA_ALIGN(size);
}

static void send_request(int fd, struct request request)
{
    CALL(sendto, fd, &request, request.header.nlmsg_len, 0, NULL, 0);
}

static long receive(int fd)
{
    char buffer[16384];

    return CALL(recvfrom, fd, buffer, sizeof(buffer), MSG_DONTWAIT);
}

static long receive_message(int fd)
{
    char buffer[16384];
    struct msghdr message = {.msg_iov = &(struct iovec){buffer, sizeof(buffer)}, .msg_iovlen = 1};

    return CALL(recvmsg, fd, &message, MSG_DONTWAIT);
}

static void links(int fd)
{
    struct ifinfomsg any = {0};
    struct request request = begin(RTM_GETLINK, 0, &any, sizeof(any));

    add(&request, IFLA_IFNAME, "lo", 3);
    send_request(fd, request);
    receive_message(fd);
    EXPECT("recvmsg(fd: %d<*>, msg: {<*>ifi_type: LOOPBACK<*>nla_type: IFNAME, value: \"lo\"<*>}, "
           "flags: DONTWAIT)",
           fd);
    if (BITS == 32)
        STRACE_DIFFERS("neither strace decodes netlink in a 32-bit msghdr");
    request = begin(RTM_GETLINK, 0, &any, sizeof(any));
    add(&request, IFLA_IFNAME, "none", 5);
    send_request(fd, request);
    receive(fd);
    EXPECT("recvfrom(fd: %d<*>, ubuf: [<*>nlmsg_type: ERROR<*>error: ENODEV, msg: <*>\"none\"<*>], "
           "size: 16384, flags: DONTWAIT)",
           fd);
    MUST(CALL(setsockopt, fd, SOL_NETLINK, NETLINK_EXT_ACK, &(int){1}, sizeof(int)));
    add(&request, IFLA_MTU, "x", 1);
    send_request(fd, request);
    receive(fd);
}

static void addresses_and_routes(int fd)
{
    struct rtmsg route = {.rtm_family = AF_INET, .rtm_dst_len = 32};
    struct request request = begin(RTM_GETROUTE, 0, &route, sizeof(route));

    add(&request, RTA_DST, (uint8_t[]){127, 0, 0, 1}, 4);
    send_request(fd, request);
    EXPECT("sendto(fd: %d<*>, buff: [<*>nlmsg_type: GETROUTE, nlmsg_flags: REQUEST, "
           "<*>rtm_dst_len: 32<*>], len: 36)",
           fd);
    receive(fd);
    send_request(fd, begin(RTM_GETADDR, NLM_F_DUMP, &(int){AF_INET}, 4));
    receive(fd);
    EXPECT("recvfrom(fd: %d<*>, ubuf: [<*>nla_type: LOCAL, value: 127.0.0.1<*>], size: 16384, "
           "flags: DONTWAIT)",
           fd);
    while (receive(fd) > 0)
        continue;
}

/* MSG_OOB has these refused before the kernel looks at them. */
static void malformed(int fd)
{
    struct ifinfomsg any = {0};
    struct request request = begin(RTM_GETLINK, 0xff00, &any, sizeof(any));
    struct nlmsghdr two[] = {{16, NLMSG_NOOP, 0, 0, 0}, {0}};

    add(&request, IFLA_IFNAME, "open", 4);
    add(&request, IFLA_MTU, "", 0);
    add(&request, 999, "abc", 3);
    add(&request, NLA_F_NESTED | IFLA_LINKINFO, "\10\0\1\0tun", 8);
    CALL(sendto, fd, &request, request.header.nlmsg_len, MSG_OOB, NULL, 0);
    CALL(sendto, fd, &request, 38, MSG_OOB, NULL, 0);
    CALL(sendto, fd, &request, 15, MSG_OOB, NULL, 0);
    CALL(sendto, fd, two, sizeof(two), MSG_OOB, NULL, 0);
    CALL(sendto, fd, BAD_ADDRESS, 16, MSG_OOB, NULL, 0);
    CALL(sendto, fd, NULL, -1, MSG_OOB, NULL, 0);
    for (int type = 0; type < 128; type++)
        CALL(sendto, fd, (&(struct nlmsghdr){16, type, 0x300, 0, 0}), 16, MSG_OOB, NULL, 0);
}

int main(void)
{
    begin_calls();

    int fd = open_netlink(NETLINK_ROUTE);

    links(fd);
    addresses_and_routes(fd);
    malformed(fd);
    fd = open_netlink(NETLINK_USERSOCK);
    CALL(sendto, fd, (&(struct request){{20, 99, 1, 2, 3}, "data"}), 20, MSG_OOB, NULL, 0);
    return end_calls();
}
