#include "source/ptrace/memory.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#include "record/record.h"

static size_t transfer(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)address, size};
    ssize_t length = process_vm_readv((pid_t)tid, &here, 1, &there, 1, 0);

    return length > 0 ? (size_t)length : 0;
}

void task_memory_init(struct task_memory *memory)
{
    char original = 0, copy;

    memory->must_peek = transfer((uint32_t)getpid(), (uintptr_t)&original, &copy, 1) != 1;
}

static size_t peek(uint32_t tid, uint64_t address, char *bytes, size_t size)
{
    size_t done = 0;

    while (done < size) {
        size_t skipped = (address + done) % sizeof(long);
        size_t length = MIN(sizeof(long) - skipped, size - done);

        errno = 0;

        long word = ptrace(PTRACE_PEEKDATA, tid, address + done - skipped, 0);

        if (errno)
            break;
        memcpy(bytes + done, (char *)&word + skipped, length);
        done += length;
    }
    return done;
}

static const char *fetch_block(struct task_memory *memory, uint64_t address)
{
    for (size_t i = 0; i < MIN(memory->fetched, (size_t)MEMORY_CACHED_BLOCKS); i++)
        if (memory->addresses[i] == address)
            return memory->blocks[i];

    size_t slot = memory->fetched % MEMORY_CACHED_BLOCKS;

    if (!page_guard_check(&memory->guard, memory->tid, address, MEMORY_BLOCK) ||
        transfer(memory->tid, address, memory->blocks[slot], MEMORY_BLOCK) != MEMORY_BLOCK)
        return NULL;
    memory->addresses[slot] = address;
    memory->fetched++;
    return memory->blocks[slot];
}

size_t task_memory_read(struct task_memory *memory, uint64_t address, void *bytes, size_t size)
{
    size_t offset = address % MEMORY_BLOCK;

    if (memory->must_peek || size > MEMORY_BLOCK - offset) {
        size = page_guard_check(&memory->guard, memory->tid, address, size);
        return memory->must_peek ? peek(memory->tid, address, bytes, size)
                                 : transfer(memory->tid, address, bytes, size);
    }

    const char *block = fetch_block(memory, address - offset);

    if (!block)
        return 0;
    memcpy(bytes, block + offset, size);
    return size;
}

bool task_memory_read_number(struct task_memory *memory, uint64_t address, size_t size,
                             uint64_t *number)
{
    *number = 0;
    return size <= sizeof(*number) && task_memory_read(memory, address, number, size) == size;
}

uint8_t task_memory_read_string(struct task_memory *memory, uint64_t address, size_t limit,
                                struct text *string)
{
    enum {
        STEP = 256
    };

    /* One byte past the limit tells whether the string ends there. */
    for (size_t done = 0; done <= limit;) {
        size_t wanted = MIN(STEP - (address + done) % STEP, limit + 1 - done);
        char *piece = text_reserve(string, wanted);
        size_t got = task_memory_read(memory, address + done, piece, wanted);
        size_t length = strnlen(piece, got);

        string->length += MIN(length, limit - done);
        if (length < got)
            return CHUNK_COMPLETE;
        if (got < wanted)
            return CHUNK_FAULTED;
        done += got;
    }
    return CHUNK_CUT;
}
