/* Message headers, control messages, and several messages in one call. */
#include <arpa/inet.h>
#include <sys/socket.h>

#include "harness.h"

enum {
    NO_FD = 999
};

union control {
    struct cmsghdr header;
    uint8_t bytes[256];
};

static size_t fill(union control *control, int level, int type, const void *data, size_t size)
{
    *control = (union control){{CMSG_LEN(size), level, type}};
    memcpy(CMSG_DATA(&control->header), data, size);
    return CMSG_SPACE(size);
}

static void passing_descriptors(void)
{
    union control control;
    char first[2], second[16], name[64];
    struct iovec sent = {"hello", 5}, room[] = {{first, 2}, {second, 16}, {second, 16}};
    struct msghdr message = {.msg_iov = &sent, .msg_iovlen = 1, .msg_control = &control};
    int pair[2], file = (int)MUST(CALL(memfd_create, "passed"));

    MUST(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, pair));
    MUST(setsockopt(pair[1], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)));
    message.msg_controllen = fill(&control, SOL_SOCKET, SCM_RIGHTS, &file, sizeof(file));
    CALL(sendmsg, pair[0], &message, 0);
    EXPECT("sendmsg(fd: %d<*>, msg: {<*>msg_iov: [{iov_base: \"hello\", iov_len: 5}], "
           "<*>[{<*>cmsg_type: RIGHTS, cmsg_data: [%d</memfd:passed<*>>]}], <*>})",
           pair[0], file);
    message = (struct msghdr){name, sizeof(name), room, 3, &control, sizeof(control), 0};
    CALL(recvmsg, pair[1], &message, MSG_CMSG_CLOEXEC);
    EXPECT("recvmsg(fd: %d<*>, msg: {<*>[{iov_base: \"he\", iov_len: 2}, {iov_base: \"llo\", "
           "<*>}], <*>[{<*>cmsg_data: {pid: %d<*>}}, {<*>cmsg_type: RIGHTS, cmsg_data: "
           "[%d</memfd:passed<*>>]}], <*>}, flags: CMSG_CLOEXEC)",
           pair[1], getpid(), file + 3);
    CALL(recvmsg, pair[1], &message, 0);
    CALL(recvmsg, pair[1], NULL, 0);
    CALL(recvmsg, pair[1], BAD_ADDRESS, 0);
}

static bool is_beyond_old_strace(int level, int type, size_t size)
{
    if (level == SOL_SOCKET)
        return type == 4 || (type == 99 && size) || (type == SCM_CREDENTIALS && size == 4);
    if (level == SOL_IP)
        return size == 4 && (type == IP_PKTINFO || type == IP_RECVERR || type == IP_ORIGDSTADDR);
    return size > 0;
}

static void odd_headers(void)
{
    static const int types[][2] = {
        {SOL_SOCKET, 1},  {SOL_SOCKET, 2},  {SOL_SOCKET, 3},  {SOL_SOCKET, 4},  {SOL_SOCKET, 29},
        {SOL_SOCKET, 35}, {SOL_SOCKET, 37}, {SOL_SOCKET, 63}, {SOL_SOCKET, 64}, {SOL_SOCKET, 65},
        {SOL_SOCKET, 99}, {SOL_IP, 1},      {SOL_IP, 2},      {SOL_IP, 7},      {SOL_IP, 8},
        {SOL_IP, 11},     {SOL_IP, 20},     {SOL_IP, 23},     {SOL_IPV6, 50},   {SOL_IPV6, 52},
        {17, 103},        {999, 1},
    };
    struct msghdr message = {BAD_ADDRESS, 16, BAD_ADDRESS, 1, BAD_ADDRESS, 64, MSG_EOR};
    union control control;
    uint8_t data[48];

    CALL(sendmsg, NO_FD, &message, 0);
    CALL(sendmsg, NO_FD, at_page_end(sizeof(message) - 1), 0);
    message = (struct msghdr){.msg_control = &control};
    for (size_t i = 0; i < sizeof(data); i++)
        data[i] = (uint8_t)(i + 1);
    for (size_t i = 0; i < sizeof(types) / sizeof(*types); i++) {
        for (size_t size = 0; size <= sizeof(data); size = size ? size * 12 : 4) {
            message.msg_controllen = fill(&control, types[i][0], types[i][1], data, size);
            CALL(sendmsg, NO_FD, &message, 0);
            if (BITS == 32 && is_beyond_old_strace(types[i][0], types[i][1], size))
                STRACE_DIFFERS("the strace that has 32-bit structs omits unknown or short data");
        }
    }
    message.msg_controllen = fill(&control, SOL_IP, IP_TTL, data, sizeof(int));
    control.header.cmsg_len = 1 << 20; /* strace loops forever on one that wraps when aligned */
    CALL(sendmsg, NO_FD, &message, 0);
    message.msg_controllen = 4;
    CALL(sendmsg, NO_FD, &message, 0);
}

static void several_messages(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}, from[3];
    struct iovec sent[] = {{"one", 3}, {"three", 5}, {BAD_ADDRESS, 1}}, room[3];
    struct mmsghdr messages[3];
    union control controls[3];
    char buffers[3][4];
    int fd = (int)MUST(socket(AF_INET, SOCK_DGRAM, 0));

    MUST(bind(fd, (void *)&address, sizeof(address)));
    MUST(getsockname(fd, (void *)&address, &(socklen_t){sizeof(address)}));
    MUST(setsockopt(fd, SOL_IP, IP_PKTINFO, &(int){1}, sizeof(int)));
    for (int i = 0; i < 3; i++)
        messages[i] = (struct mmsghdr){{&address, sizeof(address), &sent[i], 1, NULL, 0, 0}, 0};
    CALL(sendmmsg, fd, messages, 3, 0);
    EXPECT("sendmmsg(fd: %d<*>, mmsg: [{<*>\"one\"<*>msg_len: 3}, {<*>\"three\"<*>msg_len: 5}, "
           "{msg_hdr: {<*>}}], vlen: 3) = 2",
           fd);
    CALL(sendmmsg, NO_FD, messages, 1, 0);
    CALL(sendmmsg, NO_FD, NULL, -1, 0);
    CALL(sendmmsg, NO_FD, at_page_end(sizeof(*messages)), 2, 0);
    for (int i = 0; i < 3; i++) {
        room[i] = (struct iovec){buffers[i], sizeof(*buffers)};
        messages[i].msg_hdr = (struct msghdr){&from[i], 16, &room[i], 1, &controls[i], 256, 0};
    }
    CALL(recvmmsg, fd, messages, 2, 0, NULL);
    EXPECT("recvmmsg(fd: %d<*>, mmsg: [{<*>\"one\"<*>ipi_addr: 127.0.0.1<*>}, {msg_hdr: "
           "{<*>\"thre\"<*>msg_flags: TRUNC}, msg_len: 4}], vlen: 2) = 2",
           fd);
    CALL(recvmmsg, fd, messages, 3, MSG_DONTWAIT, ((long[]){1, 2}));
    MUST(sendto(fd, "x", 1, 0, (void *)&address, sizeof(address)));
    CALL(recvmmsg, fd, messages, 3, MSG_WAITFORONE, ((long[]){0, 0}));
}

int main(void)
{
    begin_calls();
    passing_descriptors();
    odd_headers();
    several_messages();
    return end_calls();
}
