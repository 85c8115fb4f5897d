/* Calls getppid() along known paths. The first argument chooses one. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used))
/* After a call, this keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

/* Not through libc, which keeps no frame pointer. */
FRAME void leaf(void)
{
    long result = SYS_getppid;
    void *volatile frame = __builtin_return_address(0);

#if defined(__x86_64__)
    __asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
#elif defined(__i386__)
    __asm__ volatile("int $0x80" : "+a"(result) : : "memory");
#else
    register long number __asm__("x8") = result;

    __asm__ volatile("svc 0" : : "r"(number) : "x0", "memory");
#endif
    /* A call, so that every compiler gives this function a frame. */
    if (!frame)
        puts("");
    STAY();
}

static inline __attribute__((always_inline)) void folded(void)
{
    leaf(); /* line: folded */
    STAY();
}

FRAME static void middle(void)
{
    folded(); /* line: middle */
    STAY();
}

FRAME void outer(void)
{
    middle(); /* line: outer */
    STAY();
}

FRAME void through_libc(void)
{
    getppid();
    STAY();
}

/* Its frame is realigned, and only an expression finds the caller's. */
FRAME void realigned(size_t size)
{
    char aligned[64] __attribute__((aligned(64)));
    char *extra = __builtin_alloca(size);

    __asm__ volatile("" : : "r"(aligned), "r"(extra) : "memory");
    through_libc();
    STAY();
}

FRAME void recurse(long depth, long calls)
{
    if (depth > 1)
        recurse(depth - 1, calls);
    else
        while (calls--)
            getppid();
    STAY();
}

FRAME static void handler(int signal)
{
    outer();
    if (signal == SIGILL || signal == SIGTRAP)
        _exit(0);
}

/* The signal arrives at its first byte, so the byte before belongs to something else. */
FRAME void trapping(void)
{
    __builtin_trap();
}

FRAME static void *worker(void *unused)
{
    outer();
    return unused;
}

FRAME static void load(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_NOW);
    void (*function)(void (*)(void)) = dlsym(library, name);

    function(outer);
    dlclose(library);
}

FRAME static void compile_and_run(void)
{
#if defined(__aarch64__)
    /* stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret */
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
    /* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#endif
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];

    memcpy(page, code, sizeof(code));
    __builtin___clear_cache(page, page + sizeof(code));
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

    FILE *map = fopen(path, "w");

    fprintf(map, "%1$lx 40 replaced\n%1$lx 40 JS:*compiled app.js:1\n", (unsigned long)page);
    fclose(map);
    puts(path);
    ((void (*)(void (*)(void)))page)(outer);
    STAY();
}

FRAME static void take_signal(const char *path)
{
    static char other_stack[1 << 16];
    struct sigaction action = {.sa_handler = handler};

    if (strcmp(path, "signal-stack") == 0) {
        sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL);
        action.sa_flags = SA_ONSTACK;
    }
    sigaction(SIGILL, &action, NULL);
    sigaction(SIGTRAP, &action, NULL);
    __asm__ volatile("" : : "r"(&action));

    void (*volatile target)(void) = trapping;

    target();
    STAY();
}

FRAME static void time_calls(long depth, long calls)
{
    struct timespec began, ended;

    recurse(depth, 1);
    clock_gettime(CLOCK_MONOTONIC, &began);
    recurse(depth, calls);
    clock_gettime(CLOCK_MONOTONIC, &ended);
    printf("%lld\n",
           (1000000000LL * (ended.tv_sec - began.tv_sec) + ended.tv_nsec - began.tv_nsec) / calls);
}

int main(int count, char **words)
{
    const char *path = count > 1 ? words[1] : "";
    struct timespec used;
    pthread_t thread;

    if (strcmp(path, "libc") == 0) {
        realigned((size_t)count);
    } else if (strcmp(path, "deep") == 0) {
        recurse(atol(words[2]), 1);
    } else if (strcmp(path, "timed") == 0) {
        time_calls(atol(words[2]), atol(words[3]));
    } else if (strncmp(path, "signal", strlen("signal")) == 0) {
        take_signal(path);
    } else if (strcmp(path, "thread") == 0) {
        pthread_create(&thread, NULL, worker, NULL);
        pthread_join(thread, NULL);
    } else if (strcmp(path, "vdso") == 0) {
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    } else if (strcmp(path, "load") == 0) {
        for (int i = 2; i + 1 < count; i += 2)
            load(words[i], words[i + 1]);
    } else if (strcmp(path, "jit") == 0) {
        compile_and_run();
    } else if (strcmp(path, "exec") == 0) {
        if (fork() == 0) {
            outer();
            execv(words[2], words + 2);
        }
        wait(NULL);
    } else if (strcmp(path, "wait") == 0) {
        puts("ready");
        fflush(stdout);
        getchar();
        outer();
        getchar();
    } else {
        outer();
    }
    STAY();
    return 0;
}
