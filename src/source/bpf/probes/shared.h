/* What the probes' BPF programs and weft tell each other. */
#pragma once

#include <stdbool.h>

#include "record/function.h"

enum {
    MAX_HOPS = 8,
    KEPT_WORDS = 6,
    MAX_FETCHES = MAX_PROBE_FIELDS + KEPT_WORDS,
    LARGEST_FIXED_FIELDS = 2048,
    LARGEST_ARRAY_FIELD = 512,
    LONGEST_STRING_FIELD = 4096,
    CPU_MASK_WORDS = 16,
};

/* What a fetch can start from: the registers in the kernel's order, and then these. */
enum {
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
    WORD_RESULT = 0,
    WORD_LINK = 30,
    WORD_SP = 31,
    WORD_IP = 32,
    REGISTER_WORDS = 33,
#else
    WORD_RESULT = 10,
    WORD_IP = 16,
    WORD_SP = 19,
    REGISTER_WORDS = 20,
#endif
    WORD_ZERO = REGISTER_WORDS,
    WORD_PLACE, /* the probe's address */
    WORD_COMM,  /* the address of the task's name */
    WORD_KEPT,  /* the first of those that a call keeps until its return */
    ALL_WORDS = 64,
};

enum fetch_action {
    FETCH_NUMBER,
    FETCH_ARRAY,
    FETCH_STRING,
    FETCH_KEEP,
};

/* A word plus `addend` is the value. Each hop adds an offset to that, and reads what is there. */
struct probe_fetch {
    uint64_t addend;
    int32_t offsets[MAX_HOPS];
    uint16_t size;
    uint16_t destination; /* an offset in the fields; to keep, a word */
    uint8_t word, hops, action;
    uint8_t left, right; /* the shifts that leave a bitfield */
    uint8_t field;
};

enum hit_phase {
    HIT_ENTRY,
    HIT_RETURN,
    HIT_PHASES,
    HIT_EITHER = HIT_PHASES, /* in the cookie of a uprobe session */
};

/* The low half of a cookie is the index of one of these, and the high half the phase. */
struct probe_plan {
    uint64_t address; /* in the kernel; or 0 */
    uint32_t first_fetch[HIT_PHASES];
    uint32_t absent[HIT_PHASES];
    uint16_t type, fixed_size;
    uint16_t output; /* which set of perf events takes its hits, but for a call's return */
    uint8_t fetch_count[HIT_PHASES];
    uint8_t popped; /* the bytes that a return takes off the stack */
    bool is_call, is_loop_head;
    bool returns_exactly; /* set by BPF: a return has come with the stack pointer of its entry */
};

#define HIT_IN_INTERRUPT 0x10 /* as a tracepoint marks a softirq */
#define HIT_OF_SCHEDULER UINT32_MAX

/* A sample's raw data. It starts as a tracepoint's does, and the event's own fields follow it. */
struct probe_hit {
    uint16_t unused;
    uint8_t flags, phase;
    uint32_t kernel_tid;
    uint32_t plan, reserved;
    uint64_t time;
    uint64_t key;                           /* of a call */
    uint64_t other_time;                    /* of the caller's entry; at a return, of its own */
    uint64_t stack_pointer, return_address; /* at a user call's entry, with `tells_returns` */
};

/* Counts are since the trace began. */
struct scheduling_fields {
    uint16_t type;
    uint8_t flags, preempt_count;
    uint32_t kernel_tid;
    uint32_t policy;
    int32_t priority; /* as the kernel's normal_prio */
    uint64_t migrations, worst_wait;
    uint64_t cpus[CPU_MASK_WORDS];
};

struct probe_scope {
    uint64_t tag;  /* the config2 of a perf event that every traced task has; 0 for all tasks */
    uint32_t cpus; /* the perf events in each set */
    bool skips_cpus, tells_returns;
    bool has_calls; /* without any, the verifier skips their code */
};

struct probe_counts {
    bool running;
    uint64_t lost, too_deep, unreturned;
};
