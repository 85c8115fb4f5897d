/* Moves known numbers of bytes, leaks known descriptors, or makes many rows for a table. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ring.h"

/* The barrier keeps the function on the stack during its last call. */
#define FRAME __attribute__((noinline)) static
#define KEEP_FRAME() __asm__ volatile("")

enum {
    MESSAGES = 100
};

static int must(long result)
{
    if (result < 0)
        abort();
    return (int)result;
}

static void move_through_files(void)
{
    static char data[4096];
    struct iovec parts[] = {{data, 1000}, {data, 3000}};
    int from = must(open("from", O_RDWR | O_CREAT, 0600)), to = must(creat("to", 0600)), ends[2];

    must(writev(from, parts, 2));
    must(pwrite(from, data, 96, 4000));
    must(lseek(from, 0, SEEK_SET));
    must(readv(from, parts, 1));
    must(sendfile(to, from, NULL, 200));
    must(copy_file_range(from, NULL, to, NULL, 30, 0));
    must(pipe(ends));
    must(splice(from, NULL, ends[1], NULL, 4, 0));
    must(splice(ends[0], NULL, to, NULL, 4, 0));
    must(pread(from, data, sizeof(data), 4090));
    must(unlink("to"));
    must(write(to, data, 5000 - 4096));
}

/* Message N has N bytes. */
static void move_messages(void)
{
    static char data[MESSAGES];
    static struct mmsghdr messages[MESSAGES];
    static struct iovec parts[MESSAGES];
    int pair[2];

    must(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
    for (size_t i = 0; i < MESSAGES; i++) {
        parts[i] = (struct iovec){data, i + 1};
        messages[i].msg_hdr = (struct msghdr){.msg_iov = &parts[i], .msg_iovlen = 1};
    }
    must(sendmmsg(pair[0], messages, MESSAGES, 0));
    must(recv(pair[1], data, sizeof(data), MSG_PEEK));
    must(recvmmsg(pair[1], messages, MESSAGES, 0, NULL));
    must(send(pair[0], data, 7, 0));
    must(recv(pair[1], data, sizeof(data), 0));
}

#define REQUEST(ring, ...) request(ring, (struct io_uring_sqe){__VA_ARGS__})

static int request(struct ring *ring, struct io_uring_sqe entry)
{
    ring_add(ring, entry);
    ring_submit(ring);
    return must(ring_wait(ring).res);
}

/* The same bytes as the two above, with plain and registered files. It leaks "from". */
FRAME void leak_through_ring(void)
{
    static char data[8192];
    struct iovec parts[] = {{data, 1000}, {data, 3000}};
    struct ring ring = ring_open(8, 0);
    int from = REQUEST(&ring, IORING_OP_OPENAT, .fd = AT_FDCWD, .addr = AT("from"), .len = 0600,
                       .open_flags = O_RDWR | O_CREAT);
    int ends[2], pair[2];

    must(ring_register(&ring, IORING_REGISTER_FILES, (int[]){-1}, 1));
    must(pipe(ends));
    must(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
    REQUEST(&ring, IORING_OP_OPENAT, .fd = AT_FDCWD, .addr = AT("to"), .len = 0600,
            .open_flags = O_WRONLY | O_CREAT, .file_index = 1);
    REQUEST(&ring, IORING_OP_WRITEV, .fd = from, .addr = AT(parts), .len = 2);
    REQUEST(&ring, IORING_OP_WRITE, IOSQE_ASYNC, .fd = from, .addr = AT(data), .len = 96,
            .off = 4000);
    REQUEST(&ring, IORING_OP_READV, .fd = from, .addr = AT(parts), .len = 1);
    REQUEST(&ring, IORING_OP_READ, .fd = from, .addr = AT(data), .len = 999, .off = 4096 - 236);
    REQUEST(&ring, IORING_OP_SPLICE, .fd = ends[1], .splice_fd_in = from, .len = 4, .off = -1);
    REQUEST(&ring, IORING_OP_SPLICE, IOSQE_FIXED_FILE, .splice_fd_in = ends[0], .len = 4,
            .splice_off_in = -1);
    REQUEST(&ring, IORING_OP_WRITE, IOSQE_FIXED_FILE, .addr = AT(data), .len = 1134);
    REQUEST(&ring, IORING_OP_SEND, .fd = pair[0], .addr = AT(data), .len = 5057);
    REQUEST(&ring, IORING_OP_RECV, .fd = pair[1], .addr = AT(data), .len = 9,
            .msg_flags = MSG_PEEK);
    REQUEST(&ring, IORING_OP_RECV, .fd = pair[1], .addr = AT(data), .len = sizeof(data));
    for (int i = 0; i < 2; i++) {
        REQUEST(&ring, IORING_OP_CLOSE, .fd = ends[i]);
        REQUEST(&ring, IORING_OP_CLOSE, .fd = pair[i]);
    }
    close(ring.fd);
    KEEP_FRAME();
}

FRAME int open_named(const char *name, int flags)
{
    return must(open(name, O_RDONLY | O_CREAT | flags, 0600));
}

FRAME void leak_five(void)
{
    for (volatile int i = 0; i < 10; i++) {
        int fd = open_named("five", O_CLOEXEC);

        if (i % 2)
            close(fd);
    }
}

FRAME void leak_copy(void)
{
    int fd = open_named("copied", 0);

    must(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    close(fd);
    KEEP_FRAME();
}

FRAME void leak_received(void)
{
    int fd = open_named("passed", 0), pair[2];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = {0};
    struct iovec byte = {(char[]){0}, 1};
    struct msghdr message = {NULL, 0, &byte, 1, control, sizeof(control), 0};

    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof(fd));
    must(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
    must(sendmsg(pair[0], &message, 0));
    close(fd);
    must(recvmsg(pair[1], &message, MSG_CMSG_CLOEXEC));
    close(pair[0]);
    close(pair[1]);
}

static void *close_in_thread(void *fd)
{
    close(*(int *)fd);
    return NULL;
}

FRAME void leak_nothing(void)
{
    int fd = open_named("closed", 0), other = open_named("closed", 0);
    pthread_t thread;

    for (int copy = 40; copy < 44; copy++)
        must(dup2(fd, copy));
    must(dup2(fd, other));
    must(syscall(SYS_close_range, 40, 43, 0));
    close(other);
    pthread_create(&thread, NULL, close_in_thread, &fd);
    pthread_join(thread, NULL);
}

/* One child ends with all that it inherited, and the other runs a program. */
FRAME void leak_into_program(void)
{
    int fd = open_named("inherited", 0);

    for (int executes = 0; executes < 2; executes++) {
        if (must(fork()) == 0)
            _exit(executes && execl("/bin/true", "true", NULL));
        wait(NULL);
    }
    close(fd);
    KEEP_FRAME();
}

FRAME int suffer(void)
{
    must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}));
    return open("victim", O_RDONLY | O_CREAT, 0600) >= 0;
}

static void miss_files(int count)
{
    char name[32];
    int fd = must(creat("big", 0600));

    must(write(fd, name, sizeof(name)));
    for (int i = 0; i < count; i++) {
        sprintf(name, "/missing/%d", i);
        if (access(name, F_OK) == 0)
            abort();
    }
}

static void connect_often(int count)
{
    struct sockaddr_un address = {AF_UNIX, "server"};
    int server = must(socket(AF_UNIX, SOCK_STREAM, 0));
    char byte = 0;

    must(bind(server, (void *)&address, sizeof(address)));
    must(listen(server, 1));
    for (int i = 0; i < count; i++) {
        int client = must(socket(AF_UNIX, SOCK_STREAM, 0));

        must(connect(client, (void *)&address, sizeof(address)));
        must(write(client, &byte, 1));

        int accepted = must(accept(server, NULL, NULL));

        must(read(accepted, &byte, 1));
        close(accepted);
        close(client);
    }
    unlink(address.sun_path);
}

static void fork_often(int count)
{
    for (int i = 0; i < count; i++) {
        if (must(fork()) == 0)
            _exit(0);
        wait(NULL);
    }
}

int main(int argc, char **argv)
{
    int count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;

    if (argc < 2)
        return 2;
    if (strcmp(argv[1], "bytes") == 0) {
        move_through_files();
        move_messages();
    } else if (strcmp(argv[1], "ring") == 0) {
        leak_through_ring();
    } else if (strcmp(argv[1], "leak") == 0) {
        leak_five();
        leak_copy();
        leak_received();
        leak_nothing();
        leak_into_program();
        return suffer();
    } else if (strcmp(argv[1], "files") == 0) {
        miss_files(count);
    } else {
        (strcmp(argv[1], "forks") == 0 ? fork_often : connect_often)(count);
    }
    return 0;
}
