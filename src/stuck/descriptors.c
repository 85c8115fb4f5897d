/* Waits for pipes, sockets and other descriptors, directly or behind poll, select and epoll. */
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "format/words.h"
#include "proc/descriptor.h"
#include "stuck/survey.h"

/* Each search for a TCP peer reads a whole table. */
#define PEER_SEARCH_BUDGET (500 * NS_PER_MS)
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
/* Those of faults, and the two that glibc keeps for itself. */
#define UNEXPECTED_SIGNALS                                                                \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL) | \
     SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(32) | SIGNAL_BIT(33))

enum {
    MAX_DESCRIPTORS = 64, /* of one call */
    MAX_POLLED = 1 << 16,
};

/* The kernel tells a unix socket's peer only within its network namespace. */
static struct socket_lookup *sockets_of(const struct thread *thread)
{
    struct surveyed *process = thread->process;

    if (!process->sockets) {
        AUTO_CLOSE int own = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
        AUTO_CLOSE int other =
            open(SHORT_PATH("/proc/%u/ns/net", thread->tid), O_RDONLY | O_CLOEXEC);
        bool has_moved = setns(own, CLONE_NEWNET) == 0 && setns(other, CLONE_NEWNET) == 0;

        process->sockets = socket_lookup_new();
        if (has_moved)
            setns(own, CLONE_NEWNET);
    }
    return process->sockets;
}

/* The descriptor lives in the survey's arena. It is NULL if `fd` is not open. */
static const struct decoded_descriptor *describe(struct survey *survey, const struct thread *thread,
                                                 int fd)
{
    SCOPED(text_free) struct text data = {0};

    if (fd < 0 ||
        !proc_describe_descriptor(sockets_of(thread), thread->process->pid, thread->tid, fd, &data))
        return NULL;

    const struct descriptor_info *info =
        (const void *)arena_copy(&survey->arena, data.data, data.length);
    const struct socket_info *socket =
        info->kind == DESCRIPTOR_SOCKET ? (const void *)(info + 1) : NULL;
    size_t fixed = sizeof(*info) + (socket ? sizeof(*socket) : 0);
    struct decoded_descriptor descriptor = {*info, socket, (const char *)info + fixed,
                                            data.length - fixed};

    return (const void *)arena_copy(&survey->arena, &descriptor, sizeof(descriptor));
}

static struct wait *add_named(struct survey *survey, struct thread *thread, enum wait_kind kind,
                              int fd, const struct decoded_descriptor *descriptor)
{
    struct wait *wait = wait_add(survey, thread, kind);
    SCOPED(text_free) struct text name = {0};

    wait->fd = fd;
    if (descriptor)
        format_descriptor(&name, descriptor);
    wait->name = name.length ? arena_copy(&survey->arena, name.data, name.length) : NULL;
    return wait;
}

struct wait *wait_add_on_file(struct survey *survey, struct thread *thread, enum wait_kind kind,
                              int fd)
{
    return add_named(survey, thread, kind, fd, describe(survey, thread, fd));
}

/* O_RDONLY, O_WRONLY or O_RDWR; or -1. */
static int access_mode(uint32_t tid, int fd)
{
    AUTO_FREE char *info = file_read(NULL, "/proc/%u/fdinfo/%d", tid, fd);
    uint64_t flags = proc_field(info, "\nflags:", 0, 8);

    return info && !(flags & O_PATH) ? (int)(flags & O_ACCMODE) : -1;
}

static void find_pipe_peers(struct survey *survey, struct thread *thread, struct wait *wait,
                            const struct statx *file, bool writes)
{
    int own = access_mode(thread->tid, wait->fd);
    int same_end = own != O_RDWR ? own : writes ? O_WRONLY : O_RDONLY;

    FOR_EACH_LINKED(const struct held_file, holder, census_holders(survey, file)) {
        int mode = access_mode(holder->tid, holder->fd);

        if (mode >= 0 && mode != same_end)
            wait_add_peer(survey, wait, holder->pid, 0);
    }
    census_close_wait(survey, thread, wait, file);
}

static void find_socket_peers(struct survey *survey, struct thread *thread, struct wait *wait,
                              const struct socket_info *socket, struct statx file)
{
    bool is_tcp =
        socket->family != AF_NETLINK && socket->protocol == IPPROTO_TCP && socket->remote_port;
    uint64_t began = clock_now();

    if (is_tcp && survey->peer_search_time > PEER_SEARCH_BUDGET) {
        wait->remark = "there are too many sockets to look for the other end of each";
        return;
    }
    file.stx_ino = is_tcp                      ? socket_find_tcp_peer(thread->tid, socket)
                   : socket->family == AF_UNIX ? socket->peer
                                               : 0;
    survey->peer_search_time += clock_now() - began;
    if (!file.stx_ino) {
        if (is_tcp)
            wait->remark = "the other end is remote, closed or not accepted yet";
        else if (socket->family == AF_UNIX)
            wait->remark = "it has no other end that weft can see";
        return;
    }
    FOR_EACH_LINKED(const struct held_file, holder, census_holders(survey, &file))
        wait_add_peer(survey, wait, holder->pid, 0);
    census_close_wait(survey, thread, wait, &file);
}

/* Returns NULL if the descriptor is not open, or is one that never waits for anybody. */
static struct wait *wait_on_descriptor(struct survey *survey, struct thread *thread, int fd,
                                       bool writes)
{
    const struct decoded_descriptor *descriptor = describe(survey, thread, fd);
    struct statx file;

    if (!descriptor || !stat_descriptor(thread->tid, fd, &file))
        return NULL;

    struct wait *wait = add_named(survey, thread, WAIT_DESCRIPTOR, fd, descriptor);

    if (descriptor->info.process) {
        wait->kind = WAIT_PROCESS;
        wait->is_closed = true;
        wait_add_peer(survey, wait, descriptor->info.process, 0);
        return wait;
    }
    if (descriptor->socket) {
        wait->kind = WAIT_SOCKET;
        find_socket_peers(survey, thread, wait, descriptor->socket, file);
    } else if (S_ISFIFO(file.stx_mode)) {
        wait->kind = WAIT_PIPE;
        find_pipe_peers(survey, thread, wait, &file, writes);
    }
    if (wait->kind == WAIT_PIPE && descriptor->info.kind == DESCRIPTOR_PATH) {
        wait->remark = "any other process may open it too";
        wait->is_closed = false;
    }
    /* A signal handler that writes to its own process is a common way to wake it. */
    FOR_EACH_LINKED(const struct peer, peer, wait->peers)
        if (wait->is_closed && peer->pid == thread->process->pid &&
            thread->process->caught_signals & ~UNEXPECTED_SIGNALS) {
            wait->remark = "one of its own signal handlers may use that end";
            wait->is_closed = false;
        }
    return wait;
}

static void wait_on_stream(struct survey *survey, struct thread *thread, int fd, bool writes)
{
    struct wait *wait = wait_on_descriptor(survey, thread, fd, writes);
    struct statx file;

    if (!wait || wait->kind != WAIT_SOCKET || !stat_descriptor(thread->tid, fd, &file))
        return;

    struct socket_place place = {thread->process->pid, thread->tid, fd, file.stx_ino};
    int timeout =
        socket_has_timeout(sockets_of(thread), &place, writes ? SO_SNDTIMEO : SO_RCVTIMEO);

    thread->has_timeout |= timeout > 0;
    if (timeout < 0 && wait->is_closed) {
        wait->remark = "weft cannot see whether it has a timeout";
        wait->is_closed = false;
    }
}

/* A call that copies between two descriptors does not wait for the one that is a plain file. */
static bool is_plain_file(const struct thread *thread, int fd)
{
    struct statx file;

    return stat_descriptor(thread->tid, fd, &file) && S_ISREG(file.stx_mode);
}

void waits_on_transfer(struct survey *survey, struct thread *thread, const struct syscall *syscall)
{
    bool reads = syscall->roles & (ROLE_READS | ROLE_RECEIVES_MESSAGES);
    bool writes = syscall->roles & (ROLE_WRITES | ROLE_SENDS_MESSAGES);
    const uint64_t *args = thread->call->args;

    if (syscall->waits == WAITS_ON_CONNECTION)
        wait_add_on_file(survey, thread, WAIT_CONNECTION, (int)args[0]);
    if (reads && !(writes && is_plain_file(thread, (int)args[syscall->file])))
        wait_on_stream(survey, thread, (int)args[syscall->file], false);
    if (writes && !(reads && is_plain_file(thread, (int)args[syscall->target])))
        wait_on_stream(survey, thread, (int)args[syscall->target], true);
    /* A read from a pipe sleeps only while it has taken nothing. */
    thread->restarts_cleanly = !writes && thread->waits && thread->waits->kind == WAIT_PIPE;
}

struct poll_wait {
    struct survey *survey;
    struct thread *thread;
    size_t count;
};

static void add_polled(struct poll_wait *polled, int fd, bool writes)
{
    if (polled->count++ >= MAX_DESCRIPTORS ||
        !wait_on_descriptor(polled->survey, polled->thread, fd, writes))
        polled->thread->has_unlisted_waits = true;
}

static bool read_pollfds(struct poll_wait *polled, const uint64_t *args)
{
    size_t count = MIN((uint32_t)args[1], MAX_POLLED);
    AUTO_FREE struct pollfd *fds = xcalloc(count + 1, sizeof(*fds));

    if (!proc_read_memory(polled->thread->tid, args[0], fds, count * sizeof(*fds)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (fds[i].fd >= 0)
            add_polled(polled, fds[i].fd, fds[i].events & POLLOUT);
    return count < MAX_POLLED;
}

static bool read_fd_sets(struct poll_wait *polled, const uint64_t *args)
{
    size_t count = MIN((uint32_t)args[0], MAX_POLLED);
    uint8_t sets[3][MAX_POLLED / 8] = {{0}};

    for (size_t i = 0; i < 3; i++)
        if (args[1 + i] &&
            !proc_read_memory(polled->thread->tid, args[1 + i], sets[i], (count + 7) / 8))
            return false;
    for (size_t fd = 0; fd < count; fd++)
        if ((sets[0][fd / 8] | sets[1][fd / 8] | sets[2][fd / 8]) >> fd % 8 & 1)
            add_polled(polled, (int)fd, sets[1][fd / 8] >> fd % 8 & 1);
    return count < MAX_POLLED;
}

static bool read_epoll(struct poll_wait *polled, const uint64_t *args)
{
    AUTO_FREE char *info = file_read(NULL, "/proc/%u/fdinfo/%d", polled->thread->tid, (int)args[0]);
    bool is_whole = info != NULL;
    struct statx file;
    uint64_t inode;
    unsigned events;
    int fd;

    polled->thread->siblings_can_end = true; /* They can add to the set. */
    for (char *rest = info, *line; (line = strsep(&rest, "\n"));) {
        if (sscanf(line, "tfd: %d events: %x data: %*x pos:%*d ino:%" SCNx64, &fd, &events,
                   &inode) != 3)
            continue;
        /* The set keeps a file under the number that it had when it was added. */
        if (polled->count >= MAX_DESCRIPTORS ||
            (stat_descriptor(polled->thread->tid, fd, &file) && file.stx_ino == inode))
            add_polled(polled, fd, events & POLLOUT);
        else
            is_whole = false;
    }
    return is_whole;
}

/* A timeout is a pointer that may be NULL, or milliseconds that may be negative. */
static bool has_timeout(const struct syscall *syscall, const uint64_t *args, unsigned index)
{
    for (const struct syscall_argument *each = syscall_arguments(syscall); each->size; each++)
        if (each->index == index)
            return each->is_pointer ? args[index] != 0 : (int32_t)args[index] >= 0;
    return true;
}

void waits_on_poll(struct survey *survey, struct thread *thread, const struct syscall *syscall)
{
    struct poll_wait polled = {survey, thread, 0};
    const uint64_t *args = thread->call->args;
    bool is_array = syscall->waits == WAITS_ON_POLLFDS, is_epoll = syscall->waits == WAITS_ON_EPOLL;
    unsigned timeout = is_array ? 2 : is_epoll ? 3 : 4;

    if (!(is_array ? read_pollfds : is_epoll ? read_epoll : read_fd_sets)(&polled, args)) {
        survey_remark(survey, "thread %u also waits for descriptors that weft cannot name",
                      thread->tid);
        thread->has_unlisted_waits = true;
    }
    if (polled.count > MAX_DESCRIPTORS)
        survey_remark(survey, "thread %u waits for more than the %d descriptors shown", thread->tid,
                      MAX_DESCRIPTORS);
    thread->has_timeout = has_timeout(syscall, args, timeout);
    thread->expects_signal = syscall->argument_count > timeout + 1 && args[timeout + 1];
}
