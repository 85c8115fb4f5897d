#include "brake_process.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "source/ptrace/registers.h"

/* After holding threads for this long, the brake looks whether weft is waiting for one of them. */
#define FIRST_PATIENCE (250 * NS_PER_MS)
#define LONGEST_PATIENCE (8 * NS_PER_SECOND)

enum {
    NAP_MICROSECONDS = 1000,
};

struct brake_process {
    struct program_status *status;
    const struct source_config *config;
    struct ring_buffer *requests;
    int channel, requests_fd, stops_fd;
    struct map seized; /* each thread's struct brake_request, by its id */
    uint32_t *held;    /* those that have stopped */
    size_t held_count;
    struct id_list readers; /* processes that carry weft's output, and so must run */
    uint64_t patience, search_time;
};

static bool is_behind(const struct brake_process *self)
{
    return __atomic_load_n(&self->status->is_behind, __ATOMIC_SEQ_CST) && self->status->brake_pid;
}

static int seize(void *context, void *data, UNUSED size_t size)
{
    struct brake_process *self = context;
    const struct brake_request *request = data;

    if (is_behind(self) && !id_list_has(&self->readers, request->pid) &&
        ptrace(PTRACE_SEIZE, request->tid, 0, (long)PTRACE_O_TRACEEXEC) == 0) {
        free(map_put(&self->seized, request->tid, xmemdup(request, sizeof(*request))));
        self->status->seized_threads = (uint32_t)self->seized.count;
    }
    return 0;
}

static void forget(struct brake_process *self, uint32_t tid)
{
    free(map_remove(&self->seized, tid));
    self->status->seized_threads = (uint32_t)self->seized.count;
}

static bool has_pending_stop(uint32_t tid)
{
    AUTO_FREE char *text = file_read(NULL, "/proc/%u/status", tid);
    const char *pending = text ? strstr(text, "\nSigPnd:") : NULL;

    return pending && !strstr(text, "\nState:\tZ") &&
           strtoull(pending + strlen("\nSigPnd:"), NULL, 16) >> (SIGSTOP - 1) & 1;
}

/* A thread stays seized while its SIGSTOP is still to come. One that was killed must be reaped. */
static void let_go(struct brake_process *self, uint32_t tid, long signal)
{
    if (has_pending_stop(tid))
        ptrace(PTRACE_CONT, tid, 0, signal);
    else if (ptrace(PTRACE_DETACH, tid, 0, signal) == 0)
        forget(self, tid);
}

/* An exec gives the thread its leader's id. */
static void take_exec(struct brake_process *self, uint32_t tid)
{
    unsigned long old_tid = tid;

    ptrace(PTRACE_GETEVENTMSG, tid, 0, &old_tid);
    free(map_remove(&self->seized, old_tid));
    free(map_put(&self->seized, tid,
                 xmemdup(&(struct brake_request){tid, tid}, sizeof(struct brake_request))));
    let_go(self, tid, 0);
}

static void take_stop(struct brake_process *self, uint32_t tid, int status)
{
    int event = status >> 16, signal = WSTOPSIG(status);
    siginfo_t info;

    if (event == PTRACE_EVENT_EXEC) {
        take_exec(self, tid);
    } else if (event && signal != SIGTRAP) {
        /* The SIGCONT that ends this group stop also discards a SIGSTOP that is pending. */
        if (ptrace(PTRACE_DETACH, tid, 0, 0) == 0)
            forget(self, tid);
    } else if (signal == SIGSTOP && ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 &&
               info.si_code == SI_KERNEL) {
        *ARRAY_PUSH(self->held, self->held_count) = tid;
    } else {
        /* A signal that the program ignores wakes a seized thread all the same. */
        if (signal != SIGSTOP && (signal < SIGTSTP || signal > SIGTTOU))
            task_undo_interruption(tid);
        let_go(self, tid, event ? 0 : signal);
    }
}

static void take_stops(struct brake_process *self)
{
    int status;

    for (pid_t tid; (tid = waitpid(-1, &status, __WALL | WNOHANG)) > 0;)
        if (WIFSTOPPED(status))
            take_stop(self, (uint32_t)tid, status);
        else
            forget(self, (uint32_t)tid);
}

static void release(struct brake_process *self)
{
    bool releases_all = !is_behind(self);

    for (size_t i = releases_all || self->readers.count ? self->held_count : 0; i-- > 0;) {
        const struct brake_request *thread = map_get(&self->seized, self->held[i]);

        if (thread && !releases_all && !id_list_has(&self->readers, thread->pid))
            continue;
        if (thread)
            let_go(self, thread->tid, 0);
        self->held[i] = self->held[--self->held_count];
    }
}

/* Returns the milliseconds until it wants to search again, or -1. */
static int search_for_readers(struct brake_process *self)
{
    if (!self->held_count) {
        self->patience = 0;
        return -1;
    }
    if (!self->patience || clock_now() >= self->search_time) {
        if (self->patience) {
            self->config->find_readers(self->config->session, (uint32_t)getppid(), &self->readers);
            release(self);
        }
        self->patience = MIN(self->patience * 2, LONGEST_PATIENCE) ?: FIRST_PATIENCE;
        self->search_time = clock_now() + self->patience;
    }
    return (int)(FIRST_PATIENCE / NS_PER_MS);
}

static void serve(struct brake_process *self)
{
    struct pollfd news[] = {
        {self->channel, POLLIN, 0}, {self->requests_fd, POLLIN, 0}, {self->stops_fd, POLLIN, 0}};
    struct signalfd_siginfo ignored[8];

    for (;;) {
        poll(news, ARRAY_SIZE(news), search_for_readers(self));
        if (news[0].revents && read(self->channel, ignored, sizeof(ignored)) <= 0)
            return;
        while (read(self->stops_fd, ignored, sizeof(ignored)) > 0)
            continue;
        ring_buffer__consume(self->requests);
        take_stops(self);
        release(self);
    }
}

/* Exiting detaches the threads that are left, without waking them. None may have a stop to come. */
static void finish(struct brake_process *self)
{
    uint64_t *gate = &self->status->brake_gate;
    const struct brake_request *thread;

    self->status->brake_pid = 0;
    __atomic_fetch_or(gate, GATE_CLOSED, __ATOMIC_SEQ_CST);
    release(self);
    if (!self->seized.count)
        return;
    while (__atomic_load_n(gate, __ATOMIC_SEQ_CST) != GATE_CLOSED)
        usleep(NAP_MICROSECONDS);
    /* The kernel may send a program's signal from an interrupt, just after the program. */
    syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
    do {
        usleep(NAP_MICROSECONDS);
        FOR_EACH_MAP_VALUE(thread, &self->seized)
            if (has_pending_stop(thread->tid))
                break;
        take_stops(self);
        release(self);
    } while (thread);
}

/* A pipe's reader would otherwise wait for this process too, and the programs stay attached. */
static void close_other_files(const struct brake_process *self)
{
    const int kept[] = {self->channel, self->requests_fd, self->stops_fd};
    unsigned first = 0;

    for (int fd = 0; fd <= MAX(kept[0], MAX(kept[1], kept[2])); fd++) {
        if (fd != kept[0] && fd != kept[1] && fd != kept[2])
            continue;
        if ((unsigned)fd > first)
            syscall(SYS_close_range, first, fd - 1, 0);
        first = (unsigned)fd + 1;
    }
    syscall(SYS_close_range, first, ~0U, 0);
}

static _Noreturn void run(struct brake_process *self)
{
    /* What kills weft by its group or its name must spare this process. */
    setsid();
    prctl(PR_SET_NAME, "brake");
    signal(SIGCHLD, SIG_DFL);
    close_other_files(self);
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){2}) < 0)
        setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    serve(self);
    finish(self);
    _exit(0);
}

pid_t brake_process_start(const struct loaded_programs *programs,
                          const struct source_config *config, int channel)
{
    struct brake_process self = {programs->status, config, .channel = channel,
                                 .requests_fd = programs->brake_requests_fd};
    sigset_t signals, previous;

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);

    AUTO_CLOSE int stops_fd = self.stops_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);

    if (stops_fd < 0 || !(self.requests = ring_buffer__new(self.requests_fd, seize, &self, NULL)))
        return -errno;
    sigfillset(&signals);
    pthread_sigmask(SIG_SETMASK, &signals, &previous);

    pid_t pid = fork();

    if (pid == 0)
        run(&self);
    pid = pid < 0 ? -errno : pid;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    ring_buffer__free(self.requests);
    return pid;
}
