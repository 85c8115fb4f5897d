/*
 * The probes that BPF serves. Their events look like those of tracefs's probes. A call is an
 * operation whose enter and exit each have a CHUNK_RAW in the format of one event type.
 */
#pragma once

#include <stdint.h>

enum {
    MAX_PROBE_FIELDS = 32,
    MAX_CALL_DEPTH = 64, /* as many return probes as the kernel keeps for a thread */
    /* The `number` of a call, with ABI_OTHER, is this plus the id of its event type. */
    FIRST_FUNCTION_NUMBER = 0x10000000,
    CALL_DEPTH_BITS = 8, /* of a call's key, which count its callers; the rest is its thread's */
};

/* On a RECORD_EVENT_TYPE. */
enum {
    PROBE_IN_KERNEL = 1,
    PROBE_HAS_RESULT = 2,  /* its last field is the function's result */
    PROBE_HAS_MEMBERS = 4, /* its first argument points to a struct, and the rest are members */
};

/* The `args` of a call's enter. */
enum {
    CALL_IP,
    CALL_TIME,   /* of the entry, which a recording may replace in the header */
    CALLER_TIME, /* the same of the call around it */
    /* Of a user function, in a trace that takes stacks: what its return probe will replace. */
    CALL_STACK_POINTER,
    CALL_RETURN_ADDRESS,
};

enum {
    CALL_IN_KERNEL = 0x10, /* on the enter, as is the next */
    CALL_IN_INTERRUPT = 0x20,
    /* On an event: a second CHUNK_RAW has the earlier values of the members that are present. */
    EVENT_CHANGES = 0x100,
    EVENT_CHANGED_BEFORE = 0x200,  /* the function was called, and not by it */
    EVENT_CHANGE_OVERLAPS = 0x400, /* another thread was in a method of the same object */
};

/* How CHUNK_RAW starts. Bit N stands for the Nth field after these. */
struct probe_fields {
    uint16_t type;
    uint8_t flags, preempt_count;
    uint32_t kernel_tid;
    uint32_t absent;     /* not fetched at this end of the call */
    uint32_t unreadable; /* its memory could not be read */
    uint64_t ip;
    union {
        uint64_t return_ip;   /* of a return probe */
        uint64_t callee_time; /* at a call's exit: nanoseconds in the probed functions it called */
    };
};

#define ABSENT_FIELD "common_absent" /* only such a format has it */
