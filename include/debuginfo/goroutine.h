/*
 * Finds the stack of the goroutine that a thread has left for its system stack, as it does for a
 * call into C: in BPF and in weft alike, and only on x86_64.
 *
 * Go keeps its current `g` in the thread's local storage, and that leads to the thread's `m`. No
 * file is consulted, so the unwinder uses the copy only if its own frame pointer leads there.
 */
#pragma once

#include "debuginfo/go_thread.h"
#include "debuginfo/search_pace.h"

#define GO_INLINE static inline __attribute__((always_inline))

enum {
    GO_SEARCHED_WORDS = 128, /* below the thread pointer */
    GO_SEARCH_BURST = 64,    /* more than the calls that start a program */
    GO_STACK_COPY = 32 << 10,

    /* Offsets in the runtime's `g`, and in its `m`, which starts with its own g0. */
    GO_G_STACK_LOW = 0,
    GO_G_STACK_HIGH = 8,
    GO_G_MACHINE = 48,
    GO_G_SAVED_STACK_POINTER = 56,
    GO_M_GOROUTINE = 184, /* or, in older versions, the next word */
};

/* The includer defines this. It gives 0 for memory that cannot be read. */
GO_INLINE uint64_t go_read_word(void *reader, uint64_t address);

GO_INLINE bool go_may_be_pointer(uint64_t word)
{
    return !(word & 7) && word >> 22 && !(word >> 47);
}

GO_INLINE uint64_t go_machine_of(void *reader, uint64_t goroutine)
{
    return go_may_be_pointer(goroutine) ? go_read_word(reader, goroutine + GO_G_MACHINE) : 0;
}

GO_INLINE bool go_is_machine(void *reader, uint64_t machine)
{
    return go_may_be_pointer(machine) &&
           go_machine_of(reader, go_read_word(reader, machine)) == machine;
}

/* Forgets an `m` that is gone, as after an exec. */
GO_INLINE bool go_needs_search(void *reader, struct go_thread *thread)
{
    if (!go_is_machine(reader, thread->machine))
        thread->machine = 0;
    return !thread->machine;
}

/* Whether a word of the thread's local storage is a `g`. Sets `machine`. */
GO_INLINE bool go_try_word(void *reader, struct go_thread *thread, uint64_t word)
{
    uint64_t machine = go_machine_of(reader, word);

    if (!go_is_machine(reader, machine))
        return false;
    thread->machine = machine;
    return true;
}

/* Whether the thread's `m` has a goroutine whose stack it is not on. Sets `start` and `size`. */
GO_INLINE bool go_find_left_stack(void *reader, struct go_thread *thread, uint64_t stack_pointer)
{
    for (uint64_t i = 0; i < 2 && thread->machine; i++) {
        uint64_t goroutine =
            go_read_word(reader, thread->machine + GO_M_GOROUTINE + i * sizeof(uint64_t));

        if (go_machine_of(reader, goroutine) != thread->machine)
            continue;

        uint64_t low = go_read_word(reader, goroutine + GO_G_STACK_LOW);
        uint64_t high = go_read_word(reader, goroutine + GO_G_STACK_HIGH);

        if (stack_pointer - low < high - low)
            return false;
        thread->start = go_read_word(reader, goroutine + GO_G_SAVED_STACK_POINTER);
        thread->size = high - thread->start;
        return low <= thread->start && thread->start < high;
    }
    return false;
}
