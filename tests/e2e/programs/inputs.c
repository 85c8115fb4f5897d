/* inputs CASE: makes calls whose inputs are hard to capture, or that seccomp refuses. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum {
    LARGEST_PAGE = 1 << 16,
    MARK = 77, /* a descriptor that only this program's calls have */
};

#define OWN_PAGE __attribute__((aligned(LARGEST_PAGE)))

static const char literal[LARGEST_PAGE] OWN_PAGE = "literal";
static struct OWN_PAGE {
    char link[32], buffer[32];
    struct timespec timeout;
    uint64_t signals, readable;
    struct pollfd polled;
    /* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): it must be in .data */
} data = {"/proc/self/exe", "", {0, 2000000}, 1 << (SIGUSR1 - 1), 1 << 9, {9, POLLIN, 0}};

/* Makes the page untouched, with the bytes that the program's file has for it. */
static void forget(const void *page)
{
    madvise((void *)page, LARGEST_PAGE, MADV_DONTNEED);
}

#define COLD_CALL(...) (forget(&data), syscall(__VA_ARGS__))

static void refuse(unsigned number, unsigned action)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps});
}

static void do_nothing(int signal)
{
    (void)signal;
}

static void overwritten(void)
{
    int ends[2];

    if (pipe(ends) < 0 || dup2(ends[0], 9) < 0)
        abort();
    COLD_CALL(SYS_pselect6, 10, &data.readable, NULL, NULL, &data.timeout, NULL);
    COLD_CALL(SYS_rt_sigprocmask, SIG_BLOCK, &data.signals, &data.signals, 8);
    COLD_CALL(SYS_readlinkat, MARK, data.link, data.link, 8);
    COLD_CALL(SYS_readlinkat, MARK, data.link, data.link + 3, 8);
    COLD_CALL(SYS_readlinkat, MARK, data.link + 5, data.link, 8); /* fails, and writes nothing */
    COLD_CALL(SYS_readlinkat, MARK, data.link, data.buffer, 8);
    COLD_CALL(SYS_ppoll, &data.polled, 1, &data.timeout, NULL, 8);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (int tries = 0; tries < 100 && COLD_CALL(SYS_nanosleep, &data.timeout, &data.timeout) == 0;)
        tries++;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
}

/* No call reads its input. */
static void unread(void)
{
    refuse(SYS_mkdirat, SECCOMP_RET_ERRNO | EPERM);
    forget(literal);
    syscall(SYS_mkdirat, MARK, literal, 0700);
    syscall(SYS_unlinkat, MARK, literal, -1);
    forget(literal);
    syscall(SYS_pwrite64, MARK, literal, 7, 0);
}

/* The same in writable memory. It lives until its input ends. */
static void unread_data(void)
{
    refuse(SYS_mkdirat, SECCOMP_RET_ERRNO | EPERM);
    COLD_CALL(SYS_mkdirat, MARK, data.link, 0700);
    getchar();
}

static void changed_after(void)
{
    refuse(SYS_mkdirat, SECCOMP_RET_ERRNO | EPERM);
    COLD_CALL(SYS_mkdirat, MARK, data.link, 0700);
    strcpy(data.link, "after");
    getchar();
}

static void file_changed_after(void)
{
    int fd = open("mapped", O_RDWR);
    const char *path = mmap(NULL, 8, PROT_READ, MAP_PRIVATE, fd, 0);

    refuse(SYS_mkdirat, SECCOMP_RET_ERRNO | EPERM);
    syscall(SYS_mkdirat, MARK, path, 0700);
    if (write(fd, "after", 5) < 0)
        abort();
}

static void trapped(void)
{
    char path[] = "refused";

    signal(SIGSYS, do_nothing);
    refuse(SYS_mkdirat, SECCOMP_RET_TRAP);
    refuse(SYS_unlinkat, SECCOMP_RET_KILL_PROCESS);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    syscall(SYS_mkdirat, MARK, path, 0700);
    syscall(SYS_unlinkat, MARK, path, 0);
}

/* Buffer N is full of the Nth letter. The last write runs into a hole after 100 bytes. */
static void vectors(void)
{
    enum {
        COUNT = 26
    };
    char *memory = mmap(NULL, (COUNT + 1) * LARGEST_PAGE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct iovec parts[COUNT];

    for (size_t i = 0; i < COUNT; i++)
        parts[i] = (struct iovec){memset(memory + i * LARGEST_PAGE, 'a' + (int)i, LARGEST_PAGE),
                                  LARGEST_PAGE};
    munmap(memory + COUNT * LARGEST_PAGE, LARGEST_PAGE);
    dup2(memfd_create("file", 0), MARK);
    syscall(SYS_pwritev, MARK, parts, COUNT, 0, 0);
    syscall(SYS_preadv, MARK, parts, COUNT, 0, 0);
    syscall(SYS_pwrite64, MARK, memory + COUNT * LARGEST_PAGE - 100, 200, 0);
}

int main(int argc, char **argv)
{
#define CASE(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(overwritten),        CASE(unread),  CASE(unread_data), CASE(changed_after),
                 CASE(file_changed_after), CASE(trapped), CASE(vectors)};

    for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(*cases); i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
