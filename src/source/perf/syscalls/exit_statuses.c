#include "source/perf/syscalls/exit_statuses.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "abi/fatal_signal.h"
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

struct status {
    bool is_known;
    int value;
};

static struct status *status_in(struct exit_statuses *statuses, struct attachment **list)
{
    return attachment_get(list, &statuses->sent, sizeof(struct status), NULL);
}

static void set_once(struct status *status, int value)
{
    if (!status->is_known)
        *status = (struct status){true, value};
}

void exit_statuses_take_call(struct exit_statuses *statuses, struct task *task,
                             const struct record_enter *enter, bool whole_process)
{
    set_once(status_in(statuses, whole_process ? &task->process->attachments : &task->attachments),
             W_EXITCODE((int)(enter->args[0] & 0xff), 0));
}

/* Only for a task that is not yet reaped, as the command never is while it is traced. */
static int status_in_proc(uint32_t pid)
{
    int64_t status = proc_read_stat(pid, PROC_STAT_EXIT_CODE);

    return status > 0 && !WIFSTOPPED(status) ? (int)status : -1;
}

static void note_sent(struct exit_statuses *statuses, const struct record_signal *signal,
                      uint32_t target)
{
    struct sent_signal sent = {.time = signal->header.time};

    if (!is_fatal_by_default(signal->signal))
        return;
    if (statuses->sent.count > MAX_SENT)
        map_free(&statuses->sent, free);
    memcpy(sent.head, signal->info, sizeof(sent.head));
    free(map_put(&statuses->sent, target, xmemdup(&sent, sizeof(sent))));
}

/* Every thread of a dying process gets SIGKILL. The first to learn the cause shows it. */
static bool explain_kill(struct status *shared, struct record_signal *signal,
                         const struct sent_signal *sent)
{
    if (shared->is_known)
        return false;

    int status = status_in_proc(signal->header.pid);

    if (sent && (signal->header.time - sent->time > DELIVERY_LIMIT ||
                 (status >= 0 && WTERMSIG(status) != sent->head[0])))
        sent = NULL;
    if (sent)
        status = sent->head[0];
    if (status >= 0)
        set_once(shared, status);
    if (!sent || status == SIGKILL)
        return false;
    signal->signal = status;
    memcpy(signal->info, sent->head, sizeof(sent->head));
    return true;
}

bool exit_statuses_take_signal(struct exit_statuses *statuses, struct model *model,
                               struct record_signal *signal)
{
    uint16_t flags = signal->header.flags;
    uint32_t target;

    memcpy(&target, signal->info + SIGNAL_TARGET_OFFSET, sizeof(target));
    memset(signal->info + SIGNAL_TARGET_OFFSET, 0, sizeof(target));
    signal->header.flags = SIGNAL_PARTIAL;
    if (flags & SIGNAL_SENT) {
        note_sent(statuses, signal, target);
        return false;
    }

    struct sent_signal *sent = map_remove(&statuses->sent, target);
    struct status *shared =
        status_in(statuses, &model_task(model, &signal->header)->process->attachments);
    bool is_shown = true;

    if (!sent && statuses->in_first_namespace)
        sent = map_remove(&statuses->sent, signal->header.pid);
    if (signal->signal == SIGKILL)
        is_shown = explain_kill(shared, signal, sent);
    else if (flags & SIGNAL_UNHANDLED && is_fatal_by_default(signal->signal))
        set_once(shared, signal->signal);
    free(sent);
    return is_shown;
}

void exit_statuses_reset(struct exit_statuses *statuses, struct task *task)
{
    status_in(statuses, &task->attachments)->is_known = false;
    if (task->tid == task->process->pid)
        status_in(statuses, &task->process->attachments)->is_known = false;
}

int exit_statuses_get(struct exit_statuses *statuses, struct task *task)
{
    const struct status *own = status_in(statuses, &task->attachments);
    const struct status *shared = status_in(statuses, &task->process->attachments);
    int status = own->is_known ? own->value : shared->is_known ? shared->value : -1;

    if (status > 0 && !WIFSIGNALED(status))
        return status;

    /* Only /proc knows whether a core was dumped. */
    int exact = status ? status_in_proc(task->process->pid) : -1;

    return exact >= 0 && (status < 0 || WTERMSIG(exact) == WTERMSIG(status)) ? exact : status;
}

void exit_statuses_free(struct exit_statuses *statuses)
{
    map_free(&statuses->sent, free);
}
