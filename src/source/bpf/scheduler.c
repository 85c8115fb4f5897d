#include "scheduler.h"

#include "base/affix.h"
#include "weft.skel.h"

#define SLOW_PREFIX WHY_PREFIX "slow_"
#define GAP_PREFIX WHY_PREFIX "gap_"

enum {
    RUN_QUEUES,
    PREEMPT_COUNT,
    HOT_VARIABLES, /* where some kernels keep that count */
};

void scheduler_name(struct kernel_name names[SCHEDULER_NAMES])
{
    names[RUN_QUEUES] = (struct kernel_name){.kind = BTF_KIND_VAR, .name = "runqueues"};
    names[PREEMPT_COUNT] = (struct kernel_name){.kind = BTF_KIND_VAR, .name = "__preempt_count"};
    names[HOT_VARIABLES] = (struct kernel_name){.kind = BTF_KIND_VAR, .name = "pcpu_hot"};
}

void scheduler_choose(struct loaded_programs *loaded,
                      const struct kernel_name names[SCHEDULER_NAMES])
{
    struct program_settings *settings = &loaded->settings;
    struct programs *skeleton = loaded->skeleton;
    const struct kernel_name *count =
        &names[names[HOT_VARIABLES].id ? HOT_VARIABLES : PREEMPT_COUNT];
    bool has_count = ABI_NATIVE == ABI_AARCH64 || (count->id && names[RUN_QUEUES].offset);
    bool watches = has_count && (settings->wants.why || settings->min_gap);
    struct bpf_program *program;

    settings->count_from_queue = (int64_t)count->offset - names[RUN_QUEUES].offset;
    bpf_object__for_each_program(program, skeleton->obj) {
        if (starts_with(bpf_program__name(program), SLOW_PREFIX))
            bpf_program__set_autoload(program, watches);
        if (starts_with(bpf_program__name(program), GAP_PREFIX))
            bpf_program__set_autoload(program, watches && settings->min_gap);
    }
    bpf_map__set_autocreate(skeleton->maps.cpu_works, watches);
    hooks_set_turn(&loaded->hooks, skeleton->progs.why_gap_end, HOOK_FIRST);
    hooks_set_turn(&loaded->hooks, skeleton->progs.why_gap_death, HOOK_FIRST);
    hooks_set_turn(&loaded->hooks, skeleton->progs.why_gap_begin, HOOK_LAST);
}

void scheduler_check(struct loaded_programs *loaded)
{
    bool is_whole = bpf_program__autoload(loaded->skeleton->progs.why_slow_switch);
    struct bpf_program *program;

    bpf_object__for_each_program(program, loaded->skeleton->obj)
        if (bpf_program__autoload(program) &&
            (starts_with(bpf_program__name(program), SLOW_PREFIX) ||
             starts_with(bpf_program__name(program), GAP_PREFIX)))
            is_whole &= hooks_has_loaded(&loaded->hooks, program);
    loaded->status->watches_scheduler = is_whole;
}

void scheduler_find_sleepers(const struct loaded_programs *loaded)
{
    if (loaded->settings.wants.why && (loaded->settings.by_ids || loaded->settings.system_wide))
        hooks_iterate(&loaded->hooks, loaded->skeleton->progs.why_slow_start);
}

void scheduler_find_open_gaps(const struct loaded_programs *loaded)
{
    int result = hooks_iterate(&loaded->hooks, loaded->skeleton->progs.why_gap_open);

    if (result < 0)
        notice("gaps that had not ended are missing: %s", strerror(-result));
}
