/*
 * Calls first() of one library and then other() of another, which takes its address. In between it
 * stops its parent, and makes more mappings than a ring holds. It repeats the second call once
 * its parent runs again, and goes on until the file in a third argument exists.
 */
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void make_call(void)
{
    syscall(SYS_getpgid, 0);
    __asm__ volatile("" ::: "memory");
}

static void call(void *library, const char *name)
{
    ((void (*)(void (*)(void)))dlsym(library, name))(make_call);
}

int main(int count, char **words)
{
    void *library = dlopen(words[1], RTLD_NOW);
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET((size_t)sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof(cpus), &cpus);
    call(library, "first");
    kill(getppid(), SIGSTOP);
    for (int i = 0; i < 20000; i++)
        munmap(mmap((void *)0x10000000, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    dlclose(library);
    library = dlopen(words[2], RTLD_NOW);
    call(library, "other");
    kill(getppid(), SIGCONT);
    do {
        usleep(50000);
        call(library, "other");
    } while (count > 3 && access(words[3], F_OK) != 0);
    return 0;
}
