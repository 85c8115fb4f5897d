/* Attaches to the targets of a scope, and explains a refusal. */
#include "source/ptrace/tracer.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/host.h"
#include "proc/task.h"

static long options_for(const struct source_config *config)
{
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;

    if (follows_children(config))
        options |= PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    /* Without a tracer the filter fails every selected call, so kill the tracee instead. */
    if (config->seccomp)
        options |= PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL;
    return config->kills_on_exit ? options | PTRACE_O_EXITKILL : options;
}

static void explain_refusal(uint32_t tid, bool is_command, struct error *error)
{
    struct proc_status task = {.uid = getuid(), .effective_uid = getuid()}, tracer;
    bool is_root = geteuid() == 0;
    long yama = kernel_setting("yama/ptrace_scope", 0);

    proc_read_status(tid, &task);
    if (task.tracer && proc_read_status(task.tracer, &tracer))
        error_append(error, "process %u traces it already; end that, or use --backend bpf as root",
                     tracer.pid);
    else if (task.state == 'Z')
        error_append(error, "it has exited");
    else if (task.pid == 2 || task.parent == 2)
        error_append(error, "it is a kernel thread, or ptrace is forbidden here");
    else if (!is_root && (task.uid != getuid() || task.effective_uid != getuid()))
        error_append(error, "it belongs to another user (uid %u); run as that user or as root",
                     task.uid != getuid() ? task.uid : task.effective_uid);
    else if (yama >= 3)
        error_append(error, "kernel.yama.ptrace_scope is 3, which turns ptrace off; use "
                            "--backend bpf as root");
    else if (!is_root && yama > is_command)
        error_append(error,
                     "kernel.yama.ptrace_scope is %ld, which lets users trace %s; run as root, or "
                     "after 'sudo sysctl kernel.yama.ptrace_scope=0'",
                     yama, yama == 1 ? "only commands that they start" : "nothing");
    else if (is_command)
        error_append(error, "a seccomp profile or a security module forbids ptrace; in a "
                            "container, add the capability SYS_PTRACE");
    else
        error_append(error, "it has changed its privileges or is not dumpable, or a security "
                            "policy forbids ptrace; that takes root, with CAP_SYS_PTRACE");
}

static int fail(const struct source_config *config, uint32_t tid, int code, struct error *error)
{
    bool is_command = tid == config->scope->command;

    if (is_command)
        error_format(error, code, "cannot trace the command: ");
    else
        error_format(error, code, "cannot attach to %u: ", tid);
    if (code == EPERM || code == EACCES)
        explain_refusal(tid, is_command, error);
    else
        error_append(error, "%s", code == ESRCH ? "it has exited" : strerror(code));
    return -code;
}

/* Returns 0 or an errno. */
static int seize(struct tracees *tracees, const struct source_config *config, uint32_t pid,
                 uint32_t tid)
{
    if (tracees_find(tracees, tid))
        return 0;
    if (ptrace(PTRACE_SEIZE, tid, 0, options_for(config)) < 0)
        return errno;

    struct tracee *tracee = tracees_add(tracees, pid, tid);
    struct proc_status status;

    tracee->is_excluded = id_list_has(&config->scope->excluded, pid);
    tracee->was_blocked =
        tid != config->scope->command && proc_read_status(tid, &status) && status.state == 'S';
    return 0;
}

/* Whether the thread has exited, or was attached by the kernel as the child of a tracee. */
static bool needs_no_seizing(uint32_t tid)
{
    struct proc_status status;

    return !proc_read_status(tid, &status) || status.state == 'Z' || status.state == 'X' ||
           status.tracer == (uint32_t)gettid();
}

static uint32_t process_of(uint32_t tid)
{
    struct proc_status status;

    return proc_read_status(tid, &status) ? status.pid : tid;
}

/* Threads can start others meanwhile, so this goes on until a listing shows no new one. */
static int seize_process(struct tracees *tracees, const struct source_config *config, uint32_t id,
                         struct error *error)
{
    uint32_t pid = process_of(id);
    size_t count_before;
    int result = 0;

    do {
        SCOPED(id_list_free) struct id_list threads = {0};

        count_before = tracees->by_tid.count;
        proc_list(&threads, "/proc/%u/task", pid);
        for (size_t i = 0; i < threads.count && result == 0; i++) {
            int code = seize(tracees, config, pid, threads.ids[i]);

            if (code && !needs_no_seizing(threads.ids[i]))
                result = fail(config, threads.ids[i], code, error);
        }
    } while (result == 0 && tracees->by_tid.count > count_before && !config->scope->no_inherit);
    if (result == 0 && !map_get(&tracees->processes, pid)) {
        struct proc_status status = {0};

        if (!proc_read_status(pid, &status) || status.tracer != (uint32_t)gettid())
            return fail(config, id, ESRCH, error);
    }
    return result;
}

/* A process that was not named by its id may be gone or out of reach without failing the trace. */
static int seize_listed(struct tracees *tracees, const struct source_config *config, uint32_t pid,
                        struct error *error)
{
    const struct scope *scope = config->scope;
    bool is_root = id_list_has(&scope->pids, pid);
    int result = seize_process(tracees, config, pid, error);

    if (result == -ESRCH && (!is_root || id_list_has(&scope->found, pid)))
        return 0;
    if (result < 0 && !is_root)
        notice("leaving out a descendant: %s", error->message);
    return is_root ? result : 0;
}

/* The kernel attaches what a seized task forks, so this ends once a listing needs no seizing. */
static int seize_processes(struct tracees *tracees, const struct source_config *config,
                           struct error *error)
{
    SCOPED(id_list_free) struct id_list processes = {0};
    size_t done = 0, count_before = 0;
    int result = 0;

    for (int scan = 0; result == 0 && scope_needs_rescan(config->scope, scan,
                                                         tracees->by_tid.count > count_before);
         scan++) {
        count_before = tracees->by_tid.count;
        scope_list_processes(config->scope, &processes);
        while (done < processes.count && result == 0)
            result = seize_listed(tracees, config, processes.ids[done++], error);
    }
    return result;
}

int attach_targets(struct tracees *tracees, const struct source_config *config, struct error *error)
{
    const struct scope *scope = config->scope;
    int code;

    if (scope->command) {
        if ((code = seize(tracees, config, scope->command, scope->command)))
            return fail(config, scope->command, code, error);
        tracees_find(tracees, scope->command)->awaits_exec = !config->workload->released;
    }
    for (size_t i = 0; i < scope->tids.count; i++)
        if ((code = seize(tracees, config, process_of(scope->tids.ids[i]), scope->tids.ids[i])))
            return fail(config, scope->tids.ids[i], code, error);
    return seize_processes(tracees, config, error);
}
