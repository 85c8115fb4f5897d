/*
 * The data of CHUNK_NOTE: one observation on why an operation failed or was slow.
 *
 * The chunk's `argument` is the note's kind. The data is `address` numbers of 64 bits, and then
 * terminated texts. src/decode/notes.c names both for each kind, in their order. A number that is
 * NOTE_UNKNOWN, a text that is empty, and whatever is left off at the end of either, are absent.
 * Recordings store all this, so append to the kinds and to a kind's fields.
 */
#pragma once

#include <stdint.h>

#define NOTE_UNKNOWN UINT64_MAX

/* The chunk's `phase`. */
enum note_source {
    NOTE_OBSERVED,  /* as it was during the call, or surely unchanged since */
    NOTE_LOOKED_UP, /* afterwards, and the facts may have changed in between */
};

enum note_kind {
    /* Why a call failed. */
    NOTE_LIMIT = 1,
    NOTE_UNDER_LIMIT,
    NOTE_PERMISSION,
    NOTE_PERMITTED,
    NOTE_MISSING,
    NOTE_DELETED,
    NOTE_EXISTS,
    NOTE_NOT_DIRECTORY,
    NOTE_NOT_REGULAR,
    NOTE_IMMUTABLE,
    NOTE_LINK,
    NOTE_LINK_LOOP,
    NOTE_MOUNT,
    NOTE_INTERPRETER,
    NOTE_CAPABILITY,
    NOTE_SECCOMP,
    NOTE_SECURITY_MODULE,
    NOTE_SECURITY_HOOK,
    NOTE_MESSAGE,
    NOTE_HOLDER,
    NOTE_DROP,
    NOTE_RESET,
    NOTE_DELIVERED, /* its first number is an errno that the call counts as failing with */

    /* Why it was slow: from 64 on. */
    NOTE_TIME = 64,

    /* Where in the kernel its errno began: from 96 on. */
    NOTE_ORIGIN = 96,
    NOTE_NO_ORIGIN,
    NOTE_RETURN_LOG, /* the BPF backend's own, which it turns into one of those two */
};

/* Who ended a wait, in a NOTE_TIME. */
enum waker_kind {
    WAKER_UNKNOWN,
    WAKER_TASK,
    WAKER_HIDDEN_TASK,   /* outside the tracer's PID namespace */
    WAKER_KERNEL_THREAD, /* the same */
    WAKER_TIMER,
    WAKER_DEVICE,
    WAKER_SOFTIRQ,   /* which has no single cause that is known */
    WAKER_INTERRUPT, /* neither a timer's nor a device's, such as one from another CPU */
    WAKER_KINDS,
};

enum side_stack {
    STACK_OF_WAKER,
    STACK_OF_SLEEPER, /* its kernel frames, where it waited */
    STACK_OF_GAP,
    SIDE_STACKS,
};
