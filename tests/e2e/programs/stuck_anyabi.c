/* stuck_anyabi SCENE [WORD]: gets stuck in the way that SCENE names. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

/* NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): the report names them */
/* The padding puts the second lock into the part of .bss that no file backs. */
pthread_mutex_t first_lock;
struct {
    char padding[0x4000];
    pthread_mutex_t lock;
} table;
pthread_rwlock_t first_rwlock, second_rwlock;
pthread_cond_t condition;
int lookalike[10];

static pthread_barrier_t both;
static const char *word = "";
static volatile unsigned long counter;
/* NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables) */

static int is(const char *name)
{
    return strstr(word, name) != NULL;
}

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, function, NULL) == 0);
    return thread;
}

static pid_t fork_mortal(void)
{
    pid_t parent = getpid(), pid = fork();

    if (pid == 0)
        CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent);
    return pid;
}

static void make_mutex(pthread_mutex_t *mutex, int is_shared)
{
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, is("recursive")        ? PTHREAD_MUTEX_RECURSIVE
                                           : is("error-checking") ? PTHREAD_MUTEX_ERRORCHECK
                                                                  : PTHREAD_MUTEX_NORMAL);
    pthread_mutexattr_setrobust(&attributes, is("robust"));
    pthread_mutexattr_setprotocol(&attributes, is("inheriting") ? PTHREAD_PRIO_INHERIT : 0);
    pthread_mutexattr_setpshared(&attributes, is_shared);
    pthread_mutex_init(mutex, &attributes);
}

KEPT static void take_both(pthread_mutex_t *one, pthread_mutex_t *other)
{
    pthread_mutex_lock(one);
    pthread_barrier_wait(&both);
    if (is("timed"))
        pthread_mutex_timedlock(other, &(struct timespec){time(NULL) + 1000, 0});
    else
        pthread_mutex_lock(other);
    counter++;
}

KEPT static void *forward(void *unused)
{
    prctl(PR_SET_NAME, "forward");
    take_both(&first_lock, &table.lock);
    return unused;
}

KEPT static void *backward(void *unused)
{
    prctl(PR_SET_NAME, "backward");
    take_both(&table.lock, &first_lock);
    return unused;
}

static void abba(void)
{
    make_mutex(&first_lock, 0);
    make_mutex(&table.lock, 0);
    start(backward);
    pthread_join(start(forward), NULL);
}

static void *lock_first(void *unused)
{
    pthread_mutex_lock(&first_lock);
    return unused;
}

/* The owner waits for the end of the thread that waits for the mutex. */
static void join(void)
{
    make_mutex(&first_lock, 0);
    pthread_mutex_lock(&first_lock);
    pthread_join(start(lock_first), NULL);
}

static void orphan(void)
{
    pthread_join(start(lock_first), NULL);
    lock_first(NULL);
}

static void shared(void)
{
    pthread_mutex_t *mutex =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    make_mutex(mutex, 1);
    pthread_mutex_lock(mutex);
    if (fork_mortal() == 0)
        pthread_mutex_lock(mutex);
    wait(NULL);
}

static void *write_then_read(void *unused)
{
    pthread_rwlock_wrlock(&second_rwlock);
    pthread_barrier_wait(&both);
    (is("readers") ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&first_rwlock);
    return unused;
}

static void rwlocks(void)
{
    (is("readers") ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&first_rwlock);
    start(write_then_read);
    pthread_barrier_wait(&both);
    pthread_rwlock_wrlock(&second_rwlock);
}

/* Its futex has all the bytes of a mutex that the first thread owns. */
static void *wait_on_lookalike(void *unused)
{
    memcpy(lookalike, (int[]){2, 0, getpid(), sizeof(long) == 8, sizeof(long) == 4},
           5 * sizeof(int));
    syscall(SYS_futex, lookalike, FUTEX_WAIT_PRIVATE, 2, NULL, NULL, 0);
    return unused;
}

static void ownerless(void)
{
    start(wait_on_lookalike);
    pthread_mutex_lock(&first_lock);
    pthread_cond_wait(&condition, &first_lock);
}

static void lock_file(off_t offset)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = offset, .l_len = 10};
    struct flock64 wide = {.l_type = F_WRLCK, .l_start = offset, .l_len = 10};
    int fd = open("locked", O_RDWR | O_CREAT, 0600);

    CHECK((is("POSIX") ? fcntl(fd, F_SETLKW, &range)
           : is("OFD") ? fcntl64(fd, F_OFD_SETLKW, &wide)
                       : flock(fd, LOCK_EX)) == 0);
}

static void make_channel(int ends[2])
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};

    if (!is("tcp")) {
        CHECK((is("unix") ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) == 0);
        return;
    }

    int listener = socket(AF_INET, SOCK_STREAM, 0);

    CHECK(bind(listener, (void *)&address, sizeof(address)) == 0 && listen(listener, 1) == 0);
    getsockname(listener, (void *)&address, &(socklen_t){sizeof(address)});
    CHECK(connect(ends[0] = socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof(address)) ==
          0);
    ends[1] = accept(listener, NULL, NULL);
    close(listener);
}

/* The untouched buffer leaves pages of the stack absent. */
KEPT static long wait_for_input(int fd)
{
    struct epoll_event event = {EPOLLIN, {0}};
    int timeout = is("timed") ? 1000000 : -1;
    char buffer[40000];
    fd_set set = {0};

    FD_SET(fd, &set);
    if (is("epoll")) {
        int epoll = epoll_create1(0);

        epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
        return epoll_wait(epoll, &event, 1, timeout);
    }
    if (is("poll"))
        return poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout);
    if (is("select"))
        return select(fd + 1, &set, NULL, NULL, NULL);
    if (is("timed"))
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1000, 0}, sizeof(struct timeval));
    return read(fd, buffer, sizeof(buffer));
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

/* The parent has the lock, and waits for the child, which wants the lock. */
static void cycle(void)
{
    int ends[2], go[2];

    make_channel(ends);
    CHECK(pipe(go) == 0);
    if (fork_mortal() == 0) {
        prctl(PR_SET_NAME, "locker");
        close(ends[0]);
        if (is("helped"))
            start(idle);
        CHECK(read(go[0], &(char){0}, 1) == 1);
        lock_file(5);
        _exit(0);
    }
    close(ends[1]);
    if (is("alarm"))
        signal(SIGALRM, _exit);
    if ((is("POSIX") || is("OFD")) && fork_mortal() == 0) {
        prctl(PR_SET_NAME, "bystander");
        lock_file(100);
        pause();
    }
    lock_file(0);
    CHECK(write(go[1], "", 1) == 1);
    wait_for_input(ends[0]);
}

static void vforked(void)
{
    lock_file(0);
    if (vfork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* NOLINT(clang-analyzer-unix.Vfork) */
        lock_file(0);
        _exit(0);
    }
}

KEPT static void spin(void)
{
    for (;;)
        counter++;
}

KEPT static void spinner(void)
{
    pthread_mutex_lock(&first_lock);
    start(lock_first);
    spin();
    counter++;
}

/* Each of these has a frame pointer. That of the second cannot be told from its prologue. */
#define KEEP_FRAME() (counter = (unsigned long)__builtin_frame_address(0))

KEPT static long fixed_frame(void)
{
    volatile char buffer[20000];

    KEEP_FRAME();
    buffer[0] = 1;
    return syscall(SYS_futex, lookalike, FUTEX_WAIT_PRIVATE, 0, NULL, NULL, 0) + buffer[0];
}

KEPT static long growing_frame(size_t size)
{
    volatile char buffer[size];

    KEEP_FRAME();
    buffer[0] = 1;
    return syscall(SYS_futex, lookalike, FUTEX_WAIT_PRIVATE, 0, NULL, NULL, 0) + buffer[0];
}

KEPT static void framed(void)
{
    KEEP_FRAME();
    counter = (unsigned long)(is("growing") ? growing_frame(strlen(word) * 100) : fixed_frame());
}

static void *write_much(void *unused)
{
    static char bytes[1 << 20];

    fprintf(stderr, "wrote %zd\n", write(1, bytes, sizeof(bytes)));
    return unused;
}

/* A stop would cut the write short, and fail the wait with EINTR. */
static void fragile(void)
{
    pthread_t writer = start(write_much);
    long result = wait_for_input(0);

    pthread_join(writer, NULL);
    fprintf(stderr, "waited %ld\n", result);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {
        {"abba", abba},       {"join", join},           {"orphan", orphan},   {"shared", shared},
        {"rwlocks", rwlocks}, {"ownerless", ownerless}, {"cycle", cycle},     {"vforked", vforked},
        {"spinner", spinner}, {"framed", framed},       {"fragile", fragile},
    };

    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_barrier_init(&both, NULL, 2);
    word = argc > 2 ? argv[2] : word;
    for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].run();
    return 0;
}
