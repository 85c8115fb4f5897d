#include "preemption.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/util.h"

enum {
    TRACEPOINT_SRCU,
    FAST_SRCU,
    RUN_CONTEXT,
};

enum {
    PREEMPT_VOLUNTARY = 1, /* of preempt_dynamic_mode; 0 is none */
};

void preemption_name(struct kernel_name names[PREEMPTION_NAMES])
{
    names[TRACEPOINT_SRCU] =
        (struct kernel_name){.kind = BTF_KIND_VAR, .name = "tracepoint_srcu_srcu_data"};
    names[FAST_SRCU] =
        (struct kernel_name){.kind = BTF_KIND_TYPEDEF, .name = "class_srcu_fast_notrace_t"};
    names[RUN_CONTEXT] = (struct kernel_name){.kind = BTF_KIND_STRUCT, .name = "bpf_run_ctx"};
}

static bool booted_without_preemption(void)
{
    char *arguments = file_read(NULL, "/proc/cmdline");
    bool is_off =
        arguments && (strstr(arguments, "preempt=none") || strstr(arguments, "preempt=voluntary"));

    free(arguments);
    return is_off;
}

/*
 * Tracepoints became preemptible when fast SRCU took over guarding them. The run context has fields
 * once recursion is checked by task. The kernels between the two ignore preempt=none.
 */
void preemption_find(struct program_settings *settings,
                     const struct kernel_name names[PREEMPTION_NAMES])
{
    bool has_srcu = names[TRACEPOINT_SRCU].id && names[FAST_SRCU].id;

    settings->runs_overlap = has_srcu && names[RUN_CONTEXT].size;
    settings->is_preemptible = has_srcu && !(settings->runs_overlap && booted_without_preemption());
}

/* Returns an int of the kernel's, or -1. The name, with its terminator, must fit in 24 bytes. */
static int read_kernel_int(const char name[24])
{
    enum {
        NAME = -24,
        ADDRESS = -32,
        VALUE = -40,
        FRAME = BPF_REG_10
    };
    int32_t words[6];

    memcpy(words, name, sizeof(words));
#define STORE(offset, value)                              \
    {                                                     \
        BPF_ST | BPF_MEM | BPF_W, FRAME, 0, offset, value \
    }
#define SET(target, value)                               \
    {                                                    \
        BPF_ALU64 | BPF_MOV | BPF_K, target, 0, 0, value \
    }
#define POINT(target, offset)                             \
    {BPF_ALU64 | BPF_MOV | BPF_X, target, FRAME, 0, 0},   \
    {                                                     \
        BPF_ALU64 | BPF_ADD | BPF_K, target, 0, 0, offset \
    }
#define CALL(helper)                                   \
    {                                                  \
        BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper \
    }
    /* clang-format off */
    const struct bpf_insn steps[] = {
        STORE(NAME, words[0]), STORE(NAME + 4, words[1]), STORE(NAME + 8, words[2]),
        STORE(NAME + 12, words[3]), STORE(NAME + 16, words[4]), STORE(NAME + 20, words[5]),
        STORE(ADDRESS, 0), STORE(ADDRESS + 4, 0),
        POINT(1, NAME), SET(2, sizeof(words)), SET(3, 0), POINT(4, ADDRESS),
        CALL(kallsyms_lookup_name),
        POINT(1, VALUE), SET(2, sizeof(int)), {BPF_LDX | BPF_MEM | BPF_DW, 3, FRAME, ADDRESS, 0},
        CALL(probe_read_kernel),
        {BPF_JMP | BPF_JNE | BPF_K, 0, 0, 1, 0},
        {BPF_LDX | BPF_MEM | BPF_W, 0, FRAME, VALUE, 0},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    /* clang-format on */
    LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = BPF_F_SLEEPABLE);
    LIBBPF_OPTS(bpf_test_run_opts, run);
    int fd = bpf_prog_load(BPF_PROG_TYPE_SYSCALL, NULL, PROGRAM_LICENCE, steps, ARRAY_SIZE(steps),
                           &options);

    if (fd < 0)
        return -1;

    int value = bpf_prog_test_run_opts(fd, &run) < 0 ? -1 : MAX((int)run.retval, -1);

    close(fd);
    return value;
}

/* debugfs has the mode too, but is often not mounted, and lockdown hides it. */
bool kernel_may_preempt(void)
{
    static const char mode[24] = "preempt_dynamic_mode";
    struct utsname names = {0};

    uname(&names);
    if (!strstr(names.version, "PREEMPT_DYNAMIC"))
        return strstr(names.version, "PREEMPT");
    return (unsigned)read_kernel_int(mode) > PREEMPT_VOLUNTARY;
}

/* The event's program runs on every CPU, whichever one the event is for. */
int open_tracepoint_event(const char *tracefs, const char *path)
{
    char *id = file_read(NULL, "%s/events/%s/id", tracefs, path);
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_TRACEPOINT, .size = PERF_ATTR_SIZE_VER0, .disabled = 1};

    if (!id)
        return -1;
    attributes.config = strtoull(id, NULL, 10);
    free(id);
    return (int)syscall(SYS_perf_event_open, &attributes, -1, sched_getcpu(), -1,
                        PERF_FLAG_FD_CLOEXEC);
}
