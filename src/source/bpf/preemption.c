#include "preemption.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

enum {
    TRACEPOINT_SRCU,
    FAST_SRCU,
    RUN_CONTEXT,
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
