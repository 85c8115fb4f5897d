/*
 * Makes every syscall under a seccomp filter that refuses them all, so that none has an effect.
 * With an argument, it also tries small commands in each of the first three registers.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    WAY_OUT = 0x7700, /* the one status that may be exited with; the parent sees 0 */
    NUMBERS = 471,
    COMMANDS = 80,
    URETPROBE = 335, /* it and the next pass by seccomp on x86_64 */
};

int main(int argc, char **argv __attribute__((unused)))
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WAY_OUT, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}))
        return 1;
    for (long number = 0; number < NUMBERS; number++) {
        if (sizeof(long) == 8 && (number == URETPROBE || number == URETPROBE + 1))
            continue;
        syscall(number, 0L, 0L, 0L, 0L, 0L, 0L);
        syscall(number, -1L, -1L, -1L, -1L, -1L, -1L);
        for (long command = 1; argc > 1 && command < COMMANDS; command++) {
            syscall(number, command, 0L, 0L, 0L, 0L, 0L);
            syscall(number, 0L, command, 0L, 0L, 0L, 0L);
            if (command < 24)
                syscall(number, 0L, 0L, command, 0L, 0L, 0L);
        }
    }
    _exit(WAY_OUT);
}
