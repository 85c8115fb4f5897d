#include "source/bpf/support.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/host.h"
#include "source/bpf/kernel_btf.h"
#include "source/bpf/shared.h"

#define ENOTSUPP 524 /* the kernel's own, which BPF lets out */

/* Whether a program loads that calls `helper` with a place on its stack, and two zeros. */
static bool can_call(enum bpf_func_id helper)
{
    const struct bpf_insn code[] = {
        {BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
        {BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
        {BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2},
        {BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3},
        {BPF_JMP | BPF_CALL, .imm = (int32_t)helper},
        {.code = BPF_JMP | BPF_EXIT},
    };
    AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, PROGRAM_LICENCE,
                                           code, ARRAY_SIZE(code), NULL);

    return program >= 0;
}

/*
 * Under lockdown the verifier does not know the helper that reads kernel memory. This shows it
 * also to a user who may neither read the mode nor open a perf event.
 */
bool lockdown_forbids_bpf(void)
{
    return lockdown_forbids_tracing() ||
           (can_call(BPF_FUNC_ktime_get_ns) && !can_call(BPF_FUNC_probe_read_kernel));
}

int explain_bpf_failure(const char *action, int code, struct error *error)
{
    if (code == ENOMEM || code == EMFILE || code == ENFILE)
        return error_set(error, code, "cannot %s: %s; %s", action, strerror(code),
                         code == ENOMEM ? "try a smaller ring with -m" : "see 'ulimit -n'");
    if (lockdown_forbids_bpf())
        return error_set(error, EPERM, "cannot %s: " LOCKDOWN_CAUSE, action);
    if (code == EPERM)
        return error_set(error, EPERM,
                         "BPF is not permitted here, although weft has the capabilities; a "
                         "container, a user namespace or kernel lockdown forbids it");
    return error_set(error, ENOTSUP,
                     "this kernel cannot %s (%s); 6.1 is the oldest that is known to, and -vv "
                     "shows its reason",
                     action, strerror(code == ENOTSUPP ? ENOTSUP : code));
}

int check_bpf_support(struct error *error)
{
    bool is_admin = has_capability(CAP_SYS_ADMIN);
    bool has_bpf = is_admin || has_capability(CAP_BPF);
    bool has_perfmon = is_admin || has_capability(CAP_PERFMON);
    const char *missing = has_bpf       ? "CAP_PERFMON beside CAP_BPF"
                          : has_perfmon ? "CAP_BPF beside CAP_PERFMON"
                                        : "CAP_BPF and CAP_PERFMON";

    if ((!has_bpf || !has_perfmon) && geteuid() == 0)
        return error_set(error, EPERM,
                         "BPF needs %s, even as root; give the capabilities to weft's container, "
                         "or run weft outside it",
                         missing);
    if (!has_bpf || !has_perfmon)
        return error_set(error, EPERM, "BPF needs root, or %s; run weft with sudo", missing);

    int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, (uint32_t)getpagesize(), NULL);

    if (fd < 0)
        return explain_bpf_failure("make a BPF ring", -fd, error);
    close(fd);
    if (access(KERNEL_BTF, R_OK) != 0)
        return error_set(error, ENOTSUP,
                         "this kernel has no BTF at " KERNEL_BTF
                         "; mount /sys, or use a kernel with CONFIG_DEBUG_INFO_BTF");
    return 0;
}

/* Returns its descriptor, or a negative errno. */
static int load_empty_program(enum bpf_prog_type type, struct bpf_prog_load_opts options)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                       {.code = BPF_JMP | BPF_EXIT}};

    options.sz = sizeof(options);
    return bpf_prog_load(type, NULL, PROGRAM_LICENCE, nothing, ARRAY_SIZE(nothing), &options);
}

static int try_empty_program(enum bpf_prog_type type, struct bpf_prog_load_opts options)
{
    AUTO_CLOSE int fd = load_empty_program(type, options);

    return fd == -ENOTSUPP ? -ENOTSUP : fd < 0 ? fd : 0;
}

/* A raw tracepoint program answers this without the cost of reading the kernel's BTF. */
bool can_sleep_at_entry(void)
{
    return try_empty_program(BPF_PROG_TYPE_RAW_TRACEPOINT,
                             (struct bpf_prog_load_opts){.prog_flags = BPF_F_SLEEPABLE}) == 0;
}

int check_trampolines(uint32_t function)
{
    return try_empty_program(BPF_PROG_TYPE_TRACING,
                             (struct bpf_prog_load_opts){.expected_attach_type = BPF_TRACE_FENTRY,
                                                         .attach_btf_id = function});
}

enum origin_probes origin_probes_find(void)
{
    /* A literal inside LIBBPF_OPTS would not outlive the macro. */
    const char *function = "vfs_rmdir";
    LIBBPF_OPTS(bpf_link_create_opts, attach,
                .kprobe_multi = {BPF_F_KPROBE_MULTI_RETURN, 1, &function, 0, 0});
    AUTO_CLOSE int program = load_empty_program(
        BPF_PROG_TYPE_KPROBE,
        (struct bpf_prog_load_opts){.expected_attach_type = BPF_TRACE_KPROBE_MULTI});
    AUTO_CLOSE int link = bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &attach);

    if (link >= 0)
        return ORIGIN_PROBES_MULTI;
    if (program >= 0 && access("/sys/bus/event_source/devices/kprobe", F_OK) == 0)
        return ORIGIN_PROBES_SINGLE;
    return ORIGIN_PROBES_NONE;
}
