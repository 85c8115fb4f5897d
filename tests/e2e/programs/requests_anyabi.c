/*
 * requests_anyabi SCENE [SETUP_FLAGS [COUNT]]: submits io_uring requests. It prints "got USER_DATA
 * RESULT" for each completion that it reaps, and "line TEXT" for what the trace must have, in which
 * a * is any text, and # is the request's user data.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "ring.h"

/* Newer than the oldest headers. */
enum {
    OP_READ_MULTISHOT = 49,
    OP_WAITID,
    OP_FUTEX_WAIT,
    OP_FUTEX_WAKE,
    OP_FUTEX_WAITV,
    OP_FIXED_FD_INSTALL,
    OP_FTRUNCATE,
    OP_BIND,
    OP_LISTEN,
    OP_RECV_ZC,
    OP_EPOLL_WAIT,
    OP_READV_FIXED,
    OP_WRITEV_FIXED,
    OP_PIPE,
    OP_NOP128,
    OP_URING_CMD128,
    RING_IS_INCREMENTAL = 2,
    TRANSFERS_BUNDLE = 1 << 4,
};

#define ENTRY(code, ...) ((struct io_uring_sqe){.opcode = (code), __VA_ARGS__})
#define QUEUE(line, code, ...) queue(scene, line, ENTRY(code, __VA_ARGS__))
#define RUN(line, code, ...) run(scene, line, ENTRY(code, __VA_ARGS__))

struct scene {
    struct ring ring;
    uint64_t user_data;
    unsigned long count;
    char buffers[4][64];
};

static void expect(uint64_t user_data, const char *line)
{
    printf("line %#llx %s\n", (unsigned long long)user_data, line);
}

static uint64_t queue(struct scene *scene, const char *line, struct io_uring_sqe entry)
{
    entry.user_data = ++scene->user_data;
    if (line)
        expect(entry.user_data, line);
    ring_add(&scene->ring, entry);
    return entry.user_data;
}

/* Returns the last result. */
static int reap(struct scene *scene, unsigned long count)
{
    struct completion completion = {0};

    if (scene->ring.pending)
        ring_submit(&scene->ring);
    while (count--) {
        completion = ring_wait(&scene->ring);
        printf("got %#llx %d\n", (unsigned long long)completion.user_data, completion.res);
    }
    return completion.res;
}

static int run(struct scene *scene, const char *line, struct io_uring_sqe entry)
{
    if (!ring_knows(&scene->ring, entry.opcode))
        return -1;
    queue(scene, line, entry);
    return reap(scene, 1);
}

/* Gives a descriptor the number that the lines have. */
static void move(int fd, int number)
{
    need(dup2(fd, number) == number && close(fd) == 0, "dup2");
}

static void make_file(int number)
{
    move(open("file", O_RDWR | O_CREAT | O_TRUNC, 0600), number);
    need(pwrite(number, "0123456789", 10, 0) == 10, "pwrite");
}

static void make_pipe(int number)
{
    int ends[2];

    need(pipe(ends) == 0, "pipe");
    move(ends[0], number);
    move(ends[1], number + 1);
}

static void put(int fd, const char *text)
{
    need(write(fd, text, strlen(text)) > 0, "write");
}

static void files(struct scene *scene)
{
    char *buffer = scene->buffers[0];
    struct iovec out[] = {{"ab", 2}, {"cd", 2}}, in[] = {{buffer, 3}, {buffer + 8, 8}};
    struct open_how how = {.flags = O_RDONLY, .resolve = RESOLVE_BENEATH};
    struct statx status;

    move(RUN("openat(dfd: CWD, filename: \"file\", flags: RDWR|CREAT, mode: IRUSR|IWUSR, #) = 4",
             IORING_OP_OPENAT, .fd = AT_FDCWD, .addr = AT("file"), .open_flags = O_RDWR | O_CREAT,
             .len = 0600),
         10);
    RUN("write(fd: 10<*/file>, buf: \"hello\", count: 5, #) = 5", IORING_OP_WRITE, .fd = 10,
        .addr = AT("hello"), .len = 5);
    RUN("writev(fd: 10<*/file>, vec: [{iov_base: \"ab\", iov_len: 2}, {iov_base: \"cd\", iov_len: "
        "2}], vlen: 2, pos: 5, flags: DSYNC, #) = 4",
        IORING_OP_WRITEV, .fd = 10, .addr = AT(out), .len = 2, .off = 5, .rw_flags = RWF_DSYNC);
    RUN("read(fd: 10<*/file>, buf: \"lloabcd\", count: 64, pos: 2, #) = 7", IORING_OP_READ,
        .fd = 10, .addr = AT(buffer), .len = 64, .off = 2);
    RUN("read(fd: 10<*/file>, buf: \"\", count: 1, pos: 4294967298, #) = 0", IORING_OP_READ,
        .fd = 10, .addr = AT(buffer), .len = 1, .off = 0x100000002);
    RUN("readv(fd: 10<*/file>, vec: [{iov_base: \"hel\", iov_len: 3}, {iov_base: \"loabcd\", "
        "iov_len: 8}], vlen: 2, #) = 9",
        IORING_OP_READV, .fd = 10, .addr = AT(in), .len = 2);
    RUN("fsync(fd: 10<*/file>, flags: DATASYNC, #) = 0", IORING_OP_FSYNC, .fd = 10,
        .fsync_flags = IORING_FSYNC_DATASYNC);
    RUN("sync_file_range(fd: 10<*/file>, offset: 1, nbytes: 2, flags: WRITE, #) = 0",
        IORING_OP_SYNC_FILE_RANGE, .fd = 10, .off = 1, .len = 2, .sync_range_flags = 2);
    RUN("fallocate(fd: 10<*/file>, mode: KEEP_SIZE, offset: 3, len: 4, #) = *", IORING_OP_FALLOCATE,
        .fd = 10, .len = 1, .off = 3, .addr = 4);
    RUN("fadvise(fd: 10<*/file>, offset: 3, len: 4, advice: WILLNEED, #) = 0", IORING_OP_FADVISE,
        .fd = 10, .off = 3, .len = 4, .fadvise_advice = POSIX_FADV_WILLNEED);
    RUN("madvise(start: 0x*, len: 4096, behavior: RANDOM, #) = 0", IORING_OP_MADVISE,
        .addr = AT(buffer) & ~4095ULL, .len = 4096, .fadvise_advice = MADV_RANDOM);
    RUN("ftruncate(fd: 10<*/file>, length: 9, #) = 0", OP_FTRUNCATE, .fd = 10, .off = 9);
    RUN("statx(dfd: CWD, filename: \"file\", flags: SYMLINK_NOFOLLOW, mask: SIZE, buffer: {* size: "
        "9*}, #) = 0",
        IORING_OP_STATX, .fd = AT_FDCWD, .addr = AT("file"), .statx_flags = AT_SYMLINK_NOFOLLOW,
        .len = STATX_SIZE, .off = AT(&status));
    RUN("openat2(dfd: CWD, filename: \"none\", how: {*resolve: BENEATH}, usize: 24, #) = -1 ENOENT "
        "*",
        IORING_OP_OPENAT2, .fd = AT_FDCWD, .addr = AT("none"), .off = AT(&how), .len = sizeof(how));
    RUN("mkdirat(dfd: CWD, pathname: \"dir\", mode: IRWXU, #) = 0", IORING_OP_MKDIRAT,
        .fd = AT_FDCWD, .addr = AT("dir"), .len = 0700);
    move(open("dir", O_RDONLY), 11);
    RUN("linkat(olddfd: CWD, oldname: \"file\", newdfd: 11<*/dir>, newname: \"hard\", #) = 0",
        IORING_OP_LINKAT, .fd = AT_FDCWD, .addr = AT("file"), .len = 11, .off = AT("hard"));
    RUN("symlinkat(oldname: \"there\", newdfd: 11<*/dir>, newname: \"soft\", #) = 0",
        IORING_OP_SYMLINKAT, .addr = AT("there"), .fd = 11, .off = AT("soft"));
    RUN("renameat(olddfd: 11<*/dir>, oldname: \"soft\", newdfd: CWD, newname: \"file\", flags: "
        "NOREPLACE, "
        "#) = -1 EEXIST *",
        IORING_OP_RENAMEAT, .fd = 11, .addr = AT("soft"), .len = AT_FDCWD, .off = AT("file"),
        .rename_flags = RENAME_NOREPLACE);
    RUN("unlinkat(dfd: 11<*/dir>, pathname: \"hard\", #) = 0", IORING_OP_UNLINKAT, .fd = 11,
        .addr = AT("hard"));
    RUN("setxattr(pathname: \"file\", name: \"trusted.a\", value: \"xy\", size: 2, flags: CREATE, "
        "#) = 0",
        IORING_OP_SETXATTR, .addr3 = AT("file"), .addr = AT("trusted.a"), .off = AT("xy"), .len = 2,
        .xattr_flags = 1);
    RUN("fsetxattr(fd: 10<*/file>, name: \"trusted.b\", value: \"z\", size: 1, #) = 0",
        IORING_OP_FSETXATTR, .fd = 10, .addr = AT("trusted.b"), .off = AT("z"), .len = 1);
    RUN("getxattr(pathname: \"file\", name: \"trusted.b\", value: \"z\", size: 8, #) = 1",
        IORING_OP_GETXATTR, .addr3 = AT("file"), .addr = AT("trusted.b"), .off = AT(buffer),
        .len = 8);
    RUN("fgetxattr(fd: 10<*/file>, name: \"trusted.a\", value: \"xy\", size: 8, #) = 2",
        IORING_OP_FGETXATTR, .fd = 10, .addr = AT("trusted.a"), .off = AT(buffer), .len = 8);
    make_pipe(12);
    make_pipe(14);
    RUN("splice(fd_in: 10<*/file>, off_in: 1, fd_out: 13<pipe:*>, off_out: -1, len: 4, flags: "
        "MORE, "
        "#) = 4",
        IORING_OP_SPLICE, .splice_fd_in = 10, .addr = 1, .fd = 13, .off = -1ULL, .len = 4,
        .splice_flags = SPLICE_F_MORE);
    RUN("tee(fdin: 12<pipe:*>, fdout: 15<pipe:*>, len: 3, #) = 3", IORING_OP_TEE,
        .splice_fd_in = 12, .fd = 15, .len = 3);
    RUN("pipe(fildes: [4<pipe:*>, 5<pipe:*>], flags: CLOEXEC, #) = 0", OP_PIPE, .addr = AT(buffer),
        .rw_flags = O_CLOEXEC);
    RUN("close(fd: 10<*/file>, #) = 0", IORING_OP_CLOSE, .fd = 10);
    RUN("read(fd: 10, buf: 0x*, count: 1, #) = -1 EBADF *", IORING_OP_READ, .fd = 10,
        .addr = AT(buffer), .len = 1);
}

/* The program uses the vector again while the request waits, and the data's page is untouched. */
static void late_memory(struct scene *scene)
{
    struct iovec vector = {scene->buffers[0], 8};

    make_file(10);
    make_pipe(12);
    QUEUE("readv(fd: 12<pipe:*>, vec: 0x*, vlen: 1, pos: -1, #) = 3", IORING_OP_READV, .fd = 12,
          .addr = AT(&vector), .len = 1, .off = -1ULL);
    reap(scene, 0);
    vector.iov_base = "not this";
    put(13, "new");
    reap(scene, 1);
    RUN("write(fd: 13<pipe:*>, buf: \"0123\", count: 4, pos: -1, #) = 4", IORING_OP_WRITE, .fd = 13,
        .addr = AT(mmap(NULL, 10, PROT_READ, MAP_PRIVATE, 10, 0)), .len = 4, .off = -1ULL);
}

static struct sockaddr_in listen_at(int number)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};

    move(socket(AF_INET, SOCK_STREAM, 0), number);
    need(bind(number, &address, sizeof(address)) == 0 && listen(number, 8) == 0 &&
             getsockname(number, &address, &(socklen_t){sizeof(address)}) == 0,
         "listen");
    return address;
}

static void connect_to(const struct sockaddr_in *address, int number)
{
    move(socket(AF_INET, SOCK_STREAM, 0), number);
    need(connect(number, address, sizeof(*address)) == 0, "connect");
}

static void sockets(struct scene *scene)
{
    char *buffer = scene->buffers[0];
    struct sockaddr_in address = listen_at(10), peer, any = address;
    struct iovec out = {"message", 7}, in = {buffer, 64};
    struct msghdr sent = {.msg_iov = &out, .msg_iovlen = 1},
                  got = {.msg_iov = &in, .msg_iovlen = 1};
    socklen_t length = sizeof(peer);

    move(RUN("socket(family: INET, type: STREAM|CLOEXEC, protocol: TCP, #) = 4", IORING_OP_SOCKET,
             .fd = AF_INET, .off = SOCK_STREAM | SOCK_CLOEXEC, .len = IPPROTO_TCP),
         11);
    RUN("connect(fd: 11<TCP:*>, uservaddr: {sa_family: INET, sin_port: *, sin_addr: 127.0.0.1}, "
        "addrlen: 16, #) = 0",
        IORING_OP_CONNECT, .fd = 11, .addr = AT(&address), .off = sizeof(address));
    move(RUN("accept(fd: 10<TCP:127.0.0.1:*>, upeer_sockaddr: {sa_family: INET, *127.0.0.1}, "
             "upeer_addrlen: *16*, flags: CLOEXEC, #) = 4",
             IORING_OP_ACCEPT, .fd = 10, .addr = AT(&peer), .off = AT(&length),
             .accept_flags = SOCK_CLOEXEC),
         12);
    RUN("send(fd: 11<TCP:*->*>, buff: \"ping\", len: 4, flags: NOSIGNAL, #) = 4", IORING_OP_SEND,
        .fd = 11, .addr = AT("ping"), .len = 4, .msg_flags = MSG_NOSIGNAL);
    RUN("recv(fd: 12<TCP:*->*>, ubuf: \"ping\", size: 64, ioprio: POLL_FIRST, #) = 4",
        IORING_OP_RECV, .fd = 12, .addr = AT(buffer), .len = 64,
        .ioprio = IORING_RECVSEND_POLL_FIRST);
    RUN("sendmsg(fd: 11<TCP:*>, msg: {*iov_base: \"message\"*}, #) = 7", IORING_OP_SENDMSG,
        .fd = 11, .addr = AT(&sent));
    RUN("recvmsg(fd: 12<TCP:*>, msg: {*iov_base: \"message\", iov_len: 64*}, #) = 7",
        IORING_OP_RECVMSG, .fd = 12, .addr = AT(&got));
    expect(QUEUE("send_zc(fd: 11<TCP:*>, buff: \"zero\", len: 4, #, cqe_flags: MORE) = 4",
                 IORING_OP_SEND_ZC, .fd = 11, .addr = AT("zero"), .len = 4),
           "notif(buff: 0x*, #, cqe_flags: NOTIF) = 0");
    reap(scene, 2);
    expect(QUEUE("sendmsg_zc(fd: 11<TCP:*>, msg: {*\"message\"*}, #, cqe_flags: MORE) = 7",
                 IORING_OP_SENDMSG_ZC, .fd = 11, .addr = AT(&sent)),
           "notif(buff: 0x*, #, cqe_flags: NOTIF) = 0");
    reap(scene, 2);
    if (ring_knows(&scene->ring, OP_BIND)) {
        uint64_t option = (uint64_t)SO_REUSEADDR << 32 | SOL_SOCKET;

        any.sin_port = 0;
        move(socket(AF_INET, SOCK_STREAM, 0), 13);
        if (sizeof(long) == 8) /* the kernel refuses options of 32-bit programs */ {
            RUN("uring_cmd(fd: 13<TCP:*>, cmd_op: SETSOCKOPT, level: *SOCKET, optname: REUSEADDR, "
                "optval: *1*, optlen: 4, #) = 0",
                IORING_OP_URING_CMD, .fd = 13, .off = 3, .addr = option, .addr3 = AT(&(int){1}),
                .file_index = 4);
            RUN("uring_cmd(fd: 13<TCP:*>, cmd_op: GETSOCKOPT, level: *SOCKET, optname: REUSEADDR, "
                "optval: *1*, optlen: 8, #) = 4",
                IORING_OP_URING_CMD, .fd = 13, .off = 2, .addr = option, .addr3 = AT(buffer),
                .file_index = 8);
        }
        RUN("uring_cmd(fd: 12<TCP:*>, cmd_op: SIOCINQ, #) = 11", IORING_OP_URING_CMD, .fd = 12);
        RUN("bind(fd: 13<TCP:*>, umyaddr: {sa_family: INET, *127.0.0.1}, addrlen: 16, #) = 0",
            OP_BIND, .fd = 13, .addr = AT(&any), .off = sizeof(any));
        RUN("listen(fd: 13<TCP:*>, backlog: 5, #) = 0", OP_LISTEN, .fd = 13, .len = 5);
    }
    RUN("recv_zc(fd: 12<TCP:*>, len: 9, ifq_idx: 2, ioprio: RECV_MULTISHOT, #) = -1 EINVAL *",
        OP_RECV_ZC, .fd = 12, .len = 9, .file_index = 2, .ioprio = IORING_RECV_MULTISHOT);
    RUN("shutdown(fd: 11<TCP:*>, how: WR, #) = 0", IORING_OP_SHUTDOWN, .fd = 11, .len = SHUT_WR);
}

static void waits(struct scene *scene)
{
    struct __kernel_timespec soon = {0, 1000}, never = {1000, 0};
    struct epoll_event event = {EPOLLOUT, {.u64 = 7}};
    uint64_t waiters[3] = {1, AT(scene->buffers[1]), 0x82}, target;
    siginfo_t info;

    make_pipe(10);
    move(epoll_create1(0), 12);
    RUN("nop(#) = 0", IORING_OP_NOP);
    RUN("timeout(ts: {*tv_nsec: 1000}, #) = -1 ETIME *", IORING_OP_TIMEOUT, .addr = AT(&soon),
        .len = 1);
    target = QUEUE("timeout(ts: {tv_sec: 1000*}, flags: BOOTTIME, #) = -1 ECANCELED *",
                   IORING_OP_TIMEOUT, .addr = AT(&never), .len = 1,
                   .timeout_flags = IORING_TIMEOUT_BOOTTIME);
    QUEUE("timeout_remove(target: 0x*, #) = 0", IORING_OP_TIMEOUT_REMOVE, .addr = target);
    reap(scene, 2);
    RUN("poll_add(fd: 11<pipe:*>, events: OUT, #) = OUT*", IORING_OP_POLL_ADD, .fd = 11,
        .poll32_events = POLLOUT);
    target = QUEUE("poll_add(fd: 10<pipe:*>, events: IN, #) = -1 ECANCELED *", IORING_OP_POLL_ADD,
                   .fd = 10, .poll32_events = POLLIN);
    QUEUE("poll_remove(target: 0x*, #) = 0", IORING_OP_POLL_REMOVE, .addr = target);
    reap(scene, 2);
    QUEUE("read(fd: 10<pipe:*>, buf: 0x*, count: 1, #) = -1 ECANCELED *", IORING_OP_READ, .fd = 10,
          .addr = AT(scene->buffers), .len = 1);
    QUEUE("async_cancel(flags: FD, fd: 10<pipe:*>, #) = 0", IORING_OP_ASYNC_CANCEL, .fd = 10,
          .cancel_flags = IORING_ASYNC_CANCEL_FD);
    reap(scene, 2);
    QUEUE("read(fd: 10<pipe:*>, buf: 0x*, count: 2, sqe_flags: IO_LINK, #) = -1 ECANCELED *",
          IORING_OP_READ, .fd = 10, .addr = AT(scene->buffers), .len = 2, .flags = IOSQE_IO_LINK);
    QUEUE("link_timeout(ts: {*tv_nsec: 1000}, #) = -1 ETIME *", IORING_OP_LINK_TIMEOUT,
          .addr = AT(&soon), .len = 1);
    reap(scene, 2);
    RUN("epoll_ctl(epfd: 12<*eventpoll*>, op: ADD, fd: 11<pipe:*>, event: {events: OUT, data: "
        "0x7}, "
        "#) = 0",
        IORING_OP_EPOLL_CTL, .fd = 12, .len = EPOLL_CTL_ADD, .off = 11, .addr = AT(&event));
    RUN("epoll_wait(epfd: 12<*>, events: [{events: OUT, data: 0x7}], maxevents: 2, #) = 1",
        OP_EPOLL_WAIT, .fd = 12, .addr = AT(scene->buffers), .len = 2);
    RUN("futex_wait(uaddr: 0x*, val: 1, mask: MATCH_ANY, flags: *U32|PRIVATE, #) = -1 EAGAIN *",
        OP_FUTEX_WAIT, .addr = waiters[1], .off = 1, .addr3 = UINT32_MAX, .fd = 0x82);
    RUN("futex_wake(uaddr: 0x*, mask: 0x3, nr: 2, flags: *U32|PRIVATE, #) = 0", OP_FUTEX_WAKE,
        .addr = waiters[1], .off = 2, .addr3 = 3, .fd = 0x82);
    RUN("futex_waitv(waiters: [{val: 0x1, uaddr: 0x*}], nr_futexes: 1, #) = -1 EAGAIN *",
        OP_FUTEX_WAITV, .addr = AT(waiters), .len = 1);
    if (!fork())
        _exit(3);
    RUN("waitid(which: *ALL, infop: {*status: 3*}, options: *EXITED, #) = 0", OP_WAITID,
        .len = P_ALL, .off = AT(&info), .file_index = WEXITED);
    wait(NULL);
}

static void registered(struct scene *scene)
{
    char *buffer = scene->buffers[0];
    struct iovec whole = {scene->buffers, sizeof(scene->buffers)}, part = {buffer, 2};
    struct ring other = ring_open(2, 0);
    int slots[] = {-1, 10, -1, -1};

    make_file(10);
    make_pipe(12);
    close(open("other", O_WRONLY | O_CREAT, 0600));
    need(ring_register(&scene->ring, IORING_REGISTER_FILES, slots, 4) == 0 &&
             ring_register(&scene->ring, IORING_REGISTER_BUFFERS, &whole, 1) == 0,
         "register");
    close(10);
    RUN("read_fixed(fd: fixed:1<*/file>, buf: \"0123\", count: 4, sqe_flags: FIXED_FILE, #) = 4",
        IORING_OP_READ_FIXED, .fd = 1, .flags = IOSQE_FIXED_FILE, .addr = AT(buffer), .len = 4);
    RUN("write_fixed(fd: 13<pipe:*>, buf: \"01\", count: 2, #) = 2", IORING_OP_WRITE_FIXED,
        .fd = 13, .addr = AT(buffer), .len = 2);
    RUN("writev_fixed(fd: 13<pipe:*>, vec: [{iov_base: \"01\", iov_len: 2}], vlen: 1, #) = 2",
        OP_WRITEV_FIXED, .fd = 13, .addr = AT(&part), .len = 1);
    RUN("readv_fixed(fd: 12<pipe:*>, vec: [{iov_base: \"01\", iov_len: 2}], vlen: 1, #) = 2",
        OP_READV_FIXED, .fd = 12, .addr = AT(&part), .len = 1);
    RUN("splice(fd_in: fixed:1<*/file>, fd_out: 13<pipe:*>, off_out: -1, len: 1, flags: "
        "FD_IN_FIXED, #) = 1",
        IORING_OP_SPLICE, .splice_fd_in = 1, .fd = 13, .off = -1ULL, .len = 1,
        .splice_flags = SPLICE_F_FD_IN_FIXED);
    /* When the read is submitted, its slot still has the other file. */
    QUEUE(
        "openat(dfd: CWD, filename: \"other\", flags: RDONLY, slot: 1, sqe_flags: IO_LINK, #) = 0",
        IORING_OP_OPENAT, .fd = AT_FDCWD, .addr = AT("other"), .file_index = 2,
        .flags = IOSQE_IO_LINK);
    QUEUE("read(fd: fixed:1<*/other>, buf: \"\", count: 4, sqe_flags: FIXED_FILE, #) = 0",
          IORING_OP_READ, .fd = 1, .flags = IOSQE_FIXED_FILE, .addr = AT(buffer), .len = 4);
    reap(scene, 2);
    RUN("fixed_fd_install(fd: fixed:1<*/other>, sqe_flags: FIXED_FILE, #) = 5", OP_FIXED_FD_INSTALL,
        .fd = 1, .flags = IOSQE_FIXED_FILE);
    RUN("close(fd: fixed:1<*/other>, #) = 0", IORING_OP_CLOSE, .file_index = 2);
    RUN("read(fd: fixed:1, buf: 0x*, count: 4, sqe_flags: FIXED_FILE, #) = -1 EBADF *",
        IORING_OP_READ, .fd = 1, .flags = IOSQE_FIXED_FILE, .addr = AT(buffer), .len = 4);
    RUN("socket(family: UNIX, type: DGRAM, slot: ALLOC, #) = *", IORING_OP_SOCKET, .fd = AF_UNIX,
        .off = SOCK_DGRAM, .file_index = IORING_FILE_INDEX_ALLOC);
    RUN("files_update(fds: [12<pipe:*>], nr_fds: 1, offset: 3, #) = 1", IORING_OP_FILES_UPDATE,
        .addr = AT(&(int){12}), .len = 1, .off = 3);
    RUN("msg_ring(fd: 4<*io_uring*>, cmd: DATA, res: 5, data: 0x99, #) = 0", IORING_OP_MSG_RING,
        .fd = other.fd, .len = 5, .off = 0x99);
}

static bool provide_ring(struct scene *scene, unsigned short group, unsigned short flags)
{
    struct io_uring_buf_ring *ring =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct io_uring_buf_reg request = {.ring_addr = AT(ring), .ring_entries = 4, .bgid = group};

    for (unsigned short i = 0; i < 4; i++)
        ring->bufs[i] = (struct io_uring_buf){AT(scene->buffers[i]), 64, .bid = 20 + i};
    ring->tail = 4;
    (&request.bgid)[1] = flags;
    return ring_register(&scene->ring, IORING_REGISTER_PBUF_RING, &request, 1) == 0;
}

/* A provided buffer takes the place of the vector, and of a multishot's whole header. */
static void provided_messages(struct scene *scene)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct iovec decoy = {"not this", 8};
    struct msghdr single = {.msg_iov = &decoy, .msg_iovlen = 1};
    struct msghdr many = {.msg_namelen = 20, .msg_controllen = 16};
    uint64_t receiving;

    move(socket(AF_INET, SOCK_DGRAM, 0), 30);
    need(provide_ring(scene, 6, 0) && bind(30, &address, sizeof(address)) == 0 &&
             getsockname(30, &address, &(socklen_t){sizeof(address)}) == 0 &&
             connect(30, &address, sizeof(address)) == 0,
         "socket");
    put(30, "vector");
    RUN("readv(fd: 30<*>, vec: \"vector\", vlen: 1, *buffer_id: 20) = 6", IORING_OP_READV, .fd = 30,
        .addr = AT(&decoy), .len = 1, .flags = IOSQE_BUFFER_SELECT, .buf_group = 6);
    put(30, "single");
    RUN("recvmsg(fd: 30<*>, msg: \"single\", *buffer_id: 21) = 6", IORING_OP_RECVMSG, .fd = 30,
        .addr = AT(&single), .flags = IOSQE_BUFFER_SELECT, .buf_group = 6);
    put(30, "this does not fit");
    receiving =
        QUEUE("recvmsg(fd: 30<*>, msg: {namelen: 16, controllen: 0, payloadlen: 12, "
              "msg_flags: TRUNC, msg_name: {*127.0.0.1}, payload: \"this does no\"}, *) = 64",
              IORING_OP_RECVMSG, .fd = 30, .addr = AT(&many), .buf_group = 6,
              .ioprio = IORING_RECV_MULTISHOT, .flags = IOSQE_BUFFER_SELECT);
    reap(scene, 1);
    expect(receiving, "recvmsg(fd: 30<*>, ioprio: RECV_MULTISHOT, *) = -1 ECANCELED *");
    QUEUE("async_cancel(target: 0x*, #) = 0", IORING_OP_ASYNC_CANCEL, .addr = receiving);
    reap(scene, 2);
}

/* A buffer that is filled in parts, and a bundle, in groups that are deep in the kernel's tree. */
static void buffer_parts(struct scene *scene)
{
    int ends[2];

    if (!provide_ring(scene, 5000, RING_IS_INCREMENTAL) || !provide_ring(scene, 70, 0))
        return;
    need(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
    put(ends[1], "bundled");
    RUN("recv(fd: *, ubuf: \"bundled\", ioprio: BUNDLE, *) = 7", IORING_OP_RECV, .fd = ends[0],
        .ioprio = TRANSFERS_BUNDLE, .flags = IOSQE_BUFFER_SELECT, .buf_group = 70);
    put(ends[1], "first");
    RUN("recv(fd: *, ubuf: \"first\", *BUF_MORE, buffer_id: 20) = 5", IORING_OP_RECV, .fd = ends[0],
        .ioprio = IORING_RECV_MULTISHOT, .flags = IOSQE_BUFFER_SELECT, .buf_group = 5000);
    put(ends[1], "next");
    expect(scene->user_data, "recv(fd: *, ubuf: \"next\", *BUF_MORE, buffer_id: 20) = 4");
    reap(scene, 1);
    close(ends[1]);
    expect(scene->user_data, "recv(*) = 0");
    reap(scene, 1);
    provided_messages(scene);
}

static void multishot(struct scene *scene)
{
    struct sockaddr_in address = listen_at(10);
    uint64_t accepting, receiving;

    make_pipe(20);
    put(21, "piped");
    RUN("provide_buffers(addr: 0x*, len: 64, nr: 2, bgid: 3, bid: 7, #) = 0",
        IORING_OP_PROVIDE_BUFFERS, .addr = AT(scene->buffers), .len = 64, .fd = 2, .buf_group = 3,
        .off = 7);
    RUN("read(fd: 20<pipe:*>, buf: \"piped\", count: 64, sqe_flags: BUFFER_SELECT, buf_group: 3, "
        "#, "
        "cqe_flags: BUFFER, buffer_id: 7) = 5",
        IORING_OP_READ, .fd = 20, .len = 64, .flags = IOSQE_BUFFER_SELECT, .buf_group = 3);
    RUN("remove_buffers(nr: 2, bgid: 3, #) = 1", IORING_OP_REMOVE_BUFFERS, .fd = 2, .buf_group = 3);
    need(provide_ring(scene, 4, 0), "buffers");
    connect_to(&address, 11); /* this one is accepted during the submission */
    accepting = QUEUE("accept(fd: 10<TCP:*>, ioprio: MULTISHOT, #, cqe_flags: MORE*) = 4",
                      IORING_OP_ACCEPT, .fd = 10, .ioprio = IORING_ACCEPT_MULTISHOT);
    reap(scene, 1);
    connect_to(&address, 12);
    expect(accepting, "accept(fd: 10<TCP:*>, ioprio: MULTISHOT, #, cqe_flags: MORE*) = *");
    reap(scene, 1);
    receiving = QUEUE("recv(fd: 4<TCP:*>, ubuf: \"one\", ioprio: RECV_MULTISHOT, sqe_flags: "
                      "BUFFER_SELECT, buf_group: 4, #, cqe_flags: BUFFER|MORE, buffer_id: 20) = 3",
                      IORING_OP_RECV, .fd = 4, .ioprio = IORING_RECV_MULTISHOT,
                      .flags = IOSQE_BUFFER_SELECT, .buf_group = 4);
    reap(scene, 0);
    put(11, "one");
    reap(scene, 1);
    put(11, "second");
    expect(receiving, "recv(fd: 4<TCP:*>, ubuf: \"second\", *buffer_id: 21) = 6");
    reap(scene, 1);
    close(11);
    expect(receiving, "recv(fd: 4<TCP:*>, *#*) = 0");
    reap(scene, 1);
    put(12, "single");
    RUN("recv(fd: 5<TCP:*>, ubuf: \"single\", *#, cqe_flags: BUFFER, buffer_id: 22) = 6",
        IORING_OP_RECV, .fd = 5, .flags = IOSQE_BUFFER_SELECT, .buf_group = 4);
    if (ring_knows(&scene->ring, OP_READ_MULTISHOT)) {
        expect(
            QUEUE("read_multishot(fd: 20<pipe:*>, buf: \"more\", *BUFFER|MORE, buffer_id: 23) = 4",
                  OP_READ_MULTISHOT, .fd = 20, .flags = IOSQE_BUFFER_SELECT, .buf_group = 4),
            "read_multishot(fd: 20<pipe:*>, *) = *");
        put(21, "more");
        reap(scene, 1);
        close(21);
        reap(scene, 1);
    }
    expect(accepting, "accept(fd: 10<TCP:*>, ioprio: MULTISHOT, #) = -1 ECANCELED *");
    QUEUE("async_cancel(target: 0x*, #) = 0", IORING_OP_ASYNC_CANCEL, .addr = accepting);
    reap(scene, 2);
    buffer_parts(scene);
}

static void odd(struct scene *scene)
{
    make_file(10);
    make_pipe(12);
    QUEUE("unknown(opcode: 0xc8, fd: 3, off: 0x1, addr: 0x2, len: 4, #) = -1 EINVAL *", 200,
          .fd = 3, .off = 1, .addr = 2, .len = 4);
    reap(scene, 1);
    RUN("openat(dfd: CWD, filename: 0x8, flags: RDONLY, #) = -1 EFAULT *", IORING_OP_OPENAT,
        .fd = AT_FDCWD, .addr = 8);
    QUEUE("write(fd: 13<pipe:*>, buf: \"quiet\", count: 5, sqe_flags: IO_LINK|CQE_SKIP_SUCCESS, #) "
          "= ?",
          IORING_OP_WRITE, .fd = 13, .addr = AT("quiet"), .len = 5,
          .flags = IOSQE_CQE_SKIP_SUCCESS | IOSQE_IO_LINK);
    QUEUE("read(fd: 12<pipe:*>, buf: \"quiet\", count: 9, #) = 5", IORING_OP_READ, .fd = 12,
          .addr = AT(scene->buffers), .len = 9);
    reap(scene, 1);
    RUN("close(fd: 99, sqe_flags: CQE_SKIP_SUCCESS, #) = -1 EBADF *", IORING_OP_CLOSE, .fd = 99,
        .flags = IOSQE_CQE_SKIP_SUCCESS);
    RUN("read(fd: 10<*/file>, buf: \"012\", count: 3, sqe_flags: ASYNC, #) = 3", IORING_OP_READ,
        .fd = 10, .addr = AT(scene->buffers), .len = 3, .flags = IOSQE_ASYNC);
    QUEUE("read(fd: 98, *IO_LINK, #) = -1 EBADF *", IORING_OP_READ, .fd = 98,
          .flags = IOSQE_IO_LINK);
    QUEUE("close(fd: 10<*/file>, #) = -1 ECANCELED *", IORING_OP_CLOSE, .fd = 10);
    reap(scene, 2);
    if (scene->ring.parameters.flags & (SETUP_SQE_MIXED | IORING_SETUP_SQE128) &&
        ring_knows(&scene->ring, OP_NOP128)) {
        for (int i = 0; i < 2; i++) {
            QUEUE(i ? "uring_cmd128(fd: 10<*/file>, cmd_op: 0x5, #) = -1 EOPNOTSUPP *"
                    : "nop128(#) = 0",
                  i ? OP_URING_CMD128 : OP_NOP128, .fd = 10, .off = 5 * (uint64_t)i);
            if (scene->ring.parameters.flags & SETUP_SQE_MIXED)
                ring_add(&scene->ring, ENTRY(0));
        }
        QUEUE("nop(#) = 0", IORING_OP_NOP);
        reap(scene, 3);
    }
}

/* Three times as many completions as the ring holds, of which many have the same user data. */
static void overflow(struct scene *scene)
{
    make_file(10);
    for (unsigned i = 0; i < 6 * scene->ring.parameters.sq_entries; i++) {
        ring_add(&scene->ring,
                 ENTRY(IORING_OP_READ, .fd = 10, .addr = AT(scene->buffers), .len = 1 + i % 10,
                       .user_data = 1 + i % 3, .flags = i % 4 ? 0 : IOSQE_ASYNC));
        if (scene->ring.pending == scene->ring.parameters.sq_entries)
            ring_submit(&scene->ring);
    }
    while (scene->ring.parameters.cq_entries >
           *ring_word(&scene->ring, scene->ring.parameters.cq_off.tail))
        sched_yield(); /* for the workers */
    reap(scene, 6UL * scene->ring.parameters.sq_entries);
}

/* More requests wait at once than the kernel's side of weft has near at hand. */
static void crowd(struct scene *scene)
{
    make_pipe(10);
    for (unsigned long i = 0; i < scene->count; i++) {
        QUEUE(NULL, IORING_OP_POLL_ADD, .fd = 10, .poll32_events = POLLIN);
        if (scene->ring.pending == scene->ring.parameters.sq_entries)
            reap(scene, 0);
    }
    reap(scene, 0);
    put(11, "x");
    reap(scene, scene->count);
}

/* Every tenth fails. */
static void flood(struct scene *scene)
{
    make_file(10);
    for (unsigned long done = 0; done < scene->count; done += 10) {
        for (int i = 0; i < 10; i++)
            QUEUE(NULL, IORING_OP_READ, .fd = i ? 10 : 99, .addr = AT(scene->buffers), .len = 4);
        ring_submit(&scene->ring);
        for (int i = 0; i < 10; i++)
            ring_wait(&scene->ring);
    }
}

/* Of what it opens, only "kept" and "spared" stay open. */
static void leaky(struct scene *scene)
{
    static const char *const names[] = {"kept", "closed", "quietly", "spared", "direct"};
    int fds[5], slot = -1;

    need(ring_register(&scene->ring, IORING_REGISTER_FILES, &slot, 1) == 0, "register");
    for (int i = 0; i < 5; i++)
        fds[i] = RUN(NULL, IORING_OP_OPENAT, .fd = AT_FDCWD, .addr = AT(names[i]),
                     .open_flags = O_RDWR | O_CREAT, .len = 0600, .file_index = i == 4);
    RUN(NULL, IORING_OP_WRITE, .fd = 0, .flags = IOSQE_FIXED_FILE, .addr = AT("abc"), .len = 3);
    RUN(NULL, IORING_OP_CLOSE, .fd = fds[1]);
    QUEUE(NULL, IORING_OP_CLOSE, .fd = fds[2], .flags = IOSQE_CQE_SKIP_SUCCESS);
    QUEUE(NULL, IORING_OP_READ, .fd = 99, .flags = IOSQE_IO_LINK);
    QUEUE(NULL, IORING_OP_CLOSE, .fd = fds[3]);
    reap(scene, 2);
    close(scene->ring.fd);
}

static void wait_for_input(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
}

/* A read and a multishot poll wait until a line comes on standard input; then it reads again. */
static void early(struct scene *scene)
{
    make_pipe(10);
    make_pipe(12);
    QUEUE("read(fd: ?<pipe:*>, #) = 2", IORING_OP_READ, .fd = 10, .addr = AT(scene->buffers),
          .len = 8);
    expect(QUEUE("poll_add(fd: ?<pipe:*>, #, cqe_flags: MORE) = IN*", IORING_OP_POLL_ADD, .fd = 12,
                 .poll32_events = POLLIN, .len = IORING_POLL_ADD_MULTI),
           "poll_add(fd: ?<pipe:*>, #) = -1 ECANCELED *");
    reap(scene, 0);
    wait_for_input();
    put(11, "ab");
    put(13, "cd");
    reap(scene, 2);
    RUN("read(fd: 12<pipe:*>, buf: \"cd\", count: 8, #) = 2", IORING_OP_READ, .fd = 12,
        .addr = AT(scene->buffers), .len = 8);
    QUEUE("async_cancel(target: 0x2, #) = 0", IORING_OP_ASYNC_CANCEL, .addr = 2);
    reap(scene, 2);
}

/* One read waits until a line comes on standard input. */
static void blocked(struct scene *scene)
{
    static char large[1 << 19];

    RUN(NULL, IORING_OP_NOP);
    RUN(NULL, IORING_OP_READ, .fd = 0, .addr = AT(large), .len = sizeof(large), .off = -1ULL);
}

/* Neither nop has a completion. Later requests take the memory of the first; the second is freed.
 */
static void unfinished(struct scene *scene)
{
    QUEUE(NULL, IORING_OP_READ, .fd = 99, .flags = IOSQE_IO_LINK | IOSQE_CQE_SKIP_SUCCESS);
    QUEUE(NULL, IORING_OP_NOP);
    reap(scene, 1);
    for (int i = 0; i < 2; i++)
        QUEUE(NULL, IORING_OP_READ, .fd = 99);
    reap(scene, 2);
    QUEUE(NULL, IORING_OP_NOP, .flags = IOSQE_CQE_SKIP_SUCCESS);
    reap(scene, 0);
    munmap(scene->ring.queues, 4096);
    munmap(scene->ring.entries, 4096);
    close(scene->ring.fd);
    wait_for_input();
}

/* Each fsync has a byte of input after it. The ring gives their descriptor another file. */
static void swapped(struct scene *scene)
{
    int fd = open("before", O_RDWR | O_CREAT, 0600);

    for (int step = 0; step < 4; step++) {
        if (step == 2) {
            RUN(NULL, IORING_OP_CLOSE, .fd = fd);
            need(RUN(NULL, IORING_OP_OPENAT, .fd = AT_FDCWD, .addr = AT("after"),
                     .open_flags = O_RDWR | O_CREAT, .len = 0600) == fd,
                 "openat");
        }
        fsync(fd);
        getchar();
    }
}

/* Failures with causes, the last under credentials that the task no longer has, and a wait. */
static void refused(struct scene *scene)
{
    struct io_uring_sqe entry = ENTRY(IORING_OP_OPENAT, .fd = AT_FDCWD, .addr = AT("/etc/shadow"));

    need(seteuid(33) == 0, "seteuid");
    run(scene, NULL, entry);
    RUN(NULL, IORING_OP_MKDIRAT, .fd = AT_FDCWD, .addr = AT("/no/such"), .flags = IOSQE_ASYNC);
    RUN(NULL, IORING_OP_SOCKET, .fd = AF_INET, .off = SOCK_RAW, .len = IPPROTO_ICMP);
    entry.personality = (uint16_t)ring_register(&scene->ring, IORING_REGISTER_PERSONALITY, NULL, 0);
    need(seteuid(0) == 0, "seteuid");
    run(scene, NULL, entry);
    RUN(NULL, IORING_OP_TIMEOUT, .addr = AT(&((struct __kernel_timespec){0, 20000000})), .len = 1);
    need(access("/nor/this", F_OK) != 0, "access");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(struct scene *scene);
    } scenes[] = {{"files", files},
                  {"late_memory", late_memory},
                  {"sockets", sockets},
                  {"waits", waits},
                  {"registered", registered},
                  {"multishot", multishot},
                  {"odd", odd},
                  {"overflow", overflow},
                  {"crowd", crowd},
                  {"flood", flood},
                  {"leaky", leaky},
                  {"early", early},
                  {"unfinished", unfinished},
                  {"swapped", swapped},
                  {"refused", refused},
                  {"blocked", blocked}};
    unsigned flags = argc > 2 ? (unsigned)strtoul(argv[2], NULL, 0) : 0;
    int status = 0;

    need(argc > 1, "usage");
    /* Each of several scenes has a process and a directory to itself. */
    for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes) && !status; i++) {
        bool is_alone = strcmp(argv[1], scenes[i].name) == 0;

        if (!strstr(argv[1], scenes[i].name))
            continue;
        if (!is_alone && fork()) {
            wait(&status);
            continue;
        }

        struct scene scene = {ring_open(16, flags), is_alone ? 0 : (i + 1) << 8,
                              .count = argc > 3 ? strtoul(argv[3], NULL, 0) : 0};

        need(is_alone || chdir(mkdtemp((char[]){"sceneXXXXXX"})) == 0, "mkdtemp");
        scenes[i].play(&scene);
        return 0;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
