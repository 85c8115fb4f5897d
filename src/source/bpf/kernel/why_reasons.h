/* What the kernel says during a call: capabilities that it lacked, denials, and messages. */
#pragma once

#include <asm-generic/errno.h>

#include "notes.h"
#include "record/failure.h"
#include "scope.h"

struct task_reasons {
    struct kernel_reasons reasons;
    uint64_t logged; /* identifies the latest line of a mount's log that was sent */
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct task_reasons);
} reasons_of_tasks SEC(".maps");

INLINE struct task_reasons *task_reasons(void)
{
    return bpf_task_storage_get(&reasons_of_tasks, bpf_get_current_task_btf(), NULL,
                                BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* Those of the current task's call; or NULL. */
INLINE struct kernel_reasons *call_reasons(void)
{
    struct task_state *state = state_in_call(bpf_get_current_task_btf());
    struct task_reasons *own = state ? task_reasons() : NULL;

    if (!own)
        return NULL;

    struct kernel_reasons *reasons = &own->reasons;

    state->has_reasons = true;
    if (reasons->entry_time != state->entry_time) {
        reasons->entry_time = state->entry_time;
        reasons->lacked = 0;
        reasons->was_denied = false;
        reasons->message[0] = '\0';
    }
    return reasons;
}

INLINE int check_capability(uint64_t capability, uint64_t result)
{
    struct kernel_reasons *reasons = (int32_t)result ? call_reasons() : NULL;

    if (reasons)
        reasons->lacked |= UINT64_C(1) << capability % 64;
    return 0;
}

SEC(HOOK_SECTION "cap_capable")
int why_capable(uint64_t *context)
{
    return check_capability(context[3], context[4]);
}

SEC(FEXIT_SECTION "cap_capable")
int why_capable_instead(uint64_t *context)
{
    return check_capability(context[2], context[4]);
}

/* The first denial stands, since a module's own tracepoint comes before the hook's return. */
INLINE int deny(const char *module, const void *denied)
{
    struct kernel_reasons *reasons = call_reasons();

    if (!reasons || reasons->was_denied)
        return 0;
    reasons->was_denied = true;
    bpf_probe_read_kernel_str(reasons->module, sizeof(reasons->module), module);
    bpf_probe_read_kernel_str(reasons->denied, sizeof(reasons->denied), denied);
    return 0;
}

SEC(HOOK_SECTION "landlock_deny_access_fs")
int why_landlock(uint64_t *context)
{
    static const char module[] = "Landlock";

    return deny(module, (const void *)context[5]);
}

#define LANDLOCK_DENIAL(name)                                          \
    SEC(HOOK_SECTION "landlock_deny_" #name)                           \
    int why_landlock_##name(__attribute__((unused)) uint64_t *context) \
    {                                                                  \
        static const char module[] = "Landlock";                       \
                                                                       \
        return deny(module, NULL);                                     \
    }

LANDLOCK_DENIAL(access_net)
LANDLOCK_DENIAL(ptrace)
LANDLOCK_DENIAL(scope_signal)
LANDLOCK_DENIAL(scope_abstract_unix_socket)

SEC(HOOK_SECTION "selinux_audited")
int why_selinux(uint64_t *context)
{
    static const char module[] = "SELinux";

    return ((const struct selinux_audit_data *)context[0])->result
               ? deny(module, (const void *)context[2])
               : 0;
}

/* Each costs tens of milliseconds to attach, so these are only the hooks that deny most often. */
#define SECURITY_HOOK(name)                                                                    \
    SEC(FEXIT_SECTION "security_" #name)                                                       \
    int why_##name(uint64_t *context)                                                          \
    {                                                                                          \
        static const char hook[] = "security_" #name;                                          \
        __u64 result = 0;                                                                      \
                                                                                               \
        bpf_get_func_ret(context, &result);                                                    \
        return (int32_t)result == -EACCES || (int32_t)result == -EPERM ? deny(NULL, hook) : 0; \
    }

SECURITY_HOOK(file_open)
SECURITY_HOOK(path_mknod)
SECURITY_HOOK(socket_connect)

INLINE int keep_message(const void *message, uint64_t size, bool is_logged)
{
    struct kernel_reasons *reasons = call_reasons();

    PIN(size);
    if (size > REASON_SIZE)
        size = REASON_SIZE;
    if (reasons && !(is_logged && reasons->message[0])) {
        reasons->is_logged = is_logged;
        bpf_probe_read_kernel_str(reasons->message, (uint32_t)size, message);
    }
    return 0;
}

SEC(HOOK_SECTION "netlink_extack")
int why_extack(uint64_t *context)
{
    return keep_message((const void *)context[0], REASON_SIZE, false);
}

/* The old mount call has no log of its own. */
SEC(HOOK_SECTION "console")
int why_printk(uint64_t *context)
{
    return keep_message((const void *)context[0], context[1] + 1, true);
}
