/*
 * made_up SCRIPT
 *
 * Makes the calls that tests/differential has made up. None of them runs: a seccomp filter hands
 * every call of the main thread to a second thread, which answers as the script says. It ends
 * with its input.
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "harness.h"

enum {
    NOBODY = 65534,
};

/* Each slot is `size` bytes of memory before a hole. */
struct arena {
    uint64_t start, slots, stride, size;
};

/* Its bytes follow, padded to a multiple of 8. A list of them ends with a length of 0. */
struct write {
    uint64_t address, length;
};

/* Two lists of writes follow: for before the call, and for while it runs. */
struct call {
    uint64_t number, args[6];
    int64_t result;
};

struct answers {
    _Atomic int listener;
    const struct call *_Atomic call; /* NULL after the last */
    const struct write *_Atomic writes;
};

static const void *go_through(const struct write *write, bool is_applied)
{
    for (; write->length; write = (const void *)((char *)(write + 1) + (write->length + 7) / 8 * 8))
        if (is_applied)
            memcpy((void *)(uintptr_t)write->address, write + 1, write->length);
    return write + 1;
}

static void *answer(void *shared)
{
    struct answers *answers = shared;

    while (!answers->listener)
        sched_yield();
    for (;;) {
        struct seccomp_notif request = {0};

        if (ioctl(answers->listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0)
            continue;

        const struct call *call = answers->call;

        if (call)
            go_through(answers->writes, true);
        ioctl(answers->listener, SECCOMP_IOCTL_NOTIF_SEND,
              &(struct seccomp_notif_resp){.id = request.id, .val = call ? call->result : 0});
        if (!call)
            _exit(getchar() != EOF);
    }
}

int main(int argc, char **argv)
{
    struct sock_filter hand_over = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    int fd = (int)MUST(open(argv[argc - 1], O_RDONLY));
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    const struct arena *arena = (void *)MUST(mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0));
    struct answers answers = {0};
    pthread_t thread;

    close(fd);
    for (uint64_t slot = 0; slot < arena->slots; slot++)
        MUST(mmap((void *)(uintptr_t)(arena->start + slot * arena->stride), arena->size,
                  PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
                  0));
    /* In the user namespace of an ordinary user, there is no such id, and no need for it. */
    if (setresuid(NOBODY, NOBODY, NOBODY) < 0 && errno != EINVAL)
        MUST(-1);
    MUST(prctl(PR_SET_DUMPABLE, 1));
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    MUST(-pthread_create(&thread, NULL, answer, &answers));
    close(HARNESS_MARK);
    answers.listener =
        (int)MUST(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                          &(struct sock_fprog){1, &hand_over}));
    for (const struct call *call = (const void *)(arena + 1); (char *)call < (char *)arena + size;
         call = go_through(answers.writes, false)) {
        const uint64_t *args = call->args;

        answers.writes = go_through((const void *)(call + 1), true);
        answers.call = call;
        CALL_NUMBER(call->number, args[0], args[1], args[2], args[3], args[4], args[5]);
    }
    answers.call = NULL;
    return close(HARNESS_MARK);
}
