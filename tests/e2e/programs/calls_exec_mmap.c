/* execve's arguments, mappings, and a call that has no description. */
#include <fcntl.h>

#include "harness.h"

#ifdef SYS_mmap2
#define CALL_MMAP(...) CALL(mmap2, __VA_ARGS__)
#define MMAP "mmap2"
#else
#define CALL_MMAP(...) CALL(mmap, __VA_ARGS__)
#define MMAP "mmap"
#endif

static void executing(void)
{
    const char *words[] = {"one", "a word that is longer than the limit for strings", "", NULL};
    const char *variables[] = {"A=1", NULL}, *bad[] = {BAD_ADDRESS, NULL}, *many[40] = {0};

    CALL(execve, "./none", words, variables);
    EXPECT("execve(filename: ./none, argv: [\"one\", \"%.32s\"..., \"\"], envp: {count: 1, ...})",
           words[1]);
    CALL(execve, "none", NULL, NULL);
    CALL(execve, "none", &words[3], &words[3]);
    CALL(execve, "none", bad, bad);
    CALL(execve, "none", BAD_ADDRESS, BAD_ADDRESS);

    void *unterminated = copy_at_page_end(words, 2 * sizeof(*words));

    CALL(execve, "none", unterminated, unterminated);
    for (int i = 0; i < 34; i++) {
        many[i] = "x";
        if (i >= 30)
            CALL(execve, "none", many, many);
    }
    CALL(execveat, AT_FDCWD, "none", words, variables, AT_EMPTY_PATH);
    CALL(execveat, 999, "none", words, variables, -1);
}

static void mapping(void)
{
    long page = CALL_MMAP(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    EXPECT(MMAP "(len: 4096, prot: READ|WRITE, flags: PRIVATE|ANONYMOUS, fd: -1) = %#lx", page);
    CALL(mprotect, page, 4096, PROT_NONE);
    EXPECT("mprotect(start: %#lx, len: 4096, prot: NONE)", page);
    CALL(mprotect, 1, -1L, -1L);
    CALL(pkey_mprotect, page, 4096, PROT_READ, -1);
    CALL(munmap, page, 4096);
    CALL_MMAP(1, 0, -1L, -1L, 999, 0x123000);
    CALL_MMAP(1, 0, 0x80, MAP_SHARED | MAP_HUGETLB | 21 << 26, 999, -1L);
    for (int bit = 0; bit < 32; bit++)
        CALL_MMAP(NULL, 0, 0, 1U << bit, 999, 0);
    CALL_MMAP(NULL, 0, 0, 0, 999, 0);
#ifdef SYS_mmap2
    CALL(mmap, ((long[]){0, 0, PROT_READ, MAP_SHARED, 999, 4096}));
    CALL(mmap, BAD_ADDRESS);
#endif
    CALL(brk, NULL);
}

int main(void)
{
    begin_calls();
    executing();
    mapping();
    CALL_NUMBER(500, 1, 2, 3, 4, 5, 255);
    EXPECT("syscall_0x1f4(arg0: 0x1, arg1: 0x2, arg2: 0x3, arg3: 0x4, arg4: 0x5, arg5: 0xff)");
    return end_calls();
}
