/* Chooses the calls that the kernel reports: those selected, and those that change what is
 * followed. */
#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "source/perf/syscalls/backend.h"

enum {
    FILTER_LIMIT = 4000, /* the kernel takes a page */
    MAX_WATCHERS = 64,
};

/* In perf's numbering: the ip and the registers of the arguments, of each ABI. */
#define IP_REGISTER (ABI_NATIVE == ABI_AARCH64 ? UINT64_C(1) << 32 : 0x100)
#define ARGUMENT_REGISTERS (ABI_NATIVE == ABI_AARCH64 ? 0 : 0x7007e)

static bool can_run_here(enum abi abi)
{
    const enum abi native = ABI_NATIVE;

    return abi == native || abi == (native == ABI_X86_64 ? ABI_I386 : ABI_OTHER);
}

static bool is_followed(const struct backend_facts *facts, const struct syscall *syscall)
{
    if (syscall_has_role(syscall, ROLE_NEVER_RETURNS))
        return facts->config->wants.signals;
    if (syscall && syscall->uses_ring)
        return facts->names_descriptors || selection_concerns_requests(facts->config->selection);
    return syscall_has_role(syscall, ROLE_EXECUTES) ||
           (facts->names_descriptors && changes_names(syscall));
}

static bool is_same_stack(const struct stack_request *a, const struct stack_request *b)
{
    return a->depth == b->depth &&
           (!a->depth || (a->method == b->method && a->copy_size == b->copy_size));
}

static int assign_watchers(struct backend_facts *facts, struct stack_request *stacks, size_t *count,
                           struct error *error)
{
    static const struct stack_request no_stack;

    for (enum abi abi = 0; abi <= ABI_OTHER; abi++) {
        for (int32_t number = 0; number <= SYSCALL_NUMBERS && can_run_here(abi); number++) {
            const struct selector *selector =
                selection_syscall(facts->config->selection, abi, number);
            const struct stack_request *stack = selector ? &selector->stack : &no_stack;
            size_t index = 0;

            if (!selector && !is_followed(facts, syscall_find(abi, number)))
                continue;
            while (index < *count && !is_same_stack(&stacks[index], stack))
                index++;
            if (index == MAX_WATCHERS)
                return error_set(error, E2BIG, "the perf backend takes at most %d kinds of stack",
                                 MAX_WATCHERS);
            stacks[index] = *stack;
            *count = MAX(*count, index + 1);
            facts->calls[abi][number].watcher = (uint16_t)(index + 1);
        }
    }
    return 0;
}

/* A `watcher` of 0 stands for any. The kernel sees only the number, not the ABI. */
static bool watches(const struct backend_facts *facts, uint16_t watcher, int32_t number)
{
    for (enum abi abi = 0; abi <= ABI_OTHER; abi++) {
        const struct call_traits *traits = &facts->calls[abi][number];

        if (watcher ? traits->watcher == watcher : traits->watcher != 0)
            return true;
        /* These return under the number -1. */
        if (!watcher && number == SYSCALL_NUMBERS)
            for (int32_t other = 0; other < SYSCALL_NUMBERS; other++)
                if (syscall_has_role(syscall_find(abi, other), ROLE_TAKES_STACK) &&
                    facts->calls[abi][other].watcher)
                    return true;
    }
    return false;
}

/* NULL if the kernel is to pass every call. */
static char *make_filter(const struct backend_facts *facts, uint16_t watcher)
{
    struct text filter = {0};
    int32_t passed = 0;

    for (int32_t first = 0, end; first <= SYSCALL_NUMBERS; first = end + 1) {
        for (end = first; end <= SYSCALL_NUMBERS && watches(facts, watcher, end);)
            end++;
        passed += end - first;
        if (end > first && filter.length)
            text_add(&filter, "||");
        if (end > first && end > SYSCALL_NUMBERS)
            text_printf(&filter, "id>=%d||id<0", first);
        else if (end == first + 1)
            text_printf(&filter, "id==%d", first);
        else if (end > first)
            text_printf(&filter, "(id>=%d&&id<%d)", first, end);
    }
    if (passed <= SYSCALL_NUMBERS && filter.length < FILTER_LIMIT)
        return text_take(&filter);
    text_free(&filter);
    return NULL;
}

/* The registers also tell a 32-bit task from a 64-bit one. */
static struct perf_event_spec *add_event(struct perf_event_list *events, const char *name,
                                         const struct backend_facts *facts, uint16_t watcher,
                                         struct error *error)
{
    struct perf_event_spec *spec = perf_event_list_add_tracepoint(events, name, error);

    if (!spec) {
        error->code = error->code == ENOENT ? ENOTSUP : error->code;
        return NULL;
    }
    spec->filter = make_filter(facts, watcher);
    spec->origin.attr.sample_type = PERF_SAMPLE_REGS_USER;
    spec->origin.attr.sample_regs_user = IP_REGISTER | (watcher ? 0 : ARGUMENT_REGISTERS);
    return spec;
}

int watch_syscalls(struct perf_event_list *events, struct backend_facts *facts, struct error *error)
{
    struct stack_request stacks[MAX_WATCHERS];
    size_t count = 0;

    if (assign_watchers(facts, stacks, &count, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < count; i++) {
        struct perf_event_spec *spec =
            add_event(events, "raw_syscalls:sys_enter", facts, (uint16_t)(i + 1), error);

        if (!spec)
            return error_result(error);
        perf_ask_for_stack(&spec->origin, &stacks[i],
                           facts->config->selection->kernel_syscall_graph);
    }
    return add_event(events, "raw_syscalls:sys_exit", facts, 0, error) ? 0 : error_result(error);
}
