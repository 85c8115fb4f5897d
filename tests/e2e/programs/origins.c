/*
 * Fails in many parts of the kernel, as root in namespaces of its own. It writes a failure's name
 * just after its call.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

static void check(const char *name, int wanted, long result)
{
    char line[64];

    if (wanted ? result != -1 || errno != wanted : result == -1) {
        fprintf(stderr, "%s gave %ld: %m\n", name, result);
        exit(1);
    }
    if (wanted && write(1, line, snprintf(line, sizeof(line), "%s\n", name)) < 0)
        exit(1);
}

#define FAILS(name, wanted, call) check(name, wanted, (long)(call))
#define WORKS(call) check(#call, 0, (long)(call))
#define AT(host, port) \
    (void *)&(struct sockaddr_in){AF_INET, htons(port), {htonl(host)}, {0}}, sizeof(struct sockaddr)

static void files(void)
{
    int pipes[2], file = open("file", O_RDONLY), poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    char bytes[64];

    WORKS(symlink("loop", "loop") | mkdir("full", 0700) | mkdir("full/in", 0700) | pipe(pipes));
    FAILS("open a missing file", ENOENT, open("missing", O_RDONLY));
    FAILS("open a loop of links", ELOOP, open("loop", O_RDONLY));
    FAILS("open a folder to write", EISDIR, open("full", O_WRONLY));
    FAILS("remove a full folder", ENOTEMPTY, rmdir("full"));
    FAILS("get a missing attribute", ENODATA, getxattr("file", "trusted.none", bytes, 64));
    FAILS("seek in a pipe", ESPIPE, lseek(pipes[0], 1, SEEK_SET));
    WORKS(flock(open("file", O_RDONLY), LOCK_EX));
    FAILS("lock a locked file", EAGAIN, flock(file, LOCK_EX | LOCK_NB));
    WORKS(epoll_ctl(poller, EPOLL_CTL_ADD, pipes[0], &event));
    FAILS("poll a descriptor twice", EEXIST, epoll_ctl(poller, EPOLL_CTL_ADD, pipes[0], &event));
    signal(SIGPIPE, SIG_IGN);
    close(pipes[0]);
    FAILS("write to a closed pipe", EPIPE, write(pipes[1], "x", 1));
}

static void mounts(void)
{
    WORKS(mkdir("small", 0700) | mount("none", "small", "tmpfs", 0, "size=4k"));

    int fd = open("small/file", O_CREAT | O_WRONLY, 0600);

    FAILS("fill a file system", ENOSPC, fallocate(fd, 0, 0, 1 << 20));
    FAILS("unmount a busy one", EBUSY, umount("small"));
    FAILS("mount an unknown type", ENODEV, mount("none", "small", "weft-none", 0, NULL));
    FAILS("mount with a bad option", EINVAL, mount("none", "small", "tmpfs", 0, "size=1x"));
    FAILS("link across mounts", EXDEV, link("file", "small/link"));
    WORKS(close(fd) | mount(NULL, "small", NULL, MS_REMOUNT | MS_RDONLY, NULL));
    FAILS("change a read-only one", EROFS, chmod("small/file", 0));
}

static void sockets(void)
{
    int tcp = socket(AF_INET, SOCK_STREAM, 0), udp = socket(AF_INET, SOCK_DGRAM, 0);
    int server = socket(AF_INET, SOCK_STREAM, 0);

    WORKS(ioctl(udp, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}));
    WORKS(bind(server, AT(INADDR_LOOPBACK, 2000)) ?: listen(server, 1));
    FAILS("bind a used port", EADDRINUSE, bind(tcp, AT(INADDR_LOOPBACK, 2000)));
    FAILS("bind a foreign address", EADDRNOTAVAIL, bind(tcp, AT(0xc0000201, 2001)));
    FAILS("connect to a closed port", ECONNREFUSED, connect(tcp, AT(INADDR_LOOPBACK, 2002)));
    FAILS("connect with no route", ENETUNREACH, connect(udp, AT(0xc0000201, 2003)));
    FAILS("send to nobody", EDESTADDRREQ, send(udp, "x", 1, 0));
    FAILS("make a mismatched socket", EPROTONOSUPPORT, socket(AF_INET, SOCK_STREAM, IPPROTO_UDP));
    FAILS("set an unknown congestion control", ENOENT,
          setsockopt(tcp, IPPROTO_TCP, TCP_CONGESTION, "weft-none", 9));
    FAILS("ask for a missing interface", ENODEV,
          ioctl(udp, SIOCGIFMTU, &(struct ifreq){.ifr_name = "none"}));
}

static void memory(void)
{
    char *pages = mmap(NULL, 3 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    FAILS("map a read-only file to write", EACCES,
          mmap(NULL, 1, PROT_WRITE, MAP_SHARED, open("file", O_RDONLY), 0));
    WORKS(munmap(pages + (1 << 16), 1 << 16));
    FAILS("protect a hole", ENOMEM, mprotect(pages + (1 << 16), 1, PROT_NONE));
    FAILS("seal a sealed file", EPERM, fcntl(memfd_create("m", 0), F_ADD_SEALS, F_SEAL_GROW));
    FAILS("wait on a changed futex", EAGAIN,
          syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 1, NULL));
}

static void others(void)
{
    int terminal = open("/dev/ptmx", O_RDWR | O_NOCTTY), set = semget(IPC_PRIVATE, 1, 0600);
    mqd_t queue = mq_open("/q", O_CREAT | O_RDWR, 0600, &(struct mq_attr){0, 1, 1, 0, {0}});
    sigset_t none = {0};
    long message[4];

    FAILS("catch SIGKILL", EINVAL,
          syscall(SYS_rt_sigaction, SIGKILL, (long[4]){(long)SIG_IGN}, NULL, 8));
    FAILS("wait for no signal", EAGAIN, sigtimedwait(&none, NULL, &(struct timespec){0, 1000000}));
    FAILS("wait for no child", ECHILD, wait(NULL));
    FAILS("execute a file of no format", ENOEXEC, execl("file", "file", NULL));
    FAILS("ask a pseudo-terminal for its session", ENOTTY, ioctl(terminal, TIOCGSID, message));
    FAILS("make an empty segment", EINVAL, shmget(IPC_PRIVATE, 0, 0600));
    FAILS("take from an empty queue", ENOMSG,
          msgrcv(msgget(IPC_PRIVATE, 0600), message, 8, 0, IPC_NOWAIT));
    FAILS("lower a semaphore at zero", EAGAIN, semop(set, &(struct sembuf){0, -1, IPC_NOWAIT}, 1));
    FAILS("send too long a message", EMSGSIZE, mq_send(queue, "xx", 2, 0));
}

static void without_privilege(void)
{
    WORKS(setuid(65534));
    FAILS("open a private file", EACCES, open("file", O_RDONLY));
    FAILS("give a file away", EPERM, chown("file", 65534, -1));
    FAILS("signal another user's process", EPERM, kill(getppid(), 0));
    WORKS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}));
    FAILS("pass the limit of descriptors", EMFILE, dup(0));
}

/* Each of these meets an error that is not the one that it returns. */
static void decoys(void)
{
    int udp = socket(AF_INET, SOCK_DGRAM, 0);
    char byte;

    /* An unknown option is logged, and the log's ring returns EINVAL in normal use. */
    FAILS("log on the way", EINVAL, mount("none", ".", "tmpfs", 0, "weft-none"));
    /* The formats that do not know scripts refuse it with ENOEXEC. */
    WORKS(write(open("script", O_CREAT | O_WRONLY, 0700), "#!missing\n", 10));
    closefrom(udp + 1);
    FAILS("handle other errors first", ENOENT, execl("script", "script", NULL));
    /* The receiver's errors happen in a software interrupt inside this call. */
    WORKS(connect(udp, AT(INADDR_LOOPBACK, 2004)) ?: send(udp, "x", 1, 0));
    FAILS("fetch an error from an interrupt", ECONNREFUSED, recv(udp, &byte, 1, 0));
    FAILS("fail twice: first", EINVAL, shmget(IPC_PRIVATE, 0, 0600));
    FAILS("fail twice: second", EINVAL, shmctl(-1, IPC_RMID, NULL));
}

/* The same failure again and again, so that timer ticks land in it. */
static void interrupted(void)
{
    int tcp = socket(AF_INET, SOCK_STREAM, 0);

    for (int i = 0; i < 100; i++)
        FAILS("bind a foreign address", EADDRNOTAVAIL, bind(tcp, AT(0xc0000201, 2001)));
}

int main(void)
{
    WORKS(unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC));
    WORKS(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL)
              ?: mount("none", "/mnt", "tmpfs", 0, 0));
    WORKS(chdir("/mnt"));

    int fd = open("file", O_CREAT | O_WRONLY, 0700);

    WORKS(write(fd, "text\n", 5) < 0 ? -1 : close(fd));
    files();
    mounts();
    sockets();
    memory();
    others();
    decoys();
    interrupted();
    without_privilege();
    return 0;
}
