/* Programs that do nothing: no tracer on the same hooks can cost less. */
#include <linux/types.h>

#include <bpf/bpf_helpers.h>

SEC("tp_btf/sys_enter") int tracepoint_enter(void)
{
    return 0;
}

SEC("tp_btf/sys_exit") int tracepoint_exit(void)
{
    return 0;
}

SEC("tp_btf/sched_switch") int scheduler_switch(void)
{
    return 0;
}

SEC("tp_btf/sched_waking") int scheduler_waking(void)
{
    return 0;
}

const char licence_text[] SEC("license") = "Dual MIT/GPL";
