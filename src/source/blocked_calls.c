#include "source/blocked_calls.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "proc/task.h"
#include "record/chunks.h"
#include "source/ptrace/copier.h"
#include "source/thread_stack.h"

struct blocked_call_finder {
    const struct source_config *config;
    struct record_sink *out;
    const struct map *stamps;
    bool allows_repeats;
    struct copier copier;
    uint32_t examined_pid; /* the one that the copier's `seeks_python` is for */
    struct text record;
};

/* /proc does not name the ABI, but the instruction that made the call does. */
static enum abi abi_before(struct task_memory *memory, uint64_t ip)
{
    uint64_t code = 0;

    task_memory_read_number(memory, ip - 4, 4, &code);
    if (ABI_NATIVE == ABI_AARCH64)
        return code == 0xd4000001 ? ABI_AARCH64 : ABI_OTHER;
    return code >> 16 == 0x050f ? ABI_X86_64 : code >> 16 == 0x80cd ? ABI_I386 : ABI_OTHER;
}

/* `line` is "NUMBER ARGUMENTS... SP IP", unless the task runs or is in no call. */
static bool build_enter(struct blocked_call_finder *finder, uint32_t tid, char *line)
{
    struct record_enter *enter = record_begin(&finder->record, RECORD_ENTER);
    struct proc_status status;
    uint64_t registers[PLAN_REGISTERS];

    if (*line < '0' || *line > '9' || !proc_read_status(tid, &status))
        return false;
    /* /proc also names the call that a stopped task has left, or is about to enter. */
    if (status.state == 't' || status.state == 'T')
        return false;
    enter->header.flags = ENTER_FOUND;
    enter->header.pid = status.pid;
    enter->header.tid = tid;
    enter->header.uid = status.uid;
    proc_read_comm(tid, enter->header.comm);
    enter->number = (int32_t)strtol(line, &line, 10);
    for (size_t i = 0; i < SYSCALL_ARGS + 2; i++)
        registers[i] = strtoull(line, &line, 16);
    copier_begin(&finder->copier, &finder->record, PHASE_ENTRY);
    enter->abi = abi_before(&finder->copier.memory, registers[SYSCALL_ARGS + 1]);
    for (size_t i = 0; i < SYSCALL_ARGS; i++)
        enter->args[i] = enter->abi == ABI_I386 ? (uint32_t)registers[i] : registers[i];

    const struct syscall *syscall = syscall_find(enter->abi, enter->number);
    const struct selector *selector =
        selection_syscall(finder->config->selection, enter->abi, enter->number);
    struct task_registers known = task_registers_from_proc(
        enter->abi, enter->args, registers[SYSCALL_ARGS], registers[SYSCALL_ARGS + 1]);

    if (!syscall || !selector)
        return false;
    plan_registers_init(registers, enter->args, &finder->config->wants);
    if (selector->stack.depth && finder->examined_pid != status.pid) {
        const bool *maps_python = finder->config->maps_python;

        finder->examined_pid = status.pid;
        finder->copier.seeks_python = maps_python ? *maps_python : process_maps_python(tid);
    }
    copier_add_stack_at(&finder->copier, &selector->stack, &known);
    plan_run(syscall_plans, syscall->entry_plan, registers, &finder->copier.host);
    return true;
}

/* Changes whenever the thread has run; never NULL. */
static void *switch_stamp(uint32_t tid)
{
    AUTO_FREE char *status = file_read(NULL, "/proc/%u/task/%u/status", tid, tid);
    const char *counts = status ? strstr(status, "voluntary_ctxt_switches") : NULL;
    uint64_t stamp = counts ? hash_bytes(counts, strlen(counts), 0) : clock_now();

    return (void *)(uintptr_t)(stamp | 1);
}

static void find_in_thread(struct blocked_call_finder *finder, uint32_t tid)
{
    AUTO_FREE char *before = file_read(NULL, "/proc/%u/task/%u/syscall", tid, tid);

    if (!before)
        return;

    void *stamp = finder->allows_repeats ? NULL
                  : finder->stamps       ? map_get(finder->stamps, tid)
                                         : switch_stamp(tid);

    if (!build_enter(finder, tid, before))
        return;
    record_in(&finder->record)->time = clock_now();

    AUTO_FREE char *after = file_read(NULL, "/proc/%u/task/%u/syscall", tid, tid);

    /* The next call of a loop has the same registers, so only the stamp tells it from this one. */
    if (after && strcmp(before, after) == 0 &&
        (finder->allows_repeats || stamp == switch_stamp(tid)))
        finder->out->accept(finder->out, record_in(&finder->record));
}

static struct id_list list_threads(const struct scope *scope)
{
    struct id_list processes = {0}, threads = {0};

    if (scope->pids.count + scope->tids.count == 0 || !proc_is_ours())
        return threads;
    scope_list_processes(scope, &processes);
    for (size_t i = 0; i < processes.count; i++)
        proc_list(&threads, "/proc/%u/task", processes.ids[i]);
    id_list_free(&processes);
    for (size_t i = 0; i < scope->tids.count; i++)
        id_list_add(&threads, scope->tids.ids[i]);
    return threads;
}

void stamp_threads(const struct source_config *config, struct map *stamps)
{
    SCOPED(id_list_free) struct id_list threads = list_threads(config->scope);

    for (size_t i = 0; i < threads.count; i++)
        map_put(stamps, threads.ids[i], switch_stamp(threads.ids[i]));
}

static void find_in_scope(struct blocked_call_finder *finder)
{
    SCOPED(id_list_free) struct id_list threads = list_threads(finder->config->scope);

    copier_init(&finder->copier, &finder->config->wants);
    finder->copier.memory.guard.is_on = true;
    for (size_t i = 0; i < threads.count; i++)
        find_in_thread(finder, threads.ids[i]);
    copier_destroy(&finder->copier);
    text_free(&finder->record);
}

void find_blocked_calls(const struct source_config *config, const struct map *stamps,
                        struct record_sink *out)
{
    find_in_scope(&(struct blocked_call_finder){config, out, .stamps = stamps});
}

void sample_blocked_calls(const struct source_config *config, struct record_sink *out)
{
    find_in_scope(&(struct blocked_call_finder){config, out, .allows_repeats = true});
}
