/* Uses the file "wanted" in ways that a filter could miss, or only seems to use it. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    WANTED = 900,
    FOLDER = 901,
    MESSAGES = 50,
    PASSED = 60
};

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): main() sets it once */
static int other;

static int poll_last_of(int count)
{
    struct pollfd *set = calloc((size_t)count, sizeof(*set));
    struct rlimit most;

    getrlimit(RLIMIT_NOFILE, &most);
    most.rlim_cur = most.rlim_max;
    setrlimit(RLIMIT_NOFILE, &most);
    for (int i = 0; i < count; i++)
        set[i] = (struct pollfd){.fd = i == count - 1 ? WANTED : other, .events = POLLIN};

    int failed =
        poll(set, (nfds_t)count - 1, 1) != count - 1 || poll(set, (nfds_t)count, 2) != count;

    free(set);
    return failed;
}

/* Of each pair of calls, the first stops short of the file. */
static int lists(void)
{
    static struct mmsghdr messages[MESSAGES];
    struct {
        struct cmsghdr header;
        int fds[PASSED];
    } rights = {{.cmsg_len = CMSG_LEN(sizeof(rights.fds)), SOL_SOCKET, SCM_RIGHTS}, {0}};
    struct iovec byte = {"x", 1};
    int pair[2];
    fd_set set;

    for (int count = WANTED; count <= WANTED + 1; count++) {
        FD_ZERO(&set);
        for (int fd = 800; fd < 850; fd++)
            FD_SET(dup2(other, fd), &set);
        FD_SET(WANTED, &set);
        pselect(count, &set, NULL, NULL, NULL, NULL);
    }
    for (int i = 0; i < PASSED; i++)
        rights.fds[i] = i == PASSED - 1 ? WANTED : other;
    for (int i = 0; i < MESSAGES; i++)
        messages[i].msg_hdr = (struct msghdr){.msg_iov = &byte, .msg_iovlen = 1};
    messages[MESSAGES - 1].msg_hdr.msg_control = &rights;
    messages[MESSAGES - 1].msg_hdr.msg_controllen = sizeof(rights);
    return poll_last_of(100) || socketpair(AF_UNIX, SOCK_STREAM, 0, pair) ||
           sendmmsg(pair[0], messages, MESSAGES - 1, 0) != MESSAGES - 1 ||
           sendmmsg(pair[0], messages, MESSAGES, 0) != MESSAGES ||
           sendmsg(pair[0], &messages[0].msg_hdr, 0) != 1 ||
           sendmsg(pair[0], &messages[MESSAGES - 1].msg_hdr, MSG_NOSIGNAL) != 1;
}

static int ignored(void)
{
    struct open_how how = {.resolve = RESOLVE_IN_ROOT};

    (void)mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, WANTED, 0);
    (void)mmap(NULL, 2, PROT_READ, MAP_PRIVATE, WANTED, 0);
    mkdirat(WANTED, "/", 1);
    mkdirat(WANTED, "below", 2);
    renameat(WANTED, "/none/a", WANTED, "/none/b");
    renameat(WANTED, "/none/a", WANTED, "b");
    how.flags = O_DIRECTORY;
    syscall(SYS_openat2, FOLDER, "/wanted", &how, sizeof(how));
    return symlinkat("wanted", FOLDER, "/none/link") == 0;
}

static int sockets(void)
{
    struct sockaddr_un address = {AF_UNIX, "socket"}, namesake = {AF_UNIX, "../socket"};
    struct msghdr message = {.msg_name = &namesake, .msg_namelen = sizeof(namesake)};
    int server = socket(AF_UNIX, SOCK_DGRAM, 0), client = socket(AF_UNIX, SOCK_DGRAM, 0);

    unlinkat(AT_FDCWD, "socket", 0);
    mkdir("inner", 0700);
    return bind(server, (void *)&address, sizeof(address)) ||
           sendto(client, "", 0, 0, (void *)&address, sizeof(address)) || chdir("inner") ||
           !connect(client, (void *)&address, sizeof(address)) || sendmsg(client, &message, 0) ||
           connect(client, (void *)&namesake, sizeof(namesake));
}

/* Writes to a file under top/one, and then under top/two, at the end of a very long path. */
static int deep(int levels, size_t length)
{
    char name[256] = "";

    memset(name, 'd', length);
    for (int i = 0; i < 2; i++) {
        if (fchdir(FOLDER) || chdir(i ? "top/two" : "top/one"))
            return 1;
        for (int level = 0; level < levels; level++)
            if (mkdir(name, 0700), chdir(name))
                return 1;
        if (write(openat(AT_FDCWD, "leaf", O_WRONLY | O_CREAT, 0600), i ? "two" : "one", 3) != 3)
            return 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    other = open("/dev/null", O_RDONLY);
    dup2(open("wanted", O_RDONLY), WANTED);
    dup2(open(".", O_RDONLY), FOLDER);
    if (argc == 4)
        return deep(atoi(argv[2]), (size_t)atoi(argv[3]));
    if (argc == 3)
        return poll_last_of(atoi(argv[2]));
    if (strcmp(argv[1], "lists") == 0)
        return lists();
    return strcmp(argv[1], "ignored") == 0 ? ignored() : sockets();
}
