/* The programs behind probes in bulk, --calls, --fields and --sched. */
#include "calls.h"
#include "scheduling.h"
#include "source/bpf/shared.h"

const char licence_text[] SEC("license") = PROGRAM_LICENCE;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, uint32_t);
    __type(value, struct probe_plan);
} plans SEC(".maps");

/* Returns whether a call has begun whose return is awaited. */
INLINE bool report_hit(void *context, uint64_t cookie, struct probe_plan *plan,
                       struct call_stack *stack, struct probe_scratch *scratch)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint64_t *words = scratch->words;
    uint32_t phase = (uint32_t)(cookie >> 32);
    struct call_frame *frame = NULL;

    bpf_probe_read_kernel(words, REGISTER_WORDS * sizeof(*words), context);
    scratch->is_user = !plan->address;
    words[WORD_PLACE] = plan->address
                            ?: phase == HIT_ENTRY ? words[WORD_IP]
                                                  : bpf_get_func_ip(context);
    words[WORD_COMM] = (uint64_t)((struct task_struct___probed *)task)->comm;
    phase = phase == HIT_EITHER ? words[WORD_IP] != words[WORD_PLACE] : phase != HIT_ENTRY;
    scratch->hit = (struct probe_hit){
        .flags =
            !scratch->is_user && is_on_other_stack(task, words[WORD_SP]) ? HIT_IN_INTERRUPT : 0,
        .phase = (uint8_t)phase,
        .plan = (uint32_t)cookie,
        .time = bpf_ktime_get_ns()};
    /* A read that fails clears its destination, which no loop does as quickly. */
    bpf_probe_read_kernel(scratch->bytes, plan->fixed_size % (2 * LARGEST_FIXED_FIELDS), NULL);
    scratch->fields = (struct probe_fields){.type = plan->type, .return_ip = words[WORD_IP]};
    if (stack && !phase && plan->is_loop_head && is_loop(stack, task, scratch))
        return false;
    if (stack)
        frame = phase ? leave_call(stack, plan, scratch) : enter_call(stack, task, scratch);
    if (stack && phase && !frame)
        return false;
    scratch->fields.ip = words[WORD_PLACE];
    scratch->fields.absent = phase ? plan->absent[HIT_RETURN] : plan->absent[HIT_ENTRY];
    scratch->used = plan->fixed_size;
    run_fetches(scratch, phase ? plan->first_fetch[HIT_RETURN] : plan->first_fetch[HIT_ENTRY],
                phase ? plan->fetch_count[HIT_RETURN] : plan->fetch_count[HIT_ENTRY]);
    if (frame)
        __builtin_memcpy(frame->kept, &words[WORD_KEPT], sizeof(frame->kept));

    uint64_t used = scratch->used;

    if (used <= sizeof(scratch->bytes))
        send_hit(context, stack && phase ? 0 : plan->output, &scratch->hit,
                 sizeof(scratch->hit) + used);
    return frame && !phase;
}

INLINE bool see_hit(void *context)
{
    uint64_t cookie = bpf_get_attach_cookie(context);
    struct probe_plan *plan = bpf_map_lookup_elem(&plans, &(uint32_t){(uint32_t)cookie});
    struct call_stack *stack = NULL;
    bool awaits_return = false;

    if (!plan || !counts.running)
        return false;
    if (plan->is_call || scope.tag) {
        stack = storage_of(&call_stacks, bpf_get_current_task_btf());
        if (!stack || stack->is_busy)
            return false;
        stack->is_busy = true;
    }

    struct probe_scratch *scratch = take_scratch();

    if (scratch) {
        awaits_return = report_hit(context, cookie, plan,
                                   scope.has_calls && plan->is_call ? stack : NULL, scratch);
        scratch->is_taken = 0;
    }
    if (stack)
        stack->is_busy = false;
    return awaits_return;
}

/* A result of 0 keeps the hit from the perf event that the program hangs on. */
#define PROBE_PROGRAM(name)                \
    SEC("?kprobe") int name(void *context) \
    {                                      \
        see_hit(context);                  \
        return 0;                          \
    }

PROBE_PROGRAM(on_single_probe)
PROBE_PROGRAM(on_kprobe_multi)
PROBE_PROGRAM(on_uprobe_multi)

/* A result of 1 leaves the return address alone, as it must be in a task that is not traced. */
SEC("?kprobe")
int on_uprobe_session(void *context)
{
    return see_hit(context) ? 0 : 1;
}
