/*
 * The order of the observation. A first round finds the processes, a second reads the facts that
 * are reported, and a last check shows which threads did not run from before the facts until after.
 */
#include "stuck/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"

#define OBSERVATION (500 * NS_PER_MS)
#define CHECK_INTERVAL (100 * NS_PER_MS)

enum {
    MAX_FOLLOWED = 64,
    CAPTURE_ATTEMPTS = 4,
    FRAMES_OF_LIBC = 16, /* a lock is told by these, whatever --max-stack shows */
};

const char *survey_printf(struct survey *survey, const char *format, ...)
{
    char line[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    return arena_copy(&survey->arena, line, strlen(line));
}

void survey_remark(struct survey *survey, const char *format, ...)
{
    char line[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < survey->remarks.count; i++)
        if (strcmp(survey->remarks.names[i], line) == 0)
            return;
    *ARRAY_PUSH(survey->remarks.names, survey->remarks.count) = xstrdup(line);
}

struct surveyed *survey_find(const struct survey *survey, uint32_t pid)
{
    for (size_t i = 0; i < survey->count; i++)
        if (survey->processes[i]->pid == pid)
            return survey->processes[i];
    return NULL;
}

bool thread_check(struct thread *thread)
{
    AUTO_FREE char *status =
        file_read(NULL, "/proc/%u/task/%u/status", thread->process->pid, thread->tid);
    const char *line = status ? strstr(status, "\nState:\t") : NULL;
    uint64_t switches = proc_field(status, "\nvoluntary_ctxt_switches:", 0, 10);
    char state = (char)(line ? line[strlen("\nState:\t")] : 'X');
    bool is_same = thread->state == state && thread->switches == switches;

    thread->until = clock_now();
    if (is_same)
        return true;
    thread->is_steady = false;
    thread->since = thread->until;
    thread->is_gone = !line;
    thread->state = state;
    thread->switches = switches;
    thread->tracer = (uint32_t)proc_field(status, "\nTracerPid:", 0, 10);
    if (state == 'R') {
        thread->user_time = proc_read_stat(thread->tid, PROC_STAT_USER_TIME);
        thread->system_time = proc_read_stat(thread->tid, PROC_STAT_SYSTEM_TIME);
        thread->transfers = thread_transfers(thread);
    }
    return false;
}

/* Why ptrace's access check fails for a task; or NULL if it passes, or the task has no memory. */
static const char *refusal_of(uint32_t tid)
{
    AUTO_FREE char *call = file_read(NULL, "/proc/%u/syscall", tid);
    struct proc_status task;

    if (call || (errno != EACCES && errno != EPERM) || !proc_read_status(tid, &task) ||
        task.state == 'Z')
        return NULL;
    if (geteuid() != 0 && (task.uid != getuid() || task.effective_uid != getuid()))
        return "it belongs to another user; run as that user or as root";
    if (kernel_setting("yama/ptrace_scope", 0) > (geteuid() == 0 ? 2 : 0))
        return "kernel.yama.ptrace_scope forbids it; below 3, that setting allows root";
    return "it is not dumpable, or a security policy forbids ptrace; that takes CAP_SYS_PTRACE";
}

static struct surveyed *add_process(struct survey *survey, uint32_t pid)
{
    struct surveyed *process = arena_alloc(&survey->arena, sizeof(*process));
    AUTO_FREE char *status = file_read(NULL, "/proc/%u/status", pid);
    const char *refusal = refusal_of(pid);

    process->pid = pid;
    while (proc_field(status, "\nNStgid:", process->depth + 1, 10))
        process->depth++;
    process->own_pid = (uint32_t)proc_field(status, "\nNStgid:", process->depth, 10);
    process->caught_signals = proc_field(status, "\nSigCgt:", 0, 16);
    process->is_readable = !refusal;
    if (refusal)
        survey_remark(survey, "cannot see the calls or stacks of process %u: %s", pid, refusal);
    return *ARRAY_PUSH(survey->processes, survey->count) = process;
}

static void list_threads(struct survey *survey, struct surveyed *process, bool is_first_round)
{
    SCOPED(id_list_free) struct id_list tids = {0};

    proc_list(&tids, "/proc/%u/task", process->pid);
    for (size_t i = 0; i < tids.count; i++) {
        struct thread *thread = map_get(&survey->threads, tids.ids[i]);

        if (thread)
            continue;
        thread = arena_alloc(&survey->arena, sizeof(*thread));
        thread->process = process;
        thread->tid = tids.ids[i];
        thread->own_tid =
            process->depth ? id_at_depth(thread->tid, "\nNSpid:", process->depth) : thread->tid;
        thread_check(thread);
        thread->is_steady = is_first_round;
        map_put(&survey->threads, thread->tid, thread);
        *ARRAY_PUSH(process->threads, process->thread_count) = thread;
    }
}

static void look_at_thread(struct survey *survey, struct thread *thread)
{
    thread_check(thread);
    proc_read_comm(thread->tid, thread->comm);
    for (int attempt = 1; thread->captured_since != thread->since; attempt++) {
        thread->captured_since = thread->since;
        stacks_capture(survey, thread);
        if (attempt < CAPTURE_ATTEMPTS)
            thread_check(thread);
    }
    waits_find(survey, thread);
}

static void follow(struct survey *survey, const struct thread *thread, size_t limit)
{
    FOR_EACH_LINKED(const struct wait, wait, thread->waits)
        FOR_EACH_LINKED(const struct peer, peer, wait->peers) {
            if (survey_find(survey, peer->pid))
                continue;
            if (survey->count < limit)
                add_process(survey, peer->pid);
            else
                survey_remark(
                    survey,
                    "more than %d other processes are waited for; name one of the rest to see it",
                    MAX_FOLLOWED);
        }
}

/* Returns when the last process was first seen. */
static uint64_t run_round(struct survey *survey, bool is_first, size_t limit)
{
    uint64_t latest = 0;

    census_forget(survey);
    for (size_t i = 0; i < survey->count; i++) {
        struct surveyed *process = survey->processes[i];

        list_threads(survey, process, is_first);
        latest = clock_now();
        stacks_seed(survey, process);
        FOR_EACH_THREAD_OF(thread, process) {
            look_at_thread(survey, thread);
            follow(survey, thread, limit);
        }
    }
    return latest;
}

static void observe(struct survey *survey)
{
    size_t limit = survey->count + MAX_FOLLOWED;
    uint64_t end = run_round(survey, true, limit) + OBSERVATION;

    for (uint64_t now; (now = clock_now()) < end;) {
        usleep((useconds_t)(MIN(end - now, CHECK_INTERVAL) / NS_PER_US));
        FOR_EACH_THREAD(thread, survey)
            thread_check(thread);
    }
    run_round(survey, false, limit);
    FOR_EACH_THREAD(thread, survey) {
        struct thread later = *thread;

        if (thread_check(&later))
            thread->until = later.until;
        else
            thread->is_steady = false;
    }
}

static int add_targets(struct survey *survey, const struct id_list *pids, struct error *error)
{
    bool can_read = false;
    struct proc_status status;

    if (!proc_is_ours())
        return error_set(
            error, ENOENT,
            "this needs the /proc of this PID namespace; run 'mount -t proc proc /proc'");
    for (size_t i = 0; i < pids->count; i++) {
        if (!proc_read_status(pids->ids[i], &status))
            return error_set(error, ESRCH, "there is no process %u", pids->ids[i]);
        if (status.pid == (uint32_t)getpid())
            return error_set(error, EINVAL, "process %u is weft itself", status.pid);

        struct surveyed *process =
            survey_find(survey, status.pid) ?: add_process(survey, status.pid);

        process->is_target = true;
        can_read |= process->is_readable;
    }
    return can_read ? 0 : error_set(error, EACCES, "%s", survey->remarks.names[0]);
}

static void free_survey(struct survey *survey)
{
    FOR_EACH_THREAD(thread, survey)
        name_list_free(&thread->kernel_frames);
    for (size_t i = 0; i < survey->count; i++) {
        address_space_free(survey->processes[i]->space);
        socket_lookup_free(survey->processes[i]->sockets);
        free(survey->processes[i]->threads);
    }
    census_forget(survey);
    resolver_free(survey->resolver);
    selection_free(&survey->selection);
    name_list_free(&survey->remarks);
    map_free(&survey->threads, NULL);
    free(survey->processes);
    arena_free(&survey->arena);
}

int stuck_report(const struct id_list *pids, const struct stuck_options *options,
                 struct text *report, struct error *error)
{
    struct resolver_options symbols = {.live = true, .source_lines = options->source_lines};
    SCOPED(free_survey)
    struct survey survey = {
        .options = options,
        .resolver = resolver_new(&symbols),
        .stack = {CALL_GRAPH_DWARF, (uint32_t)MAX(options->max_stack, FRAMES_OF_LIBC), 0},
        .began = clock_now(),
    };
    bool is_any_left = false;

    if (add_targets(&survey, pids, error) < 0)
        return error_result(error);
    selection_resolve(&survey.selection, SYSCALLS_ON, &survey.stack);
    observe(&survey);
    FOR_EACH_THREAD(thread, &survey)
        is_any_left |= thread->process->is_target && !thread->is_gone;
    if (!is_any_left)
        return error_set(error, ESRCH, "process %u ended while weft watched it", pids->ids[0]);
    deadlocks_find(&survey);
    stacks_finish(&survey);
    report_write(&survey, report);
    return (int)survey.deadlocks;
}
