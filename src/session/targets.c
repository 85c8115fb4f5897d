#include "session/targets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

enum {
    FIELDS_FROM_STATE_TO_THREADS = 17,
};

/* A process whose first thread has exited shows as a zombie while its others run on. */
static bool is_alive(int stat_fd, bool whole_process)
{
    char line[1024] = "";
    const char *field = pread(stat_fd, line, sizeof(line) - 1, 0) > 0 ? strrchr(line, ')') : NULL;

    if (!field || !field[1])
        return false;
    field += 2;
    if (*field != 'Z' && *field != 'X')
        return true;
    for (int i = 0; field && i < FIELDS_FROM_STATE_TO_THREADS; i++)
        field = strchr(field + 1, ' ');
    return whole_process && field && strtol(field, NULL, 10) > 1;
}

static int watch(struct targets *targets, uint32_t id, const char *what, struct error *error)
{
    int fd = open(SHORT_PATH("/proc/%u/task/%u/stat", id, id), O_RDONLY | O_CLOEXEC);

    if (fd < 0 && errno != ENOENT && errno != ESRCH)
        return error_set(error, errno, "cannot watch %s %u: %s", what, id, strerror(errno));
    if (fd < 0)
        return error_set(error, ESRCH, "there is no %s %u; 'ps -eLf' lists them", what, id);
    *ARRAY_PUSH(targets->stat_fds, targets->count) = fd;
    if (id == (uint32_t)getpid())
        return error_set(error, EINVAL, "%u is weft itself, which it cannot trace", id);
    if (!is_alive(fd, true))
        return error_set(error, ESRCH, "%s %u has exited, and only waits for its parent to reap it",
                         what, id);
    return 0;
}

int targets_open(struct targets *targets, const struct scope *scope, const struct workload *command,
                 struct error *error)
{
    int result = 0;

    *targets = (struct targets){
        .wake_fd = command ? (int)syscall(SYS_pidfd_open, command->pid, 0) : -1,
        .command = command,
        .awaits_all = scope->command && !scope->system_wide,
    };
    for (size_t i = 0; i < scope->pids.count && result == 0; i++) {
        bool is_the_only_one = !targets->count && i + 1 == scope->pids.count;

        result = watch(targets, scope->pids.ids[i], "process", error);
        if (result == -ESRCH && id_list_has(&scope->found, scope->pids.ids[i]) && !is_the_only_one)
            result = 0;
    }
    targets->process_count = targets->count;
    for (size_t i = 0; i < scope->tids.count && result == 0; i++)
        result = watch(targets, scope->tids.ids[i], "thread", error);
    if (result < 0)
        targets_close(targets);
    return result;
}

bool targets_have_ended(const struct targets *targets)
{
    if (targets->command && !workload_has_ended(targets->command))
        return false;
    if (targets->command && !targets->awaits_all)
        return true;
    for (size_t i = 0; i < targets->count; i++)
        if (is_alive(targets->stat_fds[i], i < targets->process_count))
            return false;
    return targets->command || targets->count > 0;
}

void targets_close(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        close(targets->stat_fds[i]);
    if (targets->wake_fd >= 0)
        close(targets->wake_fd);
    free(targets->stat_fds);
    *targets = (struct targets){.wake_fd = -1};
}
