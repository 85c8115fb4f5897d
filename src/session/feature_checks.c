#include "session/feature_checks.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <link.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/host.h"
#include "debuginfo/kallsyms.h"
#include "debuginfo/locate.h"
#include "record/failure.h"
#include "source/bpf/support.h"
#include "source/perf/opener.h"
#include "source/perf/pmu.h"
#include "source/source.h"
#include "tracefs/probe/installed.h"
#include "tracefs/tracepoints.h"

#define WORKS(finding, ...) (error_format(finding, 0, __VA_ARGS__), true)
#define FAILS(finding, ...) (error_format(finding, ENOTSUP, __VA_ARGS__), false)

static bool try_privileges(struct error *finding)
{
    if (has_capability(CAP_SYS_ADMIN))
        return WORKS(finding, "%s", geteuid() ? "CAP_SYS_ADMIN" : "root, with CAP_SYS_ADMIN");
    if (paranoid_forbids_perf())
        return FAILS(finding, "%s; " PARANOID_CAUSE,
                     has_capability(CAP_BPF) && has_capability(CAP_PERFMON)
                         ? "CAP_BPF and CAP_PERFMON, which allow only the BPF backend"
                         : "no CAP_BPF and CAP_PERFMON");
    if (has_capability(CAP_BPF) && has_capability(CAP_PERFMON))
        return WORKS(finding, "CAP_BPF and CAP_PERFMON");
    return FAILS(finding, "no CAP_BPF and CAP_PERFMON, and kernel.perf_event_paranoid is %ld; %s",
                 kernel_setting("perf_event_paranoid", 2),
                 geteuid() ? "run weft with sudo" : "start the container with --privileged");
}

static bool try_lockdown(struct error *finding)
{
    if (lockdown_forbids_bpf())
        return FAILS(finding,
                     "confidentiality, which forbids tracefs, kprobes and BPF's reads; boot with "
                     "lockdown=integrity");

    AUTO_FREE char *modes = file_read(NULL, "/sys/kernel/security/lockdown");

    error_format(finding, 0, "%s",
                 !modes                    ? "none is reported"
                 : strstr(modes, "[none]") ? "none"
                                           : "integrity, which allows tracing");
    return true;
}

static bool try_btf(struct error *finding)
{
    libbpf_print_fn_t earlier = libbpf_set_print(NULL);
    struct btf *types = btf__parse("/sys/kernel/btf/vmlinux", NULL);

    libbpf_set_print(earlier);
    if (!types)
        return FAILS(
            finding,
            "cannot read /sys/kernel/btf/vmlinux; use a kernel with CONFIG_DEBUG_INFO_BTF=y");
    error_format(finding, 0, "%u types", btf__type_cnt(types) - 1);
    btf__free(types);
    return true;
}

/* Opens a source for one selector, on a child that does nothing. With `sees`, under --why. */
static bool try_hooked_source(const char *name, enum selector_kind kind, const char *text,
                              enum hook_choice hooks, unsigned *sees, struct error *finding)
{
    pid_t child = fork();

    if (child < 0)
        return FAILS(finding, "cannot start a process to try it on: %s", strerror(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;)
            pause();
    }

    AUTO_FREE struct selection *selection = xcalloc(1, sizeof(*selection));
    struct scope scope = {.pids = {&(uint32_t){(uint32_t)child}, 1}};
    struct source_config config = {
        .scope = &scope, .selection = selection, .hooks = hooks, .wants.why = sees != NULL};

    selection_add(selection, kind, text);
    selection_resolve(selection, SYSCALLS_UNLESS_EVENTS, &(struct stack_request){0});

    struct source *source = source_type_find(name)->open(&config, finding);

    if (source && sees)
        *sees = source->sees;
    if (source) {
        source->stop(source);
        source->free(source);
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    selection_free(selection);
    return source != NULL;
}

static bool try_source(const char *name, enum selector_kind kind, const char *text,
                       struct error *finding)
{
    return try_hooked_source(name, kind, text, HOOKS_TRACEPOINTS, NULL, finding);
}

static bool try_failure_notes(struct error *finding)
{
    static const struct {
        unsigned bit;
        const char *name, *need;
    } causes[] = {
        {SEES_SECCOMP, "seccomp", "the bpf or perf backend"},
        {SEES_CAPABILITIES, "capabilities", "BPF, and fexit or the tracepoint cap_capable"},
        {SEES_LANDLOCK, "Landlock", "BPF and its tracepoints"},
        {SEES_SELINUX, "SELinux", "BPF and its tracepoint"},
        {SEES_SECURITY_HOOKS, "any security module", "BPF and fexit"},
        {SEES_MESSAGES, "kernel messages", "BPF"},
        {SEES_DROPS, "drop reasons", "BPF"},
        {SEES_RESETS, "reset reasons", "BPF and Linux 6.10"},
    };
    unsigned sees = 0;

    try_hooked_source("bpf", SELECT_SYSCALLS, "getppid", HOOKS_TRACEPOINTS, &sees, finding);
    error_format(finding, 0, "paths, mounts, interpreters, limits, holders, delivered errors");
    for (size_t i = 0, count = 0; i < ARRAY_SIZE(causes); i++)
        if (sees & causes[i].bit)
            error_append(finding, "%s%s", count++ % 4 ? ", " : "; ", causes[i].name);
    for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
        if (!(sees & causes[i].bit))
            error_append(finding, "; not %s, for want of %s", causes[i].name, causes[i].need);
    return true;
}

static bool try_bpf_backend(struct error *finding)
{
    return try_source("bpf", SELECT_SYSCALLS, "getppid", finding) &&
           WORKS(finding, "the programs load");
}

static bool try_function_hooks(struct error *finding)
{
    return try_hooked_source("bpf", SELECT_SYSCALLS, "statx", HOOKS_FUNCTIONS, NULL, finding) &&
           WORKS(finding, "they attach, so a short -e costs other calls nothing");
}

static bool try_slow_notes(struct error *finding)
{
    struct scope scope = {.pids = {&(uint32_t){(uint32_t)getpid()}, 1}};
    AUTO_FREE struct selection *selection = xcalloc(1, sizeof(*selection));
    struct source_config config = {&scope, selection, .min_gap = NS_PER_SECOND};
    struct source *source = source_type_find("bpf")->open(&config, finding);

    if (!source)
        return false;

    bool works = source->watches_scheduler;

    source->free(source);
    return works ? WORKS(finding, "--why splits their time and names wakers, and --gaps works")
                 : FAILS(finding, "this kernel refuses the programs on its scheduler; 'trace -vv "
                                  "--why true' shows why");
}

static bool try_perf_backend(struct error *finding)
{
    return try_source("perf", SELECT_SYSCALLS, "getppid", finding) &&
           WORKS(finding, "raw_syscalls opens, and with kprobes there are paths too");
}

static bool try_ptrace_backend(struct error *finding)
{
    long restriction = kernel_setting("yama/ptrace_scope", 0);

    if (!try_source("ptrace", SELECT_SYSCALLS, "getppid", finding))
        return false;
    if (restriction && !has_capability(CAP_SYS_PTRACE))
        return WORKS(finding, "for a command; -p needs root, as kernel.yama.ptrace_scope is %ld",
                     restriction);
    return WORKS(finding, "attaches");
}

static bool try_tracefs(struct error *finding)
{
    SCOPED(tracefs_dir_close) struct tracefs_dir dir = {.fd = -1};
    SCOPED(name_list_free) struct name_list names = {0};

    return tracefs_dir_open(&dir, finding) == 0 &&
           tracepoints_match(&dir, "*", &names, finding) == 0 &&
           WORKS(finding, "%zu tracepoints and probes", names.count);
}

static bool try_probe(bool user, const char *selector, struct error *finding)
{
    SCOPED(tracefs_dir_close) struct tracefs_dir dir = {.fd = -1};

    return tracefs_dir_open(&dir, finding) == 0 &&
           installed_probes_check(&dir, user, finding) == 0 &&
           try_source("events", SELECT_PROBE, selector, finding) &&
           WORKS(finding, "a probe was made, opened and removed");
}

static bool try_kprobes(struct error *finding)
{
    return try_probe(false, "kprobe:vfs_read", finding);
}

/* The probe is at weft's own entry point, which needs no symbol and no C library. */
static bool try_uprobes(struct error *finding)
{
    extern const ElfW(Ehdr) __ehdr_start;
    AUTO_FREE char *selector =
        xasprintf("uprobe:/proc/%d/exe:%#lx", getpid(), __ehdr_start.e_entry);

    return try_probe(true, selector, finding);
}

static bool try_kernel_symbols(struct error *finding)
{
    struct kallsyms *table = kallsyms_load(finding);
    bool works = table && !table->hidden;

    if (works)
        error_format(finding, 0, "%zu in /proc/kallsyms", table->count);
    else if (table)
        error_format(finding, EPERM,
                     "their addresses are hidden, so kernel frames have no names; run as root, "
                     "with kernel.kptr_restrict below 2");
    kallsyms_free(table);
    return works;
}

static bool try_deep_notes(struct error *finding)
{
    if (check_bpf_support(finding) < 0)
        return false;

    enum origin_probes probes = origin_probes_find();

    if (probes == ORIGIN_PROBES_NONE)
        return FAILS(finding, NO_ORIGIN_PROBES);
    if (!try_kernel_symbols(finding))
        return false;
    if (probes == ORIGIN_PROBES_MULTI)
        return try_tracefs(finding) && WORKS(finding, "for every syscall, through kprobe_multi");
    return try_kprobes(finding) &&
           WORKS(finding, "for common syscalls, from short lists; all take CONFIG_FPROBE");
}

static bool try_kernel_debuginfo(struct error *finding)
{
    struct elf_file *file = debuginfo_find_kernel(NULL, NULL, NULL, NULL, finding);

    if (!file) {
        error_append(finding, "; only probes on lines and locals need it: install the kernel's "
                              "debuginfo package, or set DEBUGINFOD_URLS");
        return false;
    }
    error_format(finding, 0, "%s", file->path);
    elf_file_close(file);
    return true;
}

static bool try_aux(struct error *finding)
{
    SCOPED(name_list_free) struct name_list pmus = {0};
    size_t found = 0;

    name_list_read(&pmus, PMU_DIRECTORY);
    error_format(finding, 0, "%s", "");
    for (size_t i = 0; i < pmus.count; i++)
        if (pmu_has_aux(pmus.names[i]))
            error_append(finding, "%s%s", found++ ? ", " : "", pmus.names[i]);
    return found || FAILS(finding, "none opens; it takes Intel PT, Arm CoreSight or SPE with its "
                                   "driver loaded, which few virtual machines have");
}

static const struct {
    const char *name;
    bool (*run)(struct error *finding); /* sets the message whether or not the feature works */
    bool traces_syscalls;
} checks[] = {
    {"privileges", try_privileges, false},
    {"lockdown", try_lockdown, false},
    {"BTF", try_btf, false},
    {"bpf backend", try_bpf_backend, true},
    {"function hooks", try_function_hooks, false},
    {"perf backend", try_perf_backend, true},
    {"ptrace backend", try_ptrace_backend, true},
    {"why failed", try_failure_notes, false},
    {"why slow", try_slow_notes, false},
    {"why deep", try_deep_notes, false},
    {"tracefs", try_tracefs, false},
    {"kprobes", try_kprobes, false},
    {"uprobes", try_uprobes, false},
    {"kernel symbols", try_kernel_symbols, false},
    {"kernel debuginfo", try_kernel_debuginfo, false},
    {"AUX PMUs", try_aux, false},
};

/* A message is its cause, and after a semicolon or a newline the way out. */
static void print_result(const char *name, bool works, const char *message)
{
    SCOPED(text_free) struct text lines = {0};

    text_printf(&lines, "%-4s%-18s", works ? "ok" : "no", name);
    for (size_t length; *message; message += length + strspn(message + length, "; \n")) {
        length = strcspn(message, ";\n");
        if (lines.data[lines.length - 1] == '\n')
            text_add_repeated(&lines, ' ', 22);
        escape_plain(&lines, message, length);
        text_add_char(&lines, '\n');
    }
    fputs(text_string(&lines), stdout);
    fflush(stdout);
}

bool feature_checks_print(void)
{
    struct utsname names = {0};
    struct error finding;
    bool can_trace = false;

    uname(&names);
    printf("%s %s on %s\n", names.sysname, names.release, names.machine);
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
        bool works = checks[i].run(&finding);

        print_result(checks[i].name, works, finding.message);
        can_trace |= works && checks[i].traces_syscalls;
    }
    return can_trace;
}
