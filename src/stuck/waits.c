/* From a thread's call to what it waits for; and the waits for other processes. */
#include <linux/kcmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "stuck/survey.h"

enum {
    BY_PIDFD = 3 /* P_PIDFD */
};

struct wait *wait_add(struct survey *survey, struct thread *thread, enum wait_kind kind)
{
    struct wait **end = &thread->waits;

    while (*end)
        end = &(*end)->next;
    *end = arena_alloc(&survey->arena, sizeof(**end));
    **end = (struct wait){kind, .fd = -1};
    return *end;
}

void wait_add_peer(struct survey *survey, struct wait *wait, uint32_t pid, uint32_t tid)
{
    struct peer **end = &wait->peers;

    for (; *end; end = &(*end)->next)
        if ((*end)->pid == pid && (*end)->tid == tid)
            return;
    *end = arena_alloc(&survey->arena, sizeof(**end));
    **end = (struct peer){.pid = pid, .tid = tid};
    proc_read_comm(tid ?: pid, (*end)->comm);
}

/* `id` is in the waiter's PID namespace. */
static bool is_waited_for(const struct thread *thread, uint32_t child, int type, uint32_t id)
{
    unsigned depth = thread->process->depth;

    if (type == P_PGID && !id)
        return getpgid((pid_t)child) == getpgid((pid_t)thread->process->pid);
    if (type == BY_PIDFD) {
        AUTO_FREE char *info = file_read(NULL, "/proc/%u/fdinfo/%u", thread->tid, id);

        return proc_field(info, "\nPid:", 0, 10) == child;
    }
    return type == P_ALL ||
           id_at_depth(child, type == P_PID ? "\nNSpid:" : "\nNSpgid:", depth) == id;
}

static void waits_on_child(struct survey *survey, struct thread *thread, int type, uint32_t id)
{
    struct wait *wait = wait_add(survey, thread, WAIT_CHILD);

    census_take(survey);
    for (size_t i = 0; i < survey->resident_count; i++) {
        const struct proc_status *child = &survey->residents[i].status;
        const struct thread *tracer = map_get(&survey->threads, child->tracer);

        if ((child->parent == thread->process->pid ||
             (tracer && tracer->process == thread->process)) &&
            is_waited_for(thread, child->pid, type, id))
            wait_add_peer(survey, wait, child->pid, 0);
    }
    wait->is_closed = thread->restarts_cleanly = true;
    thread->siblings_can_end = type == P_ALL || type == P_PGID; /* They can fork another. */
}

/* The parent of a vfork sleeps for as long as the child uses its memory. */
static void waits_on_vfork(struct survey *survey, struct thread *thread)
{
    uint32_t pid = thread->process->pid;
    struct wait *wait = NULL;

    census_take(survey);
    for (size_t i = 0; i < survey->resident_count; i++) {
        const struct proc_status *child = &survey->residents[i].status;

        if (child->parent != pid || syscall(SYS_kcmp, thread->tid, child->pid, KCMP_VM, 0, 0) != 0)
            continue;
        wait = wait ?: wait_add(survey, thread, WAIT_CHILD);
        wait->is_closed = true;
        wait_add_peer(survey, wait, child->pid, 0);
    }
}

static void waits_in_call(struct survey *survey, struct thread *thread,
                          const struct syscall *syscall)
{
    int32_t first = (int32_t)thread->call->args[0];

    switch (syscall->waits) {
    case WAITS_ON_FUTEX:
        return waits_on_futex(survey, thread);
    case WAITS_ON_FLOCK:
        return waits_on_flock(survey, thread);
    case WAITS_ON_CHILD:
        return waits_on_child(survey, thread,
                              first == -1 ? P_ALL
                              : first > 0 ? P_PID
                                          : P_PGID,
                              first < 0 ? -(uint32_t)first : (uint32_t)first);
    case WAITS_ON_CHILD_ID:
        return waits_on_child(survey, thread, first, (uint32_t)thread->call->args[1]);
    case WAITS_ON_POLLFDS:
    case WAITS_ON_FD_SETS:
    case WAITS_ON_EPOLL:
        return waits_on_poll(survey, thread, syscall);
    default:
        if (syscall->roles & ROLE_CONTROLS_DESCRIPTOR)
            return waits_on_record_lock(survey, thread);
        return waits_on_transfer(survey, thread, syscall);
    }
}

/* A timer's signal is the usual timeout of a call that has none. glibc's locks ignore it. */
static bool may_have_alarm(const struct surveyed *process)
{
    AUTO_FREE char *timers = file_read(NULL, "/proc/%u/timers", process->pid);

    return process->caught_signals >> (SIGALRM - 1) & 1 || (timers && *timers);
}

/* A frozen thread shows the call that it will restart, which need not block. */
static bool is_frozen(const struct thread *thread)
{
    for (size_t i = 0; i < thread->kernel_frames.count; i++)
        if (strstr(thread->kernel_frames.names[i], "freezer_trap") ||
            strstr(thread->kernel_frames.names[i], "refrigerator"))
            return true;
    return false;
}

void waits_find(struct survey *survey, struct thread *thread)
{
    const struct syscall *syscall =
        thread->call ? syscall_find(thread->call->abi, thread->call->number) : NULL;
    struct proc_status tracer;

    thread->waits = NULL;
    thread->needs_all = thread->has_timeout = thread->expects_signal = thread->has_unlisted_waits =
        false;
    thread->siblings_can_end = thread->is_private_wait = thread->restarts_cleanly = false;
    if (thread->state == 'T')
        wait_add(survey, thread, WAIT_CONTINUE);
    else if (thread->state == 't' && proc_read_status(thread->tracer, &tracer))
        wait_add_peer(survey, wait_add(survey, thread, WAIT_TRACER), tracer.pid, thread->tracer);
    else if (is_frozen(thread))
        survey_remark(survey, "process %u is frozen", thread->process->pid);
    else if (thread->state == 'D' && syscall_has_role(syscall, ROLE_FORKS))
        waits_on_vfork(survey, thread);
    else if (thread->state == 'S' && syscall)
        waits_in_call(survey, thread, syscall);
    if (thread->waits && syscall && syscall->waits != WAITS_ON_FUTEX && thread->state == 'S')
        thread->expects_signal |= may_have_alarm(thread->process);
}
