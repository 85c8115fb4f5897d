#include "source/ptrace/tracer.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "proc/task.h"
#include "source/ptrace/inject.h"
#include "source/ptrace/registers.h"

#define BRAKE_PERIOD (5 * NS_PER_MS)
#define POLLING_TIME (60 * NS_PER_US)
/* A parent may have ended before its child first stops, and then nothing announces the child. */
#define ADOPTION_WAIT (500 * NS_PER_MS)

enum {
    MAX_POLL_INTERVAL = 1023,
    SYSCALL_TRAP = SIGTRAP | 0x80,
    OWN_TASKS = __WALL | __WNOTHREAD,
};

/* How a stopped task goes on. */
struct resumption {
    enum __ptrace_request request;
    long signal;
};

static int event_of(int status)
{
    return status >> 16;
}

static uint32_t event_message(uint32_t tid)
{
    unsigned long message = 0;

    ptrace(PTRACE_GETEVENTMSG, tid, 0, &message);
    return (uint32_t)message;
}

static struct resumption running_on(const struct tracer *tracer, const struct tracee *tracee)
{
    const struct source_config *config = tracer->reporter.config;
    bool stops_at_calls = config->seccomp
                              ? tracee->call.is_open
                              : config->selection->any_syscalls || config->selection->injection;

    stops_at_calls &= tracer->reporter.is_on && !tracee->is_excluded;
    return (struct resumption){stops_at_calls ? PTRACE_SYSCALL : PTRACE_CONT, 0};
}

static struct tracee *add_child(struct tracer *tracer, uint32_t pid, uint32_t tid,
                                uint32_t parent_pid, uint32_t parent_tid)
{
    const struct scope *scope = tracer->reporter.config->scope;
    struct tracee *child = tracees_add(&tracer->tracees, pid, tid);

    child->is_excluded = scope->no_inherit || id_list_has(&scope->excluded, pid);
    report_task(&tracer->reporter, child,
                (struct record_task){
                    .change = TASK_FORKED, .other_pid = parent_pid, .other_tid = parent_tid});
    return child;
}

static void take_fork(struct tracer *tracer, struct tracee *parent)
{
    uint32_t tid = event_message(parent->tid), pid = parent->process->pid;
    siginfo_t ignored;

    /* The child may have been killed and reaped already. */
    if (!tid || tracees_find(&tracer->tracees, tid) ||
        waitid(P_PID, tid, &ignored, WEXITED | WNOHANG | WNOWAIT | OWN_TASKS) < 0)
        return;

    bool is_thread = tgkill((pid_t)pid, (pid_t)tid, 0) == 0 || errno == EPERM;

    inject_inherit(parent, add_child(tracer, is_thread ? pid : tid, tid, pid, parent->tid));
}

static void detach(struct tracer *tracer, struct tracee *tracee)
{
    report_task(&tracer->reporter, tracee,
                (struct record_task){.header.flags = TASK_DETACHED, .change = TASK_GONE});
    ptrace(PTRACE_DETACH, tracee->tid, 0, 0);
    tracees_remove(&tracer->tracees, tracee);
}

static struct tracee *take_exec(struct tracer *tracer, uint32_t tid)
{
    uint32_t old_tid = event_message(tid);
    struct tracee *tracee = tracees_find(&tracer->tracees, old_tid ? old_tid : tid);

    if (!tracee)
        return NULL;
    old_tid = tracee->tid;
    copier_forget(&tracer->reporter.copier, old_tid);
    copier_forget(&tracer->reporter.copier, tid);
    page_guard_note_exec(&tracer->reporter.copier.memory.guard, tid);
    if (old_tid != tid)
        tracees_renumber(&tracer->tracees, tracee, tid);
    tracee->awaits_exec = tracee->call.lacks_inputs = false;
    tracee->identified_at = 0;
    memset(tracee->comm, 0, COMM_SIZE);
    tracee->process->mappings_are_current = false;
    map_free(&tracee->process->sent_mappings, NULL);
    report_task(
        &tracer->reporter, tracee,
        (struct record_task){.change = TASK_EXECUTED, .other_pid = tid, .other_tid = old_tid});
    return tracee;
}

static void take_end(struct tracer *tracer, struct task_stop stop)
{
    struct tracee *tracee = tracees_find(&tracer->tracees, stop.tid);

    if (stop.tid == tracer->reporter.config->scope->command && !tracer->command_was_reaped) {
        tracer->command_status = stop.status;
        tracer->command_was_reaped = true;
    }
    copier_forget(&tracer->reporter.copier, stop.tid);
    if (!tracee)
        return;
    tracee->cpu_time = stop.cpu_time;
    report_task(&tracer->reporter, tracee,
                (struct record_task){.change = TASK_EXITED, .status = stop.status});
    tracees_remove(&tracer->tracees, tracee);
}

/* A group stop, its end, a new task's first stop, or one that the tracer asked for. */
static struct resumption take_trap(struct tracer *tracer, struct tracee *tracee, int signal)
{
    bool is_group_stop = signal != SIGTRAP;

    if (tracee->was_interrupted && !is_group_stop && !tracee->is_group_stopped)
        task_undo_interruption(tracee->tid);
    if (is_group_stop && (!tracee->is_group_stopped || tracee->was_interrupted))
        report_signal(&tracer->reporter, tracee, signal, SIGNAL_STOPPED);
    tracee->was_interrupted = false;
    tracee->is_group_stopped = is_group_stop;
    return is_group_stop ? (struct resumption){PTRACE_LISTEN, 0} : running_on(tracer, tracee);
}

/* Whether a SIGSTOP is the one with which BPF asks for the thread to be held: see bpf/brake.h. */
static bool is_brake_stop(const struct tracer *tracer, uint32_t tid)
{
    siginfo_t info;

    return tracer->reporter.config->is_behind && ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 &&
           info.si_code == SI_KERNEL;
}

static struct resumption take_stop(struct tracer *tracer, struct tracee *tracee, int status)
{
    int event = event_of(status), signal = WSTOPSIG(status);
    bool is_delivery = !event && signal != SYSCALL_TRAP;

    if (event == PTRACE_EVENT_STOP)
        return take_trap(tracer, tracee, signal);
    tracee->was_interrupted = false;
    if (is_delivery && signal == SIGSTOP && is_brake_stop(tracer, tracee->tid)) {
        tracee->is_braked = tracer->reporter.is_on;
        tracee->held_until = tracee->is_braked ? tracer->reporter.now + BRAKE_PERIOD : 0;
        return running_on(tracer, tracee);
    }
    if (is_delivery)
        inject_disguise_signal(tracee, signal);
    if (signal == SYSCALL_TRAP || event == PTRACE_EVENT_SECCOMP)
        report_call(&tracer->reporter, tracee);
    else if (is_delivery)
        report_signal(&tracer->reporter, tracee, signal, 0);
    else if (event != PTRACE_EVENT_EXEC)
        take_fork(tracer, tracee);
    return (struct resumption){running_on(tracer, tracee).request, is_delivery ? signal : 0};
}

/* The alarm repeats, since it can come just before the thread begins to wait. */
static void set_alarm(struct tracer *tracer, uint64_t time)
{
    struct itimerspec when = {{0, NS_PER_MS},
                              {(time_t)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND)}};

    tracer->next_release = time;
    if (tracer->has_alarm)
        timer_settime(tracer->alarm, TIMER_ABSTIME, &when, NULL);
}

void tracer_release(struct tracer *tracer, uint64_t time)
{
    uint64_t next = 0;
    struct tracee *tracee;

    if (!tracer->next_release || time < tracer->next_release)
        return;
    queue_enter(tracer->reporter.queue);
    tracer->reporter.now = clock_now();
    FOR_EACH_MAP_VALUE(tracee, &tracer->tracees.by_tid) {
        if (tracee->is_braked && tracer->reporter.is_on && *tracer->reporter.config->is_behind)
            tracee->held_until = time + BRAKE_PERIOD;
        if (tracee->held_until > time) {
            next = MIN(next ?: UINT64_MAX, tracee->held_until);
        } else if (tracee->held_until) {
            tracee->held_until = 0;
            if (tracee->injected.awaits_exit && !tracee->is_braked)
                report_call(&tracer->reporter, tracee);
            tracee->is_braked = false;
            ptrace(running_on(tracer, tracee).request, tracee->tid, 0,
                   (long)inject_take_signal(tracee));
        }
    }
    queue_leave(tracer->reporter.queue);
    set_alarm(tracer, next);
}

/* Returns false, and leaves the task stopped, if no fork event has announced the task yet. */
static bool handle(struct tracer *tracer, struct task_stop stop)
{
    struct resumption resumption = {PTRACE_DETACH, 0};
    struct tracee *tracee = NULL;
    bool detaches = tracer->reporter.config->detaches_on_exec && WIFSTOPPED(stop.status) &&
                    event_of(stop.status) == PTRACE_EVENT_EXEC &&
                    !(tracees_find(&tracer->tracees, stop.tid) &&
                      tracees_find(&tracer->tracees, stop.tid)->awaits_exec);

    queue_enter(tracer->reporter.queue);
    tracer->reporter.now = clock_now();
    if (!WIFSTOPPED(stop.status))
        take_end(tracer, stop);
    else if (event_of(stop.status) == PTRACE_EVENT_EXEC)
        tracee = take_exec(tracer, stop.tid);
    else
        tracee = tracees_find(&tracer->tracees, stop.tid);
    if (tracee && detaches) {
        detach(tracer, tracee);
    } else if (tracee) {
        tracee->system_time = stop.system_time;
        resumption = take_stop(tracer, tracee, stop.status);
    }
    queue_leave(tracer->reporter.queue);
    if (!WIFSTOPPED(stop.status) || detaches)
        return true;
    if (!tracee && follows_children(tracer->reporter.config))
        return false;
    if (!tracee || !tracee->held_until)
        ptrace(resumption.request, stop.tid, 0,
               resumption.signal
                   ?: tracee ? inject_take_signal(tracee)
                             : 0);
    else if (!tracer->next_release || tracee->held_until < tracer->next_release)
        set_alarm(tracer, tracee->held_until);
    return true;
}

/* Adds a new task whose parent was killed before it could report the fork. */
static void adopt(struct tracer *tracer, uint32_t tid)
{
    struct proc_status status = {.pid = tid};

    if (tracees_find(&tracer->tracees, tid) ||
        (tracer->reporter.has_proc && !proc_read_status(tid, &status)))
        return;

    uint32_t parent = status.pid == tid ? status.parent : status.pid;

    queue_enter(tracer->reporter.queue);
    tracer->reporter.now = clock_now();
    add_child(tracer, status.pid, tid, parent, parent);
    queue_leave(tracer->reporter.queue);
}

static void handle_early_stops(struct tracer *tracer, bool parents_may_be_gone)
{
    for (size_t i = tracer->early_stop_count; i-- > 0;) {
        if (parents_may_be_gone)
            adopt(tracer, tracer->early_stops[i].tid);
        if (handle(tracer, tracer->early_stops[i]) || parents_may_be_gone)
            tracer->early_stops[i] = tracer->early_stops[--tracer->early_stop_count];
    }
}

/* An exec gives the leader's id to another thread, which an earlier stop must not be taken for. */
static void add_to_batch(struct tracer *tracer, struct task_stop stop)
{
    for (size_t i = 0; event_of(stop.status) == PTRACE_EVENT_EXEC && i < tracer->batch_count; i++)
        if (tracer->batch[i].tid == stop.tid)
            tracer->batch[i].tid = 0;
    *ARRAY_PUSH(tracer->batch, tracer->batch_count) = stop;
}

/* A process has its clock until it is reaped. Returns what wait4() would, and reaps nothing. */
static pid_t peek_at_cpu_time(int options, uint64_t *cpu_time)
{
    siginfo_t next = {0};
    clockid_t clock;

    if (waitid(P_ALL, 0, &next, WEXITED | WNOWAIT | OWN_TASKS | options) < 0)
        return -1;
    if (next.si_pid && next.si_code != CLD_TRAPPED && clock_getcpuclockid(next.si_pid, &clock) == 0)
        *cpu_time = clock_read(clock);
    return next.si_pid;
}

static pid_t wait_once(const struct tracer *tracer, struct task_stop *stop, int options)
{
    struct rusage usage;
    bool is_timed = tracer->reporter.config->wants.system_time;
    uint64_t cpu_time = 0;
    pid_t next =
        tracer->reporter.config->wants.processes ? peek_at_cpu_time(options, &cpu_time) : 1;
    pid_t tid =
        next > 0 ? wait4(-1, &stop->status, OWN_TASKS | options, is_timed ? &usage : NULL) : next;

    stop->tid = (uint32_t)tid;
    stop->cpu_time = tid == next ? cpu_time : 0;
    if (tid > 0 && is_timed)
        stop->system_time = (uint64_t)usage.ru_stime.tv_sec * NS_PER_SECOND +
                            (uint64_t)usage.ru_stime.tv_usec * NS_PER_US;
    return tid;
}

/*
 * Waking from sleep costs more than all the rest of a stop, and a busy task stops again at once.
 * So poll for a moment first, but ever more seldom while that finds nothing, as on a single CPU.
 */
static pid_t wait_for_stop(struct tracer *tracer, struct task_stop *stop)
{
    if (tracer->waits_until_poll) {
        tracer->waits_until_poll--;
        return wait_once(tracer, stop, 0);
    }

    uint64_t end = clock_now() + POLLING_TIME;

    for (bool is_first = true; clock_now() < end; is_first = false) {
        pid_t tid = wait_once(tracer, stop, WNOHANG);

        if (tid && !is_first)
            tracer->poll_interval /= 2;
        if (tid)
            return tid;
    }
    tracer->waits_until_poll = tracer->poll_interval;
    tracer->poll_interval = MIN(tracer->poll_interval * 2 + 1, (uint32_t)MAX_POLL_INTERVAL);
    return wait_once(tracer, stop, 0);
}

/* The kernel reports tasks in a fixed order: unless all are collected, the last ones starve. */
static bool collect(struct tracer *tracer, bool may_block)
{
    struct task_stop stop = {0};
    pid_t tid = may_block ? wait_for_stop(tracer, &stop) : wait_once(tracer, &stop, WNOHANG);

    tracer->batch_count = 0;
    if (tid < 0)
        return errno == EINTR;
    while (tid > 0) {
        add_to_batch(tracer, stop);
        if (may_block && tracer->tracees.by_tid.count == 1)
            break;
        tid = wait_once(tracer, &stop, WNOHANG);
    }
    return true;
}

bool tracer_step(struct tracer *tracer, bool may_block)
{
    bool any_left = collect(tracer, may_block), any_ended = false;

    for (size_t i = 0; i < tracer->batch_count; i++) {
        struct task_stop stop = tracer->batch[i];

        any_ended |= !WIFSTOPPED(stop.status) || event_of(stop.status) == PTRACE_EVENT_EXEC;
        if (stop.tid && !handle(tracer, stop))
            *ARRAY_PUSH(tracer->early_stops, tracer->early_stop_count) = stop;
    }
    handle_early_stops(tracer, any_ended ||
                                   (tracer->adoption_time && clock_now() >= tracer->adoption_time));
    if (tracer->next_release)
        tracer_release(tracer, clock_now());
    tracer->adoption_time =
        tracer->early_stop_count ? tracer->adoption_time ?: clock_now() + ADOPTION_WAIT : 0;
    if (tracer->adoption_time && tracer->adoption_time < (tracer->next_release ?: UINT64_MAX))
        set_alarm(tracer, tracer->adoption_time);
    return any_left;
}

void tracer_begin_reporting(struct tracer *tracer)
{
    struct tracee *tracee;

    queue_enter(tracer->reporter.queue);
    tracer->reporter.is_on = true;
    tracer->reporter.now = clock_now();
    FOR_EACH_MAP_VALUE(tracee, &tracer->tracees.by_tid) {
        struct proc_status status = {0};

        if (tracer->reporter.has_proc)
            proc_read_status(tracee->tid, &status);
        report_task(&tracer->reporter, tracee,
                    (struct record_task){.change = TASK_RENAMED, .other_pid = status.parent});
        tracee->was_interrupted = ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0) == 0;
    }
    queue_leave(tracer->reporter.queue);
}

void tracer_destroy(struct tracer *tracer)
{
    reporter_destroy(&tracer->reporter);
    tracees_free(&tracer->tracees);
    free(tracer->batch);
    free(tracer->early_stops);
}
