/*
 * Opens, copies, passes and closes descriptors across a fork and an exec. The last program writes
 * its pid to the file that the argument names, and then what /proc says of each descriptor.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int must(long result)
{
    if (result < 0)
        exit(1);
    return (int)result;
}

static void pass(int fd, int receive_flags)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = {0};
    struct iovec byte = {(char[]){0}, 1};
    struct msghdr message = {NULL, 0, &byte, 1, control, sizeof(control), 0};
    int pair[2];

    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof(fd));
    must(socketpair(AF_UNIX, SOCK_DGRAM | (receive_flags ? SOCK_CLOEXEC : 0), 0, pair));
    must(sendmsg(pair[0], &message, 0));
    must(recvmsg(pair[1], &message, receive_flags));
    close(pair[0]);
}

static void accept_one(int flags)
{
    struct sockaddr_storage address = {.ss_family = AF_UNIX};
    socklen_t size = sizeof(address);
    int listener = must(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));

    must(bind(listener, (void *)&address, sizeof(sa_family_t)));
    must(listen(listener, 1));
    must(getsockname(listener, (void *)&address, &size));
    must(connect(must(socket(AF_UNIX, SOCK_STREAM, 0)), (void *)&address, size));
    must(accept4(listener, NULL, NULL, flags));
}

static void *in_thread(void *unused)
{
    must(open("/dev/zero", O_RDONLY));
    if (unshare(CLONE_FILES) == 0)
        close(0);
    return unused;
}

static void churn(void)
{
    int null = must(open("/dev/null", O_RDONLY)), ends[2];
    pthread_t thread;

    must(open("/", O_RDONLY | O_CLOEXEC));
    must(pipe2(ends, O_CLOEXEC));
    must(fcntl(ends[0], F_SETFD, 0));
    must(dup2(ends[1], 50));
    must(dup3(null, 51, O_CLOEXEC));
    must(fcntl(null, F_DUPFD, 52));
    must(fcntl(null, F_DUPFD_CLOEXEC, 52));
    must(ioctl(must(dup(null)), FIOCLEX));
    must(eventfd(0, 0));
    pass(ends[1], 0);
    pass(null, MSG_CMSG_CLOEXEC);
    accept_one(0);
    accept_one(SOCK_CLOEXEC);
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
}

static void report(const char *path)
{
    char text[8192], name[64], link[256], info[256];
    int length = sprintf(text, "%d\n", getpid());

    for (int fd = 0; fd < 100; fd++) {
        sprintf(name, "/proc/self/fd/%d", fd);

        int size = (int)readlink(name, link, sizeof(link));

        if (size < 0)
            continue;
        sprintf(name, "/proc/self/fdinfo/%d", fd);

        int file = must(open(name, O_RDONLY));

        info[must(read(file, info, sizeof(info) - 1))] = '\0';
        close(file);
        length +=
            sprintf(text + length, "%d %.*s %s\n", fd, size, link,
                    strtol(strstr(info, "flags:") + 6, NULL, 8) & O_CLOEXEC ? "set" : "clear");
    }

    int out = must(creat(path, 0600));

    must(write(out, text, length));
    close(out);
}

int main(int argc, char **argv)
{
    int status = 1;

    if (argc == 3) {
        churn();
        report(argv[1]);
        return 0;
    }
    for (int fd = 0; fd < 100; fd++)
        close(fd);
    churn();
    if (must(fork()) == 0) {
        syscall(SYS_close_range, 4, 6, 0);
        must(execl(argv[0], argv[0], argv[1], "again", NULL));
    }
    close(0);
    wait(&status);
    return status != 0;
}
