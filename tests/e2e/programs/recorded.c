/* Makes known calls from known functions. With an argument, it then waits for its input to end. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline, optimize("O0", "no-omit-frame-pointer")))

/* Not through libc, which has no frame pointers. */
OWN_FRAME static long ask(void)
{
#ifdef __x86_64__
    long result;

    __asm__ volatile("syscall" : "=a"(result) : "a"(SYS_getppid) : "rcx", "r11", "memory");
    return result;
#else
    register long result __asm__("x0");
    register long number __asm__("x8") = SYS_getppid;

    __asm__ volatile("svc 0" : "=r"(result) : "r"(number) : "memory");
    return result;
#endif
}

OWN_FRAME static void often(void)
{
    for (int i = 0; i < 3; i++)
        ask();
}

OWN_FRAME static void seldom(void)
{
    ask();
}

OWN_FRAME int main(int argc, __attribute__((unused)) char **argv)
{
    char large[200000] = "large";
    char byte;

    often();
    seldom();
    if (open("/no/such/file", O_RDONLY) >= 0 ||
        write(open("/dev/null", O_WRONLY), large, sizeof(large)) != sizeof(large))
        return 1;
    return argc > 1 && read(STDIN_FILENO, &byte, 1) < 0 ? 1 : 3;
}
