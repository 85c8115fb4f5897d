/* Syscall stops become enters and exits. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

#include "abi/trapped.h"
#include "proc/caller.h"
#include "proc/task.h"
#include "record/chunks.h"
#include "record/injected.h"
#include "source/ptrace/inject.h"
#include "source/ptrace/registers.h"
#include "source/unseen_requests.h"

static bool passes_filter(struct reporter *reporter, const struct tracee *tracee)
{
    const struct call_filter *filter = reporter->config->filter;
    uint32_t column = MIN((uint32_t)tracee->call.number, (uint32_t)SYSCALL_NUMBERS);
    uint64_t registers[PLAN_REGISTERS];

    if (!filter || !filter->at_entry[tracee->call.abi][column])
        return true;
    memcpy(registers, tracee->call.registers, sizeof(registers));
    task_memory_select(&reporter->copier.memory, tracee->tid);
    return plan_run(filter->ops, filter->at_entry[tracee->call.abi][column], registers,
                    &reporter->copier.host);
}

static uint32_t cpu_of(const struct reporter *reporter, const struct tracee *tracee)
{
    const struct source_config *config = reporter->config;

    if (!reporter->has_proc || (!config->wants.context && !config->scope->cpus.count))
        return CPU_UNKNOWN;
    return (uint32_t)proc_read_stat(tracee->tid, PROC_STAT_CPU);
}

/* Leaves the record in the reporter. `selector` is NULL for a call that is not reported. */
static void build_enter(struct reporter *reporter, struct tracee *tracee,
                        const struct selector *selector, uint64_t ip)
{
    bool has_stack = selector && selector->stack.depth;
    const struct syscall *syscall = syscall_find(tracee->call.abi, tracee->call.number);

    reporter_identify(reporter, tracee);
    reporter_update_mappings(reporter, tracee);

    struct record_enter *enter = reporter_begin(reporter, tracee, RECORD_ENTER);

    enter->header.cpu = tracee->call.cpu = cpu_of(reporter, tracee);
    enter->header.flags = tracee->was_blocked && has_stack ? ENTER_FOUND : 0;
    enter->number = tracee->call.number;
    enter->abi = tracee->call.abi;
    memcpy(enter->args, tracee->call.registers, sizeof(enter->args));
    copier_begin(&reporter->copier, &reporter->record, PHASE_ENTRY);
    if (reporter->config->wants.ip)
        record_add_chunk(&reporter->record, (struct chunk){.kind = CHUNK_IP, .address = ip}, NULL);
    reporter->copier.seeks_python = tracee->process->maps_python;
    reporter->copier.go_thread = &tracee->go_thread;
    if (has_stack)
        copier_add_stack(&reporter->copier, &selector->stack);
    reporter->copier.memory.guard.has_refused = false;
    if (syscall)
        plan_run(syscall_plans, syscall->entry_plan, tracee->call.registers,
                 &reporter->copier.host);
    tracee->call.lacks_inputs = reporter->copier.memory.guard.has_refused;
}

/* Rules judge the call by its record, and the line shows the memory as a poke has left it. */
static void build_injected_enter(struct reporter *reporter, struct tracee *tracee,
                                 const struct selector *selector,
                                 const struct __ptrace_syscall_info *info)
{
    uint64_t registers[PLAN_REGISTERS];

    memcpy(registers, tracee->call.registers, sizeof(registers));
    memcpy(tracee->injected.args, registers, sizeof(tracee->injected.args));
    build_enter(reporter, tracee, selector, info->instruction_pointer);
    inject_choose(reporter, tracee, RECORD_AS(enter, record_in(&reporter->record)));
    inject_at_entry(reporter, tracee, info->op == PTRACE_SYSCALL_INFO_SECCOMP);
    if (tracee->injected.marks & INJECTED_POKE) {
        memcpy(tracee->call.registers, registers, sizeof(registers));
        build_enter(reporter, tracee, selector, info->instruction_pointer);
    }
    record_in(&reporter->record)->flags |= tracee->injected.marks;
}

/* A seccomp stop gives the number and the arguments in the same places. */
static void enter_call(struct reporter *reporter, struct tracee *tracee,
                       const struct __ptrace_syscall_info *info)
{
    enum abi abi = abi_of_audit_arch(info->arch);
    int32_t number = (int32_t)info->entry.nr;
    const struct selector *selector = selection_syscall(reporter->config->selection, abi, number);
    const struct syscall *syscall = syscall_find(abi, number);
    uint64_t args[SYSCALL_ARGS];

    for (size_t i = 0; i < SYSCALL_ARGS; i++)
        args[i] = abi == ABI_NATIVE ? info->entry.args[i] : (uint32_t)info->entry.args[i];
    if (syscall_has_role(syscall, ROLE_TAKES_STACK))
        args[0] = info->stack_pointer;
    plan_registers_init(tracee->call.registers, args, &reporter->config->wants);
    tracee->call.registers[PLAN_STRING_LIMIT] =
        wanted_string_limit(&reporter->config->wants, syscall_has_role(syscall, ROLE_EXECUTES));
    tracee->call.is_open = true;
    tracee->call.entry_system_time = tracee->system_time;
    tracee->call.abi = abi;
    tracee->call.number = number;
    tracee->call.entry_time = reporter->now;

    bool is_first_exec = tracee->awaits_exec && reporter->is_on && !tracee->is_excluded &&
                         syscall_has_role(syscall, ROLE_EXECUTES);

    tracee->call.is_reported = selector && (is_first_exec || reporter_shows(reporter, tracee)) &&
                               passes_filter(reporter, tracee);
    tracee->injected = (struct injected_call){0};
    mention_ring_of_call(reporter->config, syscall, &reporter->has_seen_ring);
    if (injection_names(reporter->config->selection->injection, abi, number) &&
        reporter_shows(reporter, tracee))
        build_injected_enter(reporter, tracee, tracee->call.is_reported ? selector : NULL, info);
    else if (tracee->call.is_reported)
        build_enter(reporter, tracee, selector, info->instruction_pointer);
    if (tracee->call.is_reported)
        reporter_send(reporter);
    reporter->reported_calls += tracee->call.is_reported;
    tracee->was_blocked = false;
}

static void note_effect(struct reporter *reporter, struct tracee *tracee)
{
    const uint64_t *args = tracee->call.registers;
    const struct syscall *syscall = syscall_find(tracee->call.abi, tracee->call.number);

    if (syscall_has_role(syscall, ROLE_SETS_UID | ROLE_RENAMES_TASK)) {
        tracee->identified_at = 0;
    } else if (syscall_has_role(syscall, ROLE_OPENS_PATH)) {
        tracee->opened_for_writing |=
            syscall->flags == NO_ARGUMENT || (args[syscall->flags] & O_ACCMODE) != O_RDONLY;
    } else if (syscall_has_role(syscall, ROLE_WRITES) && syscall->count != NO_ARGUMENT) {
        /* A short first write is how a thread is named, or a task moved to a cgroup. */
        if (tracee->opened_for_writing && args[syscall->count] <= COMM_SIZE)
            reporter->identities_changed_at = reporter->now;
        tracee->opened_for_writing = false;
    } else if (syscall_has_role(syscall, ROLE_MAPS) &&
               (syscall->flags == NO_ARGUMENT || args[syscall->flags] & PROT_EXEC)) {
        tracee->process->mappings_are_current = false;
    }
}

/* By now the kernel has faulted in the pages that the tracer could not wait for. */
static void send_late_inputs(struct reporter *reporter, struct tracee *tracee,
                             const struct syscall *syscall)
{
    struct record *header = reporter_begin(reporter, tracee, RECORD_CALL_DATA);

    header->time = tracee->call.entry_time + 1;
    copier_begin(&reporter->copier, &reporter->record, PHASE_ENTRY);
    copier_add_late_inputs(&reporter->copier, syscall, tracee->call.registers);
    reporter_send(reporter);
}

/* seccomp has queued its signal by the time of the exit stop. */
static bool was_trapped(const struct tracee *tracee, int64_t result)
{
    enum {
        FROM_SECCOMP = 1 /* the si_code SYS_SECCOMP */
    };
    struct __ptrace_peeksiginfo_args place = {.nr = 1};
    siginfo_t info;

    if (result != rolled_back_result(tracee->call.abi, tracee->call.number, tracee->call.registers))
        return false;
    for (; ptrace(PTRACE_PEEKSIGINFO, tracee->tid, &place, &info) == 1; place.off++)
        if (info.si_signo == SIGSYS && info.si_code == FROM_SECCOMP)
            return true;
    return false;
}

static void send_exit(struct reporter *reporter, struct tracee *tracee, int64_t result)
{
    const struct syscall *syscall = syscall_find(tracee->call.abi, tracee->call.number);

    tracee->call.registers[PLAN_RESULT] = (uint64_t)result;
    if (tracee->call.lacks_inputs)
        send_late_inputs(reporter, tracee, syscall);
    reporter_identify(reporter, tracee);

    struct record_exit *exit = reporter_begin(reporter, tracee, RECORD_EXIT);

    exit->header.cpu = tracee->call.cpu;
    exit->header.flags = tracee->injected.marks;
    exit->number = tracee->call.number;
    exit->abi = tracee->call.abi;
    exit->result = was_trapped(tracee, result) ? -ESECCOMP : result;
    exit->entry_time = tracee->call.entry_time;
    if (reporter->config->wants.system_time)
        record_add_chunk(
            &reporter->record,
            (struct chunk){.kind = CHUNK_SYSTEM_TIME,
                           .address = tracee->system_time -
                                      MIN(tracee->system_time, tracee->call.entry_system_time)},
            NULL);
    if (syscall && syscall->exit_plan) {
        copier_begin(&reporter->copier, &reporter->record, PHASE_EXIT);
        plan_run(syscall_plans, syscall->exit_plan, tracee->call.registers, &reporter->copier.host);
    }
    if (reporter->config->wants.why && reporter->has_proc &&
        !(tracee->injected.marks & INJECTED_RESULT))
        proc_add_failure_facts(&reporter->record, tracee->tid, syscall_error(result));
    reporter_send(reporter);
}

static void leave_call(struct reporter *reporter, struct tracee *tracee, int64_t result)
{
    if (inject_delay_exit(reporter, tracee))
        return;
    result = inject_at_exit(reporter, tracee, result);
    if (tracee->call.abi != ABI_NATIVE)
        result = (int32_t)result;
    tracee->call.is_open = false;
    if (!syscall_error(result)) {
        note_effect(reporter, tracee);
        page_guard_note_call(&reporter->copier.memory.guard, tracee, result);
    }
    if (tracee->call.is_reported && reporter->is_on)
        send_exit(reporter, tracee, result);
}

void report_call(struct reporter *reporter, struct tracee *tracee)
{
    struct __ptrace_syscall_info info = {0};

    if (ptrace(PTRACE_GET_SYSCALL_INFO, tracee->tid, sizeof(info), &info) <= 0)
        return;
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY || info.op == PTRACE_SYSCALL_INFO_SECCOMP)
        enter_call(reporter, tracee, &info);
    else if (info.op == PTRACE_SYSCALL_INFO_EXIT && tracee->call.is_open)
        leave_call(reporter, tracee, info.exit.rval);
}
