#include "source/ptrace/inject.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/alloc.h"
#include "model/injected.h"
#include "model/model.h"

/* The finalizer of SplitMix64. A seed must give the same run in every release. */
static uint64_t mix(uint64_t state, uint64_t word)
{
    state += (word + 1) * 0x9e3779b97f4a7c15;
    state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
    state = (state ^ state >> 27) * 0x94d049bb133111eb;
    return state ^ state >> 31;
}

void inject_inherit(struct tracee *parent, struct tracee *child)
{
    child->lineage = mix(parent->lineage, parent->children++);
}

static bool is_due(const struct injection_rule *rule, struct tracee *tracee, uint64_t key)
{
    uint64_t count = (uintptr_t)map_get(&tracee->rule_counts, key) + 1;
    uint64_t chance = mix(mix(mix(rule->seed, tracee->lineage), key), count);

    map_put(&tracee->rule_counts, key, (void *)count);
    return count >= rule->first && count <= rule->last && (count - rule->first) % rule->step == 0 &&
           (double)(chance >> 11) * 0x1p-53 < rule->probability;
}

void inject_choose(const struct reporter *reporter, struct tracee *tracee,
                   const struct record_enter *enter)
{
    const struct injection *injection = reporter->config->selection->injection;
    struct injection_rule **chosen = tracee->injected.rules;
    uint64_t subcall = is_multiplexer(enter->abi, enter->number) ? subcall_of(enter) : 0;
    uint64_t call = subcall << 34 | (uint64_t)enter->abi << 32 | (uint32_t)enter->number;

    if (injection->call_limit && reporter->reported_calls >= injection->call_limit)
        return;
    for (size_t i = 0; i < injection->count; i++) {
        struct injection_rule *rule = injection->rules[i];

        if (!selection_call(&rule->calls, enter) ||
            !injection->matches(injection->matcher, i, enter) ||
            !is_due(rule, tracee, (uint64_t)i << 40 | call))
            continue;
        for (int action = 0; action < INJECT_ACTIONS; action++) {
            bool has_result = chosen[INJECT_ERROR] || chosen[INJECT_RETVAL];

            if (rule->actions & 1U << action &&
                !(action <= INJECT_RETVAL ? has_result : chosen[action] != NULL)) {
                chosen[action] = rule;
                rule->uses++;
            }
        }
    }
}

/* Unlike process_vm_writev(), ptrace also writes to memory that is read-only. */
static bool write_memory(uint32_t tid, uint64_t address, const struct poke *poke)
{
    for (size_t done = 0, length; done < poke->length; done += length) {
        size_t skipped = (address + done) % sizeof(long);

        length = MIN(sizeof(long) - skipped, poke->length - done);
        errno = 0;

        long word = ptrace(PTRACE_PEEKDATA, tid, address + done - skipped, 0);

        memcpy((char *)&word + skipped, poke->bytes + done, length);
        if (errno || ptrace(PTRACE_POKEDATA, tid, address + done - skipped, word) < 0)
            return false;
    }
    return true;
}

/* A subcall's arguments follow the code, or for a multiplexer with only two, lie in an array. */
static bool find_argument(struct task_memory *memory, const struct tracee *tracee, size_t index,
                          uint64_t *value)
{
    const struct syscall *syscall = syscall_find(tracee->call.abi, tracee->call.number);

    if (syscall_has_role(syscall, ROLE_MULTIPLEXES) && syscall->argument_count == 2)
        return task_memory_read_number(memory, tracee->injected.args[1] + 4 * index, 4, value);
    index += syscall_has_role(syscall, ROLE_MULTIPLEXES);
    if (index >= (syscall ? syscall->argument_count : SYSCALL_ARGS))
        return false;
    *value = tracee->injected.args[index];
    return true;
}

static void poke(struct reporter *reporter, struct tracee *tracee, enum chunk_phase phase)
{
    struct injection_rule *rule = tracee->injected.rules[INJECT_POKE_ENTER + (int)phase];
    struct task_memory *memory = &reporter->copier.memory;
    char name[32];

    for (size_t i = 0; rule && i < POKE_ARGUMENTS; i++) {
        const struct poke *data = &rule->pokes[phase][i];
        uint64_t address;

        if (!data->length)
            continue;
        task_memory_select(memory, tracee->tid);

        bool exists = find_argument(memory, tracee, i, &address);

        if (exists &&
            page_guard_check(&memory->guard, tracee->tid, address, data->length) == data->length &&
            write_memory(tracee->tid, address, data)) {
            tracee->injected.marks |= INJECTED_POKE;
        } else if (!rule->has_failed_to_poke) {
            rule->has_failed_to_poke = true;
            notice("cannot poke @arg%zu of %s in task %u: %s; this rule's later failures go unsaid",
                   i + 1, syscall_name(tracee->call.abi, tracee->call.number, NULL, name),
                   tracee->tid,
                   exists ? "it points to no memory that weft can write" : "there is no such one");
        }
    }
}

static const struct injection_rule *result_rule(const struct tracee *tracee)
{
    return tracee->injected.rules[INJECT_ERROR] ?: tracee->injected.rules[INJECT_RETVAL];
}

void inject_at_entry(struct reporter *reporter, struct tracee *tracee, bool is_seccomp_stop)
{
    struct injected_call *call = &tracee->injected;
    struct injection_rule *const *rules = call->rules;
    const struct injection_rule *result = result_rule(tracee);

    poke(reporter, tracee, PHASE_ENTRY);
    /* With the result set here too, the call has it even if weft detaches before the exit. */
    if (result && task_replace_call(tracee->tid, result->substitutes[tracee->call.abi])) {
        task_set_result(tracee->tid, result->result);
        call->marks |= rules[INJECT_ERROR] ? INJECTED_ERROR : INJECTED_RETVAL;
    }
    if (rules[INJECT_SIGNAL]) {
        call->signal = rules[INJECT_SIGNAL]->signal;
        call->must_send_signal = is_seccomp_stop;
        call->marks |= INJECTED_SIGNAL;
    }
    if (rules[INJECT_DELAY_ENTER])
        tracee->held_until = reporter->now + rules[INJECT_DELAY_ENTER]->delays[PHASE_ENTRY];
    if (rules[INJECT_DELAY_ENTER] || rules[INJECT_DELAY_EXIT])
        call->marks |= INJECTED_DELAY;
}

bool inject_delay_exit(const struct reporter *reporter, struct tracee *tracee)
{
    struct injected_call *call = &tracee->injected;
    const struct injection_rule *rule = call->rules[INJECT_DELAY_EXIT];

    call->rules[INJECT_DELAY_EXIT] = NULL;
    call->awaits_exit = rule && !reporter->config->selection->injection->as_strace;
    if (rule)
        tracee->held_until = reporter->now + rule->delays[PHASE_EXIT];
    return call->awaits_exit;
}

int64_t inject_at_exit(struct reporter *reporter, struct tracee *tracee, int64_t result)
{
    poke(reporter, tracee, PHASE_EXIT);
    if (!(tracee->injected.marks & INJECTED_RESULT))
        return result;
    task_set_result(tracee->tid, result_rule(tracee)->result);
    return result_rule(tracee)->result;
}

/* The kernel ignores the signal that a task is resumed with from a seccomp stop. */
int inject_take_signal(struct tracee *tracee)
{
    int signal = tracee->injected.signal;

    tracee->injected.signal = 0;
    if (!signal || !tracee->injected.must_send_signal)
        return signal;
    tracee->sent_signals |= UINT64_C(1) << (signal - 1);
    tgkill((pid_t)tracee->process->pid, (pid_t)tracee->tid, signal);
    return 0;
}

/* In a PID namespace below weft's, the sender's id is 0. */
void inject_disguise_signal(const struct tracee *tracee, int signal)
{
    siginfo_t info;

    if (tracee->sent_signals >> (signal - 1) & 1 &&
        ptrace(PTRACE_GETSIGINFO, tracee->tid, 0, &info) == 0 && info.si_code == SI_TKILL &&
        (!info.si_pid || info.si_pid == getpid()))
        ptrace(PTRACE_SETSIGINFO, tracee->tid, 0,
               &(siginfo_t){.si_signo = signal, .si_code = SI_KERNEL});
}

const struct record *inject_hide_substitute(UNUSED struct source *source, struct model *model,
                                            const struct record *record)
{
    if ((record->type != RECORD_ENTER && record->type != RECORD_EXIT) ||
        record->flags & (INJECTED_ANY | RECORD_KEYED))
        return record;

    const struct operation *open =
        task_syscall(tasks_find(&model_stream(model)->tasks, record->tid));

    return open && operation_injected(open) & INJECTED_RESULT ? NULL : record;
}
