#include "function_hooks.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/mount.h>

#include "abi/functions.h"
#include "base/file.h"
#include "base/host.h"
#include "preemption.h"
#include "source/bpf/support.h"

enum {
    GRAPH_FPROBE, /* a type that came when fprobes moved to the graph tracer's return stack */
    OLD_SECCOMP,
    NEW_SECCOMP,
    FIRST_FUNCTION,
};

/* Without --hooks functions. A trampoline's programs are verified once for each function. */
enum {
    FEW_TRAMPOLINES = 10,
    FEW_FPROBES = 40,
};

enum use {
    AT_ENTRY = 1,
    AT_RETURN = 2,
    AT_SECCOMP = 4,
    FOR_EXEC = 8, /* at the return, where that stands in for a skipped on_exec */
    REQUIRED = 16,
};

#define REFUSE(functions, ...) (error_format((functions)->refusal, EINVAL, __VA_ARGS__), false)

static bool add_name(struct function_hooks *functions, const char *prefix, const char *function,
                     uint8_t use)
{
    struct kernel_name name = {.kind = BTF_KIND_FUNC};
    size_t i = FIRST_FUNCTION;

    snprintf(name.name, sizeof(name.name), "%s%s", prefix, function);
    while (i < functions->name_count && strcmp(functions->names[i].name, name.name) != 0)
        i++;
    if (i == FUNCTION_NAMES)
        return REFUSE(functions, "the selected syscalls have more than %d functions",
                      MAX_FUNCTIONS);
    functions->names[i] = name;
    functions->uses[i] |= use;
    functions->name_count = MAX(functions->name_count, i + 1);
    return true;
}

static bool add_syscall(struct function_hooks *functions, enum abi abi, int32_t number,
                        bool is_selected)
{
    const struct syscall *syscall = syscall_find(abi, number);
    uint8_t use = is_selected ? AT_ENTRY | AT_RETURN : FOR_EXEC;
    char function[40];

    if (!is_selected && !syscall_has_role(syscall, ROLE_EXECUTES))
        return true;
    if (!syscall || !syscall_function(abi, syscall, function))
        return REFUSE(functions, "%s of %s has no known function",
                      syscall_name(abi, number, NULL, function), abi_name(abi));
    /* The kernel never frees a trampoline that a task has died in. */
    if (syscall->roles & ROLE_NEVER_RETURNS)
        use = AT_ENTRY;
    /* Without arguments, the names for all ABIs are aliases of one function. */
    if (!syscall->argument_count || syscall->roles & ROLE_TAKES_STACK)
        return add_name(functions, "__do_", function, use | REQUIRED);
    /* A later kernel may give a call a function of its own for 32-bit tasks. */
    if (abi == ABI_I386 && *function == 's' &&
        !add_name(functions, "__ia32_compat_", function, use))
        return false;
    return add_name(functions, abi == ABI_I386 ? "__ia32_" : "__x64_", function, use | REQUIRED);
}

static bool add_selection(struct function_hooks *functions, const struct selection *selection)
{
    const enum abi abis[] = {ABI_X86_64, ABI_I386};

    if (ABI_NATIVE == ABI_AARCH64)
        return REFUSE(functions, "weft knows the functions of syscalls only on x86_64");
    if (!selection->any_syscalls || selection->only_requests ||
        selection_syscall(selection, ABI_X86_64, SYSCALL_NUMBERS))
        return REFUSE(functions, "the selection is not a short list of syscalls");
    for (size_t i = 0; i < ARRAY_SIZE(abis); i++)
        for (int32_t number = 0; number <= SYSCALL_NUMBERS; number++)
            if (!add_syscall(functions, abis[i], number,
                             selection_syscall(selection, abis[i], number)))
                return false;
    return true;
}

/* With link-time optimization, a function that exists may still be inlined where it is called. */
static bool may_be_inlined(void)
{
    char *version = file_read(NULL, "/proc/version");
    bool is_from_clang = !version || strstr(version, "clang");

    free(version);
    return is_from_clang;
}

static bool is_wanted(struct function_hooks *functions, const struct program_settings *settings)
{
    if (settings->brake_level)
        return REFUSE(functions, "--lossless must see every call return");
    if (functions->choice == HOOKS_FUNCTIONS)
        return true;
    if (settings->touches_pages)
        return REFUSE(functions, "only a tracepoint can read untouched pages at entry");
    if (settings->min_gap)
        return REFUSE(functions, "--gaps needs them anyway");
    if (settings->kernel_stacks)
        return REFUSE(functions, "kernel stacks would show the hooks");
    return !may_be_inlined() || REFUSE(functions, "clang may have inlined the kernel's functions");
}

void function_hooks_name(struct function_hooks *functions, const struct selection *selection,
                         const struct program_settings *settings)
{
    static const struct kernel_name fixed[FIRST_FUNCTION] = {
        [GRAPH_FPROBE] = {.kind = BTF_KIND_STRUCT, .name = "fprobe_hlist_node"},
        [OLD_SECCOMP] = {.kind = BTF_KIND_FUNC, .name = "__secure_computing"},
        [NEW_SECCOMP] = {.kind = BTF_KIND_FUNC, .name = "__seccomp_permit_syscall"},
    };

    memcpy(functions->names, fixed, sizeof(fixed));
    functions->name_count = FIRST_FUNCTION;
    if (!add_selection(functions, selection) || !is_wanted(functions, settings))
        functions->name_count = 0;
}

/* Leaves in `uses` only what is to be hooked, and counts the functions of the selected calls. */
static bool settle_uses(struct function_hooks *functions, bool checks_execs, size_t *count)
{
    const struct kernel_name *names = functions->names;

    functions->uses[names[NEW_SECCOMP].id ? NEW_SECCOMP : OLD_SECCOMP] = AT_SECCOMP | REQUIRED;
    for (size_t i = 0; i < functions->name_count; i++) {
        uint8_t use = functions->uses[i], places = use & (AT_ENTRY | AT_RETURN | AT_SECCOMP);

        if (checks_execs && use & FOR_EXEC)
            places |= AT_RETURN;
        if (places && use & REQUIRED && !names[i].id)
            return REFUSE(functions, "the kernel's BTF has no function %s", names[i].name);
        functions->uses[i] = names[i].id ? places : 0;
        *count += functions->uses[i] & AT_ENTRY;
    }
    return true;
}

static bool can_use_trampolines(struct function_hooks *functions, bool is_preemptible)
{
    const struct kernel_name *names = functions->names;
    int result =
        is_preemptible ? 0 : check_trampolines(names[NEW_SECCOMP].id ?: names[OLD_SECCOMP].id);

    if (result < 0)
        return REFUSE(functions, "the kernel refuses trampolines (%s), and has no fprobes of 6.14",
                      strerror(-result));
    return !(is_preemptible || kernel_may_preempt()) ||
           REFUSE(functions, "the kernel may preempt, and so skip, a trampoline's program, and has "
                             "no fprobes of 6.14");
}

static enum hook_kind choose_kind(struct function_hooks *functions, bool is_preemptible)
{
    bool is_forced = functions->choice == HOOKS_FUNCTIONS;
    size_t count = 0;

    if (!functions->name_count || !settle_uses(functions, is_preemptible, &count))
        return ON_TRACEPOINTS;
    error_format(functions->refusal, EINVAL, "the selected syscalls have %zu functions", count);
    if (!kernel_setting("ftrace_enabled", 0))
        error_format(functions->refusal, EINVAL, "kernel.ftrace_enabled is not 1");
    else if ((is_forced || count <= FEW_TRAMPOLINES) &&
             can_use_trampolines(functions, is_preemptible))
        return ON_TRAMPOLINES;
    else if ((is_forced || count <= FEW_FPROBES) && functions->names[GRAPH_FPROBE].id)
        return ON_FPROBES;
    return ON_TRACEPOINTS;
}

void function_hooks_choose(struct function_hooks *functions, struct program_settings *settings)
{
    settings->hook_kind = (uint8_t)choose_kind(functions, settings->is_preemptible);
    if (settings->hook_kind == ON_TRACEPOINTS)
        return;
    *functions->refusal = (struct error){0};
    settings->seccomp_returns_bool = functions->names[NEW_SECCOMP].id;
    settings->touches_pages = false;
    /* Somebody may turn preemption on while the trace runs. */
    settings->runs_overlap = true;
}

static uint8_t use_of(const struct function_programs *programs, const struct bpf_program *program)
{
    return program == programs->on_function ? AT_ENTRY
           : program == programs->on_return ? AT_RETURN
                                            : AT_SECCOMP;
}

void function_hooks_add(const struct function_hooks *functions, enum hook_kind kind,
                        const struct function_programs *programs, struct hooks *hooks)
{
    const struct bpf_program *all[] = {programs->on_return, programs->on_seccomp,
                                       programs->on_function};

    for (size_t which = 0; which < ARRAY_SIZE(all) && kind != ON_TRACEPOINTS; which++) {
        uint8_t use = use_of(programs, all[which]);

        for (size_t i = 0; i < functions->name_count; i++) {
            if (!(functions->uses[i] & use))
                continue;
            if (kind == ON_FPROBES) { /* one copy serves all its functions */
                hooks_copy(hooks, all[which], BPF_TRACE_KPROBE_MULTI, 0);
                break;
            }
            hooks_copy(hooks, all[which], use == AT_ENTRY ? BPF_TRACE_FENTRY : BPF_TRACE_FEXIT,
                       functions->names[i].id);
        }
    }
}

static int attach_fprobe(const struct function_hooks *functions, int program_fd, uint8_t use)
{
    const char *symbols[FUNCTION_NAMES];
    LIBBPF_OPTS(bpf_link_create_opts, options);

    options.kprobe_multi.syms = symbols;
    options.kprobe_multi.flags = use == AT_ENTRY ? 0 : BPF_F_KPROBE_MULTI_RETURN;
    for (size_t i = 0; i < functions->name_count; i++)
        if (functions->uses[i] & use)
            symbols[options.kprobe_multi.cnt++] = functions->names[i].name;
    return bpf_link_create(program_fd, 0, BPF_TRACE_KPROBE_MULTI, &options);
}

int function_hooks_attach(const struct function_hooks *functions,
                          const struct function_programs *programs, struct hooks *hooks)
{
    for (struct hook *hook = hooks->list; hook < hooks->list + hooks->count; hook++) {
        if (!hook->is_copy)
            continue;
        hook->link_fd =
            hook->options.expected_attach_type == BPF_TRACE_KPROBE_MULTI
                ? attach_fprobe(functions, hook->program_fd, use_of(programs, hook->program))
                : bpf_raw_tracepoint_open(NULL, hook->program_fd);
        if (hook->link_fd < 0)
            return hook->link_fd;
    }
    return 0;
}

/* Returns a new BPF file system that is mounted nowhere, and so goes with its descriptor; or -1. */
static int open_private_bpffs(void)
{
    int context = (int)syscall(SYS_fsopen, "bpf", FSOPEN_CLOEXEC), mount = -1;

    if (context < 0)
        return -1;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        mount = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    close(context);
    return mount;
}

/* The kernel frees a link from a work queue if a pin, and not a descriptor, was its last holder. */
void function_hooks_hand_over(struct hooks *hooks)
{
    int mount = -1;

    for (struct hook *hook = hooks->list; hook < hooks->list + hooks->count; hook++) {
        char path[64];

        if (!hook->is_copy || hook->link_fd < 0)
            continue;
        if (mount < 0 && (mount = open_private_bpffs()) < 0)
            return;
        snprintf(path, sizeof(path), "/proc/self/fd/%d/%d", mount, hook->link_fd);
        bpf_obj_pin(hook->link_fd, path);
        close(hook->link_fd);
        hook->link_fd = -1;
    }
    if (mount >= 0)
        close(mount);
}
