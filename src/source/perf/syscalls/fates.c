#include "source/perf/syscalls/fates.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "proc/task.h"

/* A fatal signal is delivered at once, so an older one was blocked or waited for. */
#define DELIVERY_LIMIT NS_PER_SECOND

enum {
    MAX_SENT = 1 << 16,
};

struct sent_signal {
    uint64_t time;
    int32_t head[3]; /* si_signo, si_errno, si_code */
};

static void set_status(struct map *statuses, uint32_t id, int status)
{
    if (!map_get(statuses, id))
        map_put(statuses, id, xmemdup(&status, sizeof(status)));
}

void fates_exit_call(struct fates *fates, const struct record_enter *enter, bool whole_process)
{
    set_status(whole_process ? &fates->by_pid : &fates->by_tid,
               whole_process ? enter->header.pid : enter->header.tid,
               W_EXITCODE((int)(enter->args[0] & 0xff), 0));
}

static bool is_fatal_by_default(int number)
{
    return number != SIGCHLD && number != SIGCONT && number != SIGURG && number != SIGWINCH &&
           number != SIGSTOP && number != SIGTSTP && number != SIGTTIN && number != SIGTTOU;
}

/* Only for a task that is not yet reaped, as the command never is while it is traced. */
static int status_in_proc(uint32_t pid)
{
    int64_t status = proc_read_stat(pid, PROC_STAT_EXIT_CODE);

    return status > 0 && !WIFSTOPPED(status) ? (int)status : -1;
}

static void note_sent(struct fates *fates, const struct record_signal *signal, uint32_t target)
{
    struct sent_signal sent = {.time = signal->header.time};

    if (!is_fatal_by_default(signal->signal))
        return;
    if (fates->sent.count > MAX_SENT)
        map_free(&fates->sent, free);
    memcpy(sent.head, signal->info, sizeof(sent.head));
    free(map_put(&fates->sent, target, xmemdup(&sent, sizeof(sent))));
}

/* Every thread of a dying process gets SIGKILL. The first to learn the cause shows it. */
static bool explain_kill(struct fates *fates, struct record_signal *signal,
                         const struct sent_signal *sent)
{
    uint32_t pid = signal->header.pid;

    if (map_get(&fates->by_pid, pid))
        return false;

    int status = status_in_proc(pid);

    if (sent && (signal->header.time - sent->time > DELIVERY_LIMIT ||
                 (status >= 0 && WTERMSIG(status) != sent->head[0])))
        sent = NULL;
    if (sent)
        status = sent->head[0];
    if (status >= 0)
        set_status(&fates->by_pid, pid, status);
    if (!sent || status == SIGKILL)
        return false;
    signal->signal = status;
    memcpy(signal->info, sent->head, sizeof(sent->head));
    return true;
}

bool fates_signal(struct fates *fates, struct record_signal *signal)
{
    uint16_t flags = signal->header.flags;
    uint32_t target;

    memcpy(&target, signal->info + SIGNAL_TARGET_OFFSET, sizeof(target));
    memset(signal->info + SIGNAL_TARGET_OFFSET, 0, sizeof(target));
    signal->header.flags = SIGNAL_PARTIAL;
    if (flags & SIGNAL_SENT) {
        note_sent(fates, signal, target);
        return false;
    }

    struct sent_signal *sent = map_remove(&fates->sent, target);
    bool is_shown = true;

    if (!sent && fates->in_first_namespace)
        sent = map_remove(&fates->sent, signal->header.pid);
    if (signal->signal == SIGKILL)
        is_shown = explain_kill(fates, signal, sent);
    else if (flags & SIGNAL_UNHANDLED && is_fatal_by_default(signal->signal))
        set_status(&fates->by_pid, signal->header.pid, signal->signal);
    free(sent);
    return is_shown;
}

void fates_begin(struct fates *fates, const struct record *task)
{
    free(map_remove(&fates->by_tid, task->tid));
    if (task->tid == task->pid)
        fates_end_process(fates, task->pid);
}

int fates_status(struct fates *fates, const struct record *task)
{
    int *own = map_remove(&fates->by_tid, task->tid);
    const int *shared = map_get(&fates->by_pid, task->pid);
    int status = own ? *own : shared ? *shared : -1;

    free(own);
    if (status > 0 && !WIFSIGNALED(status))
        return status;

    /* Only /proc knows whether a core was dumped. */
    int exact = status ? status_in_proc(task->pid) : -1;

    return exact >= 0 && (status < 0 || WTERMSIG(exact) == WTERMSIG(status)) ? exact : status;
}

void fates_end_process(struct fates *fates, uint32_t pid)
{
    free(map_remove(&fates->by_pid, pid));
}

void fates_free(struct fates *fates)
{
    map_free(&fates->by_pid, free);
    map_free(&fates->by_tid, free);
    map_free(&fates->sent, free);
}
