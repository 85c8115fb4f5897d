#include "source/ptrace/effects.h"

#include <string.h>

#include "base/util.h"

static const char *const names[][24] = {
    [EFFECT_EXECUTES] = {"execve", "execveat"},
    [EFFECT_CHANGES_IDENTITY] = {"prctl", "setuid", "setreuid", "setresuid", "setuid32",
                                 "setreuid32", "setresuid32"},
    [EFFECT_OPENS] = {"open"},
    [EFFECT_OPENS_AT] = {"openat"},
    [EFFECT_WRITES] = {"write"},
    [EFFECT_PROTECTS] = {"mmap", "mmap2", "mprotect", "pkey_mprotect"},
    [EFFECT_MAPS] = {"mremap", "shmat"},
    [EFFECT_WAITS] = {"epoll_wait",
                      "epoll_pwait",
                      "epoll_pwait2",
                      "rt_sigtimedwait",
                      "rt_sigtimedwait_time64",
                      "semop",
                      "semtimedop",
                      "semtimedop_time64",
                      "io_getevents",
                      "io_uring_enter",
                      "accept",
                      "accept4",
                      "read",
                      "readv",
                      "recvfrom",
                      "recvmsg",
                      "recvmmsg",
                      "sendto",
                      "sendmsg",
                      "socketcall",
                      "ipc"},
};

void call_effects_init(struct call_effects *effects)
{
    memset(effects, 0, sizeof(*effects));
    for (enum abi abi = 0; abi < ABI_COUNT; abi++) {
        for (size_t effect = 0; effect < ARRAY_SIZE(names); effect++) {
            for (const char *const *name = names[effect]; *name; name++) {
                int32_t number = syscall_number(abi, *name);

                if (number >= 0 && number < SYSCALL_NUMBERS)
                    effects->by_number[abi][number] = (uint8_t)effect;
            }
        }
    }
}
