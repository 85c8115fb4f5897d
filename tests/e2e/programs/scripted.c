/*
 * Makes the calls that standard input lists. Each is a struct call, and then the memory that is to
 * end at END, where a page follows that cannot be read.
 */
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define END ((char *)0x10080000)

enum {
    ROOM = 0x80000,
    GUARD = 0x10000,
};

struct call {
    int64_t number, arguments[6];
    uint64_t size;
};

int main(void)
{
    struct call call;

    if (mmap(END - ROOM, ROOM + GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
             -1, 0) == MAP_FAILED ||
        mprotect(END - ROOM, ROOM, PROT_READ | PROT_WRITE) < 0)
        return 1;
    while (fread(&call, sizeof(call), 1, stdin) == 1) {
        const int64_t *each = call.arguments;

        if (call.size > ROOM || fread(END - call.size, 1, call.size, stdin) != call.size)
            return 1;
        syscall(call.number, each[0], each[1], each[2], each[3], each[4], each[5]);
    }
    return 0;
}
