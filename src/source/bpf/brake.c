/* weft's side of the brake. */
#include "brake.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/host.h"
#include "brake_process.h"
#include "proc/task.h"

#define CANNOT "--lossless cannot hold threads under BPF"

/* Opening a task's memory takes the same rights as seizing it, and disturbs nothing. */
static int check_targets(const uint32_t *ids, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_CLOSE int memory = open(SHORT_PATH("/proc/%u/mem", ids[i]), O_RDONLY | O_CLOEXEC);
        struct proc_status status;

        if (memory < 0 && (errno == EACCES || errno == EPERM))
            return error_set(error, EPERM, CANNOT ", since ptrace may not attach to %u", ids[i]);
        if (proc_read_status(ids[i], &status) && status.tracer)
            return error_set(error, EPERM, CANNOT ", since %u has a tracer already", ids[i]);
    }
    return 0;
}

static int check_rights(const struct scope *scope, struct error *error)
{
    /* Without it, a thread could change its user and get out of reach. */
    if (!has_capability(CAP_SYS_PTRACE))
        return error_set(error, EPERM, CANNOT " without CAP_SYS_PTRACE");
    if (ptrace(PTRACE_SEIZE, 0, 0, 0) < 0 && errno != ESRCH)
        return error_set(error, EPERM, CANNOT ", since ptrace is forbidden here");
    if (!proc_is_ours())
        return error_set(error, ENOTSUP, CANNOT " without the /proc of this PID namespace");
    return check_targets(&scope->command, scope->command != 0, error)
               ?: check_targets(scope->pids.ids, scope->pids.count, error)
               ?: check_targets(scope->tids.ids, scope->tids.count, error);
}

int brake_open(struct brake *brake, const struct loaded_programs *programs,
               const struct source_config *config, struct error *error)
{
    int ends[2];

    if (config->selection->injection) {
        brake->status = programs->status;
        brake->status->brake_pid = (uint32_t)getpid();
        return 0;
    }
    if (check_rights(config->scope, error) < 0)
        return error_result(error);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return error_set(error, errno, CANNOT ": %s; see 'ulimit -n'", strerror(errno));

    AUTO_CLOSE int far_end = ends[1];
    pid_t pid = brake_process_start(programs, config, far_end);

    if (pid < 0) {
        close(ends[0]);
        return error_set(error, -pid, CANNOT ": %s; see 'ulimit -u' and -n", strerror(-pid));
    }
    *brake = (struct brake){pid, ends[0], programs->status};
    brake->status->brake_pid = (uint32_t)pid;
    return 0;
}

void brake_release(struct brake *brake)
{
    if (!brake->status)
        return;
    __atomic_store_n(&brake->status->is_behind, 0, __ATOMIC_SEQ_CST);
    if (brake->pid && send(brake->channel, "", 1, MSG_NOSIGNAL) < 0 && errno != EAGAIN) {
        notice("weft's process 'brake' was killed, so calls can be lost from now on");
        brake->status->brake_pid = 0;
        brake_close(brake);
    }
}

void brake_close(struct brake *brake)
{
    if (!brake->pid)
        return;
    close(brake->channel);
    TEMP_FAILURE_RETRY(waitpid(brake->pid, NULL, 0));
    brake->pid = 0;
}
