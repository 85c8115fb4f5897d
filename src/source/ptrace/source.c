/*
 * The ptrace source. A tracee belongs to the thread that attached to it, so one thread does all
 * the tracing. weft detaches by ending that thread: the kernel lets every task go on as it was,
 * without interrupting a blocked call, and does the same if weft is killed.
 */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/thread.h"
#include "source/ptrace/inject.h"
#include "source/ptrace/tracer.h"
#include "source/unseen_requests.h"

enum tracer_phase {
    PHASE_NEW,
    PHASE_ATTACHED,
    PHASE_REPORTING,
    PHASE_SILENT, /* tasks with a seccomp filter need a tracer for as long as they live */
    PHASE_ENDED,
};

enum {
    WAKE_SIGNAL = SIGURG, /* harmless if it goes astray */
    NAP_MICROSECONDS = 100,
};

struct ptrace_source {
    struct source source;
    const struct source_config *config;
    struct record_queue queue;
    struct tracer tracer;
    pthread_t thread;
    pid_t thread_id; /* 0 once joined */
    _Atomic enum tracer_phase wanted, reached;
    struct error attach_error;
};

static void change_phase(struct ptrace_source *self, enum tracer_phase phase)
{
    if (phase == PHASE_REPORTING) {
        tracer_begin_reporting(&self->tracer);
    } else {
        /* Stops that are already pending still belong to the trace. */
        tracer_step(&self->tracer, false);
        self->tracer.reporter.is_on = false;
        tracer_release(&self->tracer, UINT64_MAX);
    }
    self->reached = phase;
}

static int create_alarm(struct ptrace_source *self)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = WAKE_SIGNAL};

    event._sigev_un._tid = self->thread_id;
    self->tracer.has_alarm = timer_create(CLOCK_MONOTONIC, &event, &self->tracer.alarm) == 0;
    return self->tracer.has_alarm || !self->config->selection->injection
               ? 0
               : error_set(&self->attach_error, errno,
                           "cannot make a timer for --inject: %s; see 'ulimit -i'",
                           strerror(errno));
}

static void *run_tracer(void *argument)
{
    struct ptrace_source *self = argument;
    sigset_t wake;

    sigemptyset(&wake);
    sigaddset(&wake, WAKE_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &wake, NULL);
    self->thread_id = gettid();
    if (create_alarm(self) == 0 &&
        attach_targets(&self->tracer.tracees, self->config, &self->attach_error) == 0) {
        self->reached = PHASE_ATTACHED;
        do {
            enum tracer_phase wanted = self->wanted;

            if (wanted != self->reached)
                change_phase(self, wanted);
        } while (self->reached != PHASE_ENDED && tracer_step(&self->tracer, true));
    }
    self->reached = PHASE_ENDED;
    eventfd_write(self->queue.wake_fd, 1);
    return NULL;
}

/* The signal is repeated, since one can come just before the thread begins to wait. */
static void request_phase(struct ptrace_source *self, enum tracer_phase phase)
{
    self->wanted = phase;
    while (self->reached < phase) {
        pthread_kill(self->thread, WAKE_SIGNAL);
        usleep(NAP_MICROSECONDS);
    }
}

static void join_tracer(struct ptrace_source *self)
{
    if (!self->thread_id)
        return;
    pthread_join(self->thread, NULL);
    /* The join returns a moment before the kernel has detached the thread's tasks. */
    while (tgkill(getpid(), self->thread_id, 0) == 0)
        usleep(NAP_MICROSECONDS);
    self->thread_id = 0;
    if (self->tracer.command_was_reaped) {
        self->config->workload->reaped = true;
        self->config->workload->status = self->tracer.command_status;
    }
}

static int start(struct source *source, UNUSED struct error *error)
{
    struct ptrace_source *self = CONTAINER_OF(source, struct ptrace_source, source);
    struct reporter *reporter = &self->tracer.reporter;

    mention_ring_of_targets(reporter->config, &reporter->has_seen_ring);
    request_phase(self, PHASE_REPORTING);
    return 0;
}

static int drain(struct source *source, struct record_sink *out, uint64_t *complete,
                 UNUSED struct error *error)
{
    struct record_queue *queue = &CONTAINER_OF(source, struct ptrace_source, source)->queue;

    queue_drain(queue, out, complete);
    source->stats.records = queue->records;
    source->stats.ring_peak = queue->peak;
    return 0;
}

/* A task that has exited is dead even if the tracer has not collected its status yet. */
static bool is_alive(uint32_t tid)
{
    siginfo_t info = {0};

    return waitid(P_PID, tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
           (!info.si_pid || info.si_code == CLD_TRAPPED);
}

static bool has_tasks(struct source *source)
{
    struct ptrace_source *self = CONTAINER_OF(source, struct ptrace_source, source);
    const struct tracee *tracee;

    if (self->reached == PHASE_ENDED)
        return false;
    if (!queue_try_lock(&self->queue))
        return true;
    FOR_EACH_MAP_VALUE(tracee, &self->tracer.tracees.by_tid)
        if (is_alive(tracee->tid))
            break;
    queue_unlock(&self->queue);
    return tracee != NULL;
}

static void stop(struct source *source)
{
    struct ptrace_source *self = CONTAINER_OF(source, struct ptrace_source, source);
    bool must_stay = self->config->seccomp && self->config->workload->released;

    queue_lift_limit(&self->queue);
    request_phase(self, must_stay ? PHASE_SILENT : PHASE_ENDED);
    if (!must_stay)
        join_tracer(self);
}

static void destroy(struct ptrace_source *self)
{
    if (self->tracer.has_alarm)
        timer_delete(self->tracer.alarm);
    tracer_destroy(&self->tracer);
    queue_destroy(&self->queue);
    free(self);
}

static void free_source(struct source *source)
{
    struct ptrace_source *self = CONTAINER_OF(source, struct ptrace_source, source);

    stop(source);
    if (has_tasks(source))
        notice("waiting for the traced processes to end: with %s they cannot run "
               "without weft, and killing weft kills them",
               self->config->selection->injection ? "the seccomp filter of --inject"
                                                  : "--seccomp-bpf");
    join_tracer(self);
    destroy(self);
}

static void ignore_signal(UNUSED int signal)
{
}

static void prepare_signals(void)
{
    struct sigaction child;

    sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    /* Without SA_NOCLDSTOP every ptrace stop would also raise SIGCHLD. */
    sigaction(SIGCHLD, NULL, &child);
    child.sa_flags |= SA_NOCLDSTOP;
    sigaction(SIGCHLD, &child, NULL);
}

static void prepare_page_guard(struct tracer *tracer, const struct source_config *config)
{
    struct page_guard *guard = &tracer->reporter.copier.memory.guard;
    bool sees_every_call = !config->seccomp && !config->is_delayed &&
                           config->scope->pids.count + config->scope->tids.count == 0;

    guard->tracees = &tracer->tracees;
    guard->is_watching = tracer->reporter.has_proc && sees_every_call;
    guard->is_on = tracer->reporter.has_proc && !sees_every_call;
}

static struct source *ptrace_source_open(const struct source_config *config, struct error *error)
{
    if (config->scope->system_wide)
        return error_null(
            error, ENOTSUP,
            "the ptrace backend cannot trace the whole system, which takes BPF or perf "
            "events and root; name a command or -p PID");
    if (config->selection->kernel_syscall_graph && !config->is_beside_backend)
        notice("the ptrace backend sees no kernel frames, so stacks have only the program's");

    struct ptrace_source *self = xcalloc(1, sizeof(*self));

    self->config = config;
    self->wanted = PHASE_ATTACHED;
    queue_init(&self->queue);
    reporter_init(&self->tracer.reporter, config, &self->queue);
    prepare_page_guard(&self->tracer, config);
    self->source = (struct source){
        .wake_fd = self->queue.wake_fd,
        .supplies_mappings = true,
        .stats = {.name = "ptrace", .ring_bytes = QUEUE_LIMIT},
        .start = start,
        .drain = drain,
        .stop = stop,
        .free = free_source,
        .has_tasks = config->seccomp && config->scope->no_inherit ? NULL : has_tasks,
    };
    for (size_t i = 0; config->is_beside_backend && i < config->selection->injection->count; i++)
        if (config->selection->injection->rules[i]->has_substitute)
            self->source.refine = inject_hide_substitute;
    prepare_signals();

    int code = thread_start(&self->thread, run_tracer, self);

    if (code)
        error_format(&self->attach_error, code, "cannot start a thread: %s; see 'ulimit -u'",
                     strerror(code));
    while (!code && self->reached == PHASE_NEW)
        usleep(NAP_MICROSECONDS);
    if (!self->attach_error.code)
        return &self->source;
    *error = self->attach_error;
    join_tracer(self);
    destroy(self);
    return NULL;
}

const struct source_type ptrace_source_type = {
    .name = "ptrace",
    .claims = CLAIM(SELECT_SYSCALLS),
    .open = ptrace_source_open,
    .drawback = "is slower and sees only its targets",
    .needs_targets = true,
};
